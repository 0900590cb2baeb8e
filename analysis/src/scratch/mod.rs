//! Temporary folders, each of which lasts as long as what uses it.

mod claim;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use iorec_segment::WriteError;

use self::claim::Claim;

#[derive(Clone, Debug)]
pub struct Scratch {
    parent: PathBuf,
    /// Locked while a folder is removed or published, so that a program cannot end halfway.
    claims: Arc<Mutex<BTreeMap<PathBuf, Claim>>>,
    swept: Arc<Mutex<BTreeSet<PathBuf>>>,
    /// What users call the folders' contents. An error outlasts its folder, and so do these.
    given_names: Arc<Mutex<BTreeMap<String, String>>>,
}

/// Only this user can enter it. It is removed when dropped.
#[derive(Debug)]
pub struct ScratchFolder {
    path: PathBuf,
    scratch: Scratch,
}

impl Scratch {
    pub(crate) fn new(parent: PathBuf) -> Self {
        Self { parent, claims: Arc::default(), swept: Arc::default(), given_names: Arc::default() }
    }

    pub(crate) fn folder(&self) -> Result<ScratchFolder, WriteError> {
        self.folder_in(&self.parent)
    }

    /// For files that will be renamed into `parent`, and so must be on its file system.
    pub fn folder_in(&self, parent: &Path) -> Result<ScratchFolder, WriteError> {
        self.sweep(parent);
        let mut claims = lock(&self.claims);
        let claim =
            Claim::new(parent).map_err(|cause| WriteError { path: parent.to_owned(), cause })?;
        let path = claim.folder.clone();
        claims.insert(path.clone(), claim);
        Ok(ScratchFolder { path, scratch: self.clone() })
    }

    /// Removes the folders that killed programs left in `parent`, unless it has done so before.
    pub(crate) fn sweep(&self, parent: &Path) {
        if lock(&self.swept).insert(parent.to_owned()) {
            claim::sweep(parent, rustix::process::geteuid().as_raw());
        }
    }

    /// For a program that ends while other threads still hold their folders. Until `end` returns,
    /// none of them can make a folder or publish from one.
    pub fn remove_all(&self, end: impl FnOnce()) {
        let mut claims = lock(&self.claims);
        let folders: Vec<_> = claims.keys().cloned().collect();
        claims.clear();
        // That can take a while, in which a writer may have made its folder again.
        folders.iter().for_each(|folder| claim::remove(folder));
        end();
    }

    /// Puts the paths that the user gave in place of the folders that stand for them.
    pub fn with_given_names(&self, message: String) -> String {
        let names = lock(&self.given_names);
        names.iter().rev().fold(message, |message, (folder, given)| message.replace(folder, given))
    }
}

impl ScratchFolder {
    /// It holds what was unpacked from `given`, or what will become `given`.
    pub(crate) fn stand_for(&self, given: &Path) {
        let [folder, given] = [&self.path, given].map(|path| path.display().to_string());
        lock(&self.scratch.given_names).insert(folder, given);
    }

    /// Moves a result out, wholly before [`Scratch::remove_all`] or not at all: what was made
    /// while folders were vanishing may lack parts.
    pub fn publish<T>(&self, move_out: impl FnOnce() -> T) -> T {
        let _claims = lock(&self.scratch.claims);
        move_out()
    }
}

impl Deref for ScratchFolder {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl AsRef<Path> for ScratchFolder {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

impl Drop for ScratchFolder {
    fn drop(&mut self) {
        lock(&self.scratch.claims).remove(&self.path);
    }
}

/// Where a temporary file must be, to be renamed to `path`.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
