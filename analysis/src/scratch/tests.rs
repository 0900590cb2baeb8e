use std::fs;
use std::os::unix::fs::symlink;

use super::*;

fn names_in(folder: &Path) -> BTreeSet<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// What a killed program leaves: the same files, and no lock.
fn copy_of(folder: &Path, copy: PathBuf) -> PathBuf {
    fs::create_dir(&copy).unwrap();
    for file in names_in(folder) {
        fs::copy(&file, copy.join(file.file_name().unwrap())).unwrap();
    }
    copy
}

#[test]
fn a_folder_goes_with_its_user_or_with_all() {
    let parent = tempfile::tempdir().unwrap();
    let scratch = Scratch::new(parent.path().to_owned());
    let [first, second] = [(); 2].map(|()| scratch.folder().unwrap());
    fs::write(first.join("spill"), "x").unwrap();
    drop(first);
    assert_eq!(names_in(parent.path()), [second.to_path_buf()].into());
    scratch.remove_all(|| assert_eq!(names_in(parent.path()), [].into()));
}

#[test]
fn only_abandoned_folders_are_swept() {
    let [parent, elsewhere] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let at = |name| parent.path().join(name);
    let live = Scratch::new(parent.path().to_owned()).folder().unwrap();
    copy_of(&live, at(".ioquery-killed"));
    fs::create_dir_all(at(".ioquery-halfway.removed/rest")).unwrap();

    let other_name = copy_of(&live, at("ioquery-notes"));
    let (unclaimed, of_other_host, link) =
        (at(".ioquery-unclaimed"), at(".ioquery-remote"), at(".ioquery-link"));
    fs::create_dir(&unclaimed).unwrap();
    fs::create_dir(&of_other_host).unwrap();
    fs::write(of_other_host.join(".lock-another.example"), "").unwrap();
    symlink(copy_of(&live, elsewhere.path().join("target")), &link).unwrap();

    let all = names_in(parent.path());
    claim::sweep(parent.path(), rustix::process::geteuid().as_raw() + 1);
    assert_eq!(names_in(parent.path()), all, "another user has swept");
    drop(Scratch::new(parent.path().to_owned()).folder().unwrap());
    let kept = [live.to_path_buf(), other_name, unclaimed, of_other_host, link];
    assert_eq!(names_in(parent.path()), kept.into());
}
