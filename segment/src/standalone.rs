//! Files that belong to no segment: summaries and triggers.

use std::path::Path;
use std::{fs, io};

use iorec_schema::layout::SegmentName;
use iorec_schema::table::Row;

use crate::parquet_file::OpenFile;
use crate::publish::{failed, publish, temporary_path};
use crate::reader::{Source, read_file};
use crate::{ReadError, WriteError, small_table};

/// Writes it to its place in the recording at `root`.
pub fn write_standalone<R: Row>(
    root: &Path,
    name: &SegmentName,
    rows: &[R],
) -> Result<(), WriteError> {
    write_whole(root, name, R::TABLE, |path| small_table::write(path, rows).map(drop))
}

/// Has `write` make the file under a temporary name, and then gives it its own.
pub(crate) fn write_whole(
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

pub fn read_standalone<R: Row>(source: &dyn Source, path: &Path) -> Result<Vec<R>, ReadError> {
    small_table::read(&OpenFile::parse(path.to_owned(), read_file(source, path)?)?)
}
