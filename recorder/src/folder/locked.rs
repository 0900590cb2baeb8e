//! The output folder, which one recorder at a time holds.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use iorec_schema::layout::TEMPORARY_SUFFIX;
use rustix::fs::{StatVfs, fstatfs, fstatvfs};

use super::create::{check_writable, create_root};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot record into {}: {cause}\n  Choose another folder with --out.", path.display())]
    Unusable { path: PathBuf, cause: io::Error },
    #[error("another iorec is recording into {}\n  Choose another folder with --out.", path.display())]
    InUse { path: PathBuf },
}

pub struct LockedFolder {
    pub path: PathBuf,
    /// Holds the lock.
    handle: File,
}

impl LockedFolder {
    /// Makes the folder if need be: see [`create_root`].
    pub fn open(path: &Path, group: Option<u32>) -> Result<Self, Error> {
        let failed = |cause| Error::Unusable { path: path.to_owned(), cause };
        create_root(path, group).and_then(|()| check_writable(path)).map_err(failed)?;
        let handle = File::open(path).map_err(failed)?;
        match handle.try_lock() {
            Err(TryLockError::WouldBlock) => {
                return Err(Error::InUse { path: path.to_owned() });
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
    pub fn descriptor_path(&self) -> PathBuf {
        let by_descriptor = PathBuf::from(format!("/proc/self/fd/{}", self.handle.as_raw_fd()));
        if by_descriptor.is_dir() { by_descriptor } else { self.path.clone() }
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

    pub fn is_in_memory(&self) -> bool {
        fstatfs(&self.handle).is_ok_and(|found| found.f_type == libc::TMPFS_MAGIC)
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

impl Drop for LockedFolder {
    fn drop(&mut self) {
        if self.is_in_place() {
            self.remove_temporary_files();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_descriptor_s_path_does_not_lead_to_what_takes_the_folder_s_place() {
        let root = tempfile::tempdir().unwrap();
        let [path, moved] = ["ring", "moved"].map(|name| root.path().join(name));
        let folder = LockedFolder::open(&path, None).unwrap();
        let by_descriptor = folder.descriptor_path();
        fs::rename(&path, &moved).unwrap();
        fs::create_dir(&path).unwrap();
        fs::write(by_descriptor.join("segment"), "").unwrap();
        assert!(moved.join("segment").exists() && !path.join("segment").exists());
    }

    #[test]
    fn two_recorders_cannot_share_a_folder() {
        let root = tempfile::tempdir().unwrap();
        let _first = LockedFolder::open(root.path(), None).unwrap();
        assert!(matches!(LockedFolder::open(root.path(), None), Err(Error::InUse { .. })));
    }
}
