//! The output folder, which one recorder at a time holds.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use iorec_schema::layout::TEMPORARY_SUFFIX;
use rustix::fs::{Access, AtFlags, CWD, StatVfs, accessat, fstatvfs};

use crate::error::Error;

pub const MODE: u32 = 0o750;
const SET_GROUP_ID: u32 = 0o2000;

pub struct Folder {
    pub path: PathBuf,
    /// Holds the lock.
    handle: File,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let failed = |cause| Error::Folder { path: path.to_owned(), cause };
        create(path).and_then(|()| check_writable(path)).map_err(failed)?;
        let handle = File::open(path).map_err(failed)?;
        match handle.try_lock() {
            Err(TryLockError::WouldBlock) => {
                return Err(Error::FolderInUse { path: path.to_owned() });
            }
            // Some network file systems cannot lock a folder. Runs never share a file name.
            Ok(()) | Err(TryLockError::Error(_)) => {}
        }
        let folder = Self { path: path.to_owned(), handle };
        folder.remove_temporary_files();
        Ok(folder)
    }

    /// A path that leads to this folder even once its own leads elsewhere, such as to the recorded
    /// disk beneath a tmpfs that was unmounted a moment ago.
    pub fn anchor(&self) -> PathBuf {
        let anchor = PathBuf::from(format!("/proc/self/fd/{}", self.handle.as_raw_fd()));
        if anchor.is_dir() { anchor } else { self.path.clone() }
    }

    /// False once it has been deleted, moved, unmounted or mounted over.
    pub fn is_in_place(&self) -> bool {
        let identity = |metadata: io::Result<fs::Metadata>| {
            metadata.ok().map(|found| (found.dev(), found.ino()))
        };
        identity(fs::metadata(&self.path))
            .is_some_and(|found| Some(found) == identity(self.handle.metadata()))
    }

    /// The size of its file system and the space left there, if it has a size, as ramfs does not.
    pub fn space(&self) -> Option<(u64, u64)> {
        let StatVfs { f_blocks, f_bavail, f_frsize, .. } = fstatvfs(&self.handle).ok()?;
        (f_blocks > 0)
            .then(|| (f_blocks.saturating_mul(f_frsize), f_bavail.saturating_mul(f_frsize)))
    }

    fn remove_temporary_files(&self) {
        for file in fs::read_dir(&self.path).into_iter().flatten().flatten() {
            if file.file_name().to_string_lossy().ends_with(TEMPORARY_SUFFIX) {
                // One that stays does no harm: nothing reads it, and this run uses other names.
                let _ = fs::remove_file(file.path());
            }
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if self.is_in_place() {
            self.remove_temporary_files();
        }
    }
}

pub fn check_writable(path: &Path) -> io::Result<()> {
    Ok(accessat(CWD, path, Access::WRITE_OK | Access::EXEC_OK, AtFlags::EACCESS)?)
}

pub fn create_all(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(MODE).create(path)
}

/// Under sudo, a new folder and all in it get the caller's group, so that they can query it.
pub fn create(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    DirBuilder::new().mode(MODE).create(path).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => io::ErrorKind::NotADirectory.into(),
        _ => error,
    })?;
    let group = std::env::var("SUDO_GID").ok().and_then(|group| group.parse().ok());
    if group.is_some() && rustix::process::getuid().is_root() && chown(path, None, group).is_ok() {
        fs::set_permissions(path, fs::Permissions::from_mode(MODE | SET_GROUP_ID))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_anchor_does_not_lead_to_what_takes_the_folder_s_place() {
        let root = tempfile::tempdir().unwrap();
        let [path, moved] = ["ring", "moved"].map(|name| root.path().join(name));
        let folder = Folder::open(&path).unwrap();
        let anchor = folder.anchor();
        fs::rename(&path, &moved).unwrap();
        fs::create_dir(&path).unwrap();
        fs::write(anchor.join("segment"), "").unwrap();
        assert!(moved.join("segment").exists() && !path.join("segment").exists());
    }

    #[test]
    fn two_recorders_cannot_share_a_folder() {
        let root = tempfile::tempdir().unwrap();
        let _first = Folder::open(root.path()).unwrap();
        assert!(matches!(Folder::open(root.path()), Err(Error::FolderInUse { .. })));
    }
}
