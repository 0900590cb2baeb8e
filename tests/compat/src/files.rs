//! Walks and copies folders.

use std::fs;
use std::path::{Path, PathBuf};

use twox_hash::XxHash64;

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries =
        fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// Sorted. There must be one, so that a loop over them cannot pass by doing nothing.
pub fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let folders: Vec<_> = entries(folder).into_iter().filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty(), "{} has no folders", folder.display());
    folders
}

/// At any depth, sorted.
pub fn files_under(root: &Path) -> Vec<PathBuf> {
    let files = |path: PathBuf| if path.is_dir() { files_under(&path) } else { vec![path] };
    entries(root).into_iter().flat_map(files).collect()
}

/// Adds the files under `from` to `to`, which need not exist.
pub fn copy_folder(from: &Path, to: &Path) {
    for file in files_under(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::write(copy, fs::read(file).unwrap()).unwrap();
    }
}

/// Spelled as in a marker.
pub fn xxh64(content: &[u8]) -> String {
    format!("{:016x}", XxHash64::oneshot(0, content))
}
