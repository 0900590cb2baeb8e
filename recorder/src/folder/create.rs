//! Makes folders that only their owner and group can read.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, chown};
use std::path::Path;

use rustix::fs::{Access, AtFlags, CWD, accessat};

const MODE: u32 = 0o750;
const SET_GROUP_ID: u32 = 0o2000;

pub fn check_writable(path: &Path) -> io::Result<()> {
    Ok(accessat(CWD, path, Access::WRITE_OK | Access::EXEC_OK, AtFlags::EACCESS)?)
}

pub fn create_all(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(MODE).create(path)
}

/// If root makes the folder, it and all that is put in it get `group`, whose members can then
/// query it.
pub fn create_root(path: &Path, group: Option<u32>) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    DirBuilder::new().mode(MODE).create(path).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => io::ErrorKind::NotADirectory.into(),
        _ => error,
    })?;
    if group.is_some() && rustix::process::getuid().is_root() && chown(path, None, group).is_ok() {
        fs::set_permissions(path, fs::Permissions::from_mode(MODE | SET_GROUP_ID))?;
    }
    Ok(())
}
