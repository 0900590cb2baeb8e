//! Files that belong to no segment: summaries and triggers.

use std::path::Path;

use iorec_schema::layout::SegmentName;
use iorec_schema::table::Row;

use crate::parquet_file::OpenFile;
use crate::publish::write_whole;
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

pub fn read_standalone<R: Row>(source: &dyn Source, path: &Path) -> Result<Vec<R>, ReadError> {
    small_table::read(&OpenFile::parse(path.to_owned(), read_file(source, path)?)?)
}
