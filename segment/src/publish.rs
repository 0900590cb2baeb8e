//! A file is written under a temporary name, and appears under its own only when it is whole.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use iorec_schema::layout::{SegmentName, TEMPORARY_SUFFIX};

use crate::error::WriteError;

const FOLDER_MODE: u32 = 0o750;

pub fn temporary_path(root: &Path, run: &str, table: &str) -> PathBuf {
    root.join(format!(".{run}.{table}{TEMPORARY_SUFFIX}"))
}

/// Gives a finished file its name, in a folder that need not exist yet.
pub fn publish(temporary: &Path, path: &Path) -> Result<(), WriteError> {
    let folder = path.parent().unwrap_or(path);
    match DirBuilder::new().mode(FOLDER_MODE).create(folder) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(failed(folder)(error)),
        _ => fs::rename(temporary, path).map_err(failed(path)),
    }
}

/// Removes the run's files that still have temporary names.
pub fn remove_temporary_files(root: &Path, run: &str) {
    let own = format!(".{run}.");
    let is_own = |name: &str| name.starts_with(&own) && name.ends_with(TEMPORARY_SUFFIX);
    for file in fs::read_dir(root).into_iter().flatten().flatten() {
        if file.file_name().to_str().is_some_and(is_own) {
            // One that stays makes the next segment fail too, which tries again.
            let _ = fs::remove_file(file.path());
        }
    }
}

pub fn failed(path: &Path) -> impl FnOnce(io::Error) -> WriteError {
    |cause| WriteError { path: path.to_owned(), cause }
}

/// Has `write` make the file under a temporary name, and then gives it its own.
pub fn write_whole(
    root: &Path,
    name: &SegmentName,
    table: &str,
    write: impl FnOnce(&Path) -> io::Result<()>,
) -> Result<(), WriteError> {
    let temporary = temporary_path(root, &name.run, table);
    let written = write(&temporary).map_err(failed(&temporary));
    let published = written.and_then(|()| publish(&temporary, &root.join(name.path(table))));
    // It may never have been made.
    published.inspect_err(|_| drop(fs::remove_file(&temporary)))
}
