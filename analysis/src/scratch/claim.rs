//! Tells a scratch folder that is in use from one whose program was killed.
//!
//! Each holds a file that its program keeps locked. The kernel drops the lock however the program
//! ends, so no process id is trusted.

use std::fs::{self, DirBuilder, DirEntry, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use tempfile::Builder;

const PREFIX: &str = ".ioquery-";
const REMOVED: &str = "removed";

/// Dropping it removes the folder.
#[derive(Debug)]
pub struct Claim {
    pub folder: PathBuf,
    lock: Option<File>,
}

impl Claim {
    pub fn new(parent: &Path) -> io::Result<Self> {
        // Unlike with `tempdir_in`, an error does not name the folder that was never made.
        let make = |path: &Path| DirBuilder::new().mode(0o700).create(path);
        let made = Builder::new().prefix(PREFIX).disable_cleanup(true).make_in(parent, make)?;
        let mut claim = Self { folder: made.path().to_owned(), lock: None };
        // The file has its name only once it is locked. Without locks, the folder is never swept.
        let unnamed = claim.folder.join(".lock");
        let file = claim.lock.insert(File::create_new(&unnamed)?);
        if file.try_lock().is_ok() {
            fs::rename(unnamed, lock_file(&claim.folder))?;
        }
        Ok(claim)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let moved = move_aside(&self.folder);
        // NFS keeps the folder of a file that is open.
        self.lock = None;
        let _ = moved.and_then(fs::remove_dir_all);
    }
}

/// It names the host, as a network file system may keep each host's locks apart.
fn lock_file(folder: &Path) -> PathBuf {
    let system = rustix::system::uname();
    folder.join(format!(".lock-{}", system.nodename().to_string_lossy().replace('/', "-")))
}

/// A query that has failed may still be spilling. It cannot follow its folder elsewhere.
fn move_aside(folder: &Path) -> io::Result<PathBuf> {
    let moved = folder.with_extension(REMOVED);
    fs::rename(folder, &moved).map(|()| moved)
}

pub fn remove(folder: &Path) {
    let _ = move_aside(folder).and_then(fs::remove_dir_all);
}

/// What cannot be removed is no reason to stop the work at hand.
pub fn sweep(parent: &Path, user: u32) {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    for folder in entries.filter(|entry| is_folder_of(user, entry)).map(|entry| entry.path()) {
        if folder.extension().is_some_and(|extension| extension == REMOVED) || is_free(&folder) {
            remove(&folder);
        }
    }
}

/// No link is followed.
fn is_folder_of(user: u32, entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
        && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == user)
}

fn is_free(folder: &Path) -> bool {
    File::options().write(true).open(lock_file(folder)).is_ok_and(|file| file.try_lock().is_ok())
}
