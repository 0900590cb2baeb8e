//! Files that belong to no segment: summaries and triggers.

use std::fs;
use std::path::Path;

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
    let temporary = temporary_path(root, &name.run, R::TABLE);
    let written = small_table::write(&temporary, rows).map_err(failed(&temporary));
    let published = written.and_then(|_| publish(&temporary, &root.join(name.path(R::TABLE))));
    // It may never have been made.
    published.inspect_err(|_| drop(fs::remove_file(&temporary)))
}

pub fn read_standalone<R: Row>(source: &dyn Source, path: &Path) -> Result<Vec<R>, ReadError> {
    small_table::read(&OpenFile::parse(path.to_owned(), read_file(source, path)?)?)
}
