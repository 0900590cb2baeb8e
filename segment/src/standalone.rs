//! Files that belong to no segment: summaries and triggers.

use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use iorec_schema::layout::SegmentName;
use iorec_schema::table::Row;

use crate::parquet_file::OpenFile;
use crate::reader::{Source, read_file};
use crate::writer::{failed, temporary_path};
use crate::{ReadError, WriteError, small_table};

const FOLDER_MODE: u32 = 0o750;

/// Writes it to its place in the recording at `root`.
pub fn write_standalone<R: Row>(
    root: &Path,
    name: &SegmentName,
    rows: &[R],
) -> Result<(), WriteError> {
    let temporary = temporary_path(root, &name.run, R::TABLE);
    let written = small_table::write(&temporary, rows).map_err(failed(&temporary));
    let published = written.and_then(|_| publish(&temporary, &root.join(name.path(R::TABLE))));
    // It may never have been made.
    published.inspect_err(|_| drop(fs::remove_file(&temporary)))
}

pub fn read_standalone<R: Row>(source: &dyn Source, path: &Path) -> Result<Vec<R>, ReadError> {
    small_table::read(&OpenFile::parse(path.to_owned(), read_file(source, path)?)?)
}

/// Gives a finished file its name, in a folder that need not exist yet.
pub(crate) fn publish(temporary: &Path, path: &Path) -> Result<(), WriteError> {
    let folder = path.parent().unwrap_or(path);
    match DirBuilder::new().mode(FOLDER_MODE).create(folder) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(failed(folder)(error)),
        _ => fs::rename(temporary, path).map_err(failed(path)),
    }
}
