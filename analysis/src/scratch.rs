//! Temporary folders, each of which lasts as long as what uses it.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use iorec_segment::WriteError;

#[derive(Clone, Debug)]
pub struct Scratch {
    parent: PathBuf,
    /// Locked while a folder is removed, so that a program cannot end halfway through that.
    folders: Arc<Mutex<BTreeSet<PathBuf>>>,
}

/// Only this user can enter it. It is removed when dropped.
#[derive(Debug)]
pub(crate) struct ScratchFolder {
    path: PathBuf,
    scratch: Scratch,
}

impl Scratch {
    pub(crate) fn new(parent: PathBuf) -> Self {
        Self { parent, folders: Arc::default() }
    }

    pub(crate) fn folder(&self) -> Result<ScratchFolder, WriteError> {
        self.folder_in(&self.parent)
    }

    /// For files that will be renamed into `parent`, and so must be on its file system.
    pub(crate) fn folder_in(&self, parent: &Path) -> Result<ScratchFolder, WriteError> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(".ioquery-").permissions(Permissions::from_mode(0o700));
        let made = builder.tempdir_in(parent);
        let path = made.map_err(|cause| WriteError { path: parent.to_owned(), cause })?.keep();
        self.lock().insert(path.clone());
        Ok(ScratchFolder { path, scratch: self.clone() })
    }

    /// For a program that ends without waiting for abandoned scans, which still hold their folders.
    pub fn remove_all(&self) {
        let mut folders = self.lock();
        std::mem::take(&mut *folders).iter().for_each(|path| remove(path));
    }

    fn lock(&self) -> MutexGuard<'_, BTreeSet<PathBuf>> {
        self.folders.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Deref for ScratchFolder {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl Drop for ScratchFolder {
    fn drop(&mut self) {
        let mut folders = self.scratch.lock();
        if folders.remove(&self.path) {
            remove(&self.path);
        }
    }
}

/// Where a temporary file must be, to be renamed to `path`.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

fn remove(folder: &Path) {
    // A query that has failed may still be spilling. It cannot follow its folder elsewhere.
    let moved = folder.with_extension("removed");
    if fs::rename(folder, &moved).is_ok() {
        let _ = fs::remove_dir_all(moved);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_goes_with_its_user_or_with_all() {
        let parent = tempfile::tempdir().unwrap();
        let count = || fs::read_dir(parent.path()).unwrap().count();
        let scratch = Scratch::new(parent.path().to_owned());
        let [first, second] = [(); 2].map(|()| scratch.folder().unwrap());
        fs::write(first.join("spill"), "x").unwrap();
        drop(first);
        assert!(second.is_dir() && count() == 1);
        scratch.remove_all();
        assert_eq!(count(), 0);
    }
}
