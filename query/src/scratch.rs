//! Temporary folders that last until the program ends.

use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use tempfile::TempDir;

use crate::error::Error;

static FOLDERS: Mutex<Vec<TempDir>> = Mutex::new(Vec::new());

/// /tmp is often in memory, where large files do not belong.
fn place() -> PathBuf {
    let on_disk = "/var/tmp";
    let is_usable = rustix::fs::access(on_disk, rustix::fs::Access::WRITE_OK).is_ok();
    if std::env::var_os("TMPDIR").is_none() && is_usable {
        on_disk.into()
    } else {
        std::env::temp_dir()
    }
}

pub fn folder() -> Result<PathBuf, Error> {
    folder_in(place())
}

/// Only this user can enter it.
pub fn folder_in(parent: PathBuf) -> Result<PathBuf, Error> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".ioquery-").permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = builder.tempdir_in(&parent).map_err(Error::writing(&parent))?;
    let path = folder.path().to_owned();
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner).push(folder);
    Ok(path)
}

pub fn remove_all() {
    for folder in FOLDERS.lock().unwrap_or_else(PoisonError::into_inner).drain(..) {
        // A query that has failed may still be spilling. It cannot follow its folder elsewhere.
        let moved = folder.path().with_extension("removed");
        if fs::rename(folder.path(), &moved).is_ok() {
            let _ = fs::remove_dir_all(moved);
        }
    }
}
