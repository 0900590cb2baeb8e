//! Where the recording is an export, reads a table's own files, which spares the pairing.
//!
//! A file that is missing, changed, made from other segments or by another pairing version is
//! passed over for the segments. So is one that lacks a wanted column, which NULL would misstate.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{FieldRef, Schema, SchemaRef};
use datafusion::common::{Result, exec_err};
use datafusion::parquet::arrow::ProjectionMask;
use datafusion::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use rustc_hash::FxHashMap;

use super::column::{BATCH_ROWS, texts};
use super::origin::{Note, Origin, checksum};
use crate::model::recording::export_layout::table_file;
use crate::model::recording::{Recording, WorkUnit};

/// The table whose exported files are read in place of their segments.
pub const READ_FROM_EXPORTS: &str = "io";

struct TableFile {
    path: PathBuf,
    /// Tells it from a file that an incremental export puts in its place.
    identity: [i64; 3],
    host: String,
    metadata: ArrowReaderMetadata,
    /// The positions of those that are wanted, among Parquet's leaves.
    columns: Vec<usize>,
}

/// A row group.
#[derive(Clone)]
pub struct Group(Arc<TableFile>, usize);

/// Takes from `units` those that files stand for, and gives the files' row groups.
pub fn replace(
    units: &mut Vec<&WorkUnit>,
    table: &str,
    wanted: &Schema,
    recording: &Recording,
) -> Vec<Group> {
    // Ids depend on which runs a recording has.
    let has_ids = wanted.fields().iter().any(|field| field.name().ends_with("_id"));
    let root = recording.location.folder().filter(|root| !has_ids && root.join(table).is_dir());
    let Some(root) = root else { return Vec::new() };
    let key = |unit: &WorkUnit| (unit.segment.id_base, unit.segment.files.name.sequence);
    let mut left: FxHashMap<_, _> = units.iter().map(|&unit| (key(unit), unit)).collect();
    let mut groups = Vec::new();
    for unit in units.iter() {
        let (segment, host) = (&unit.segment, unit.segment.host());
        let path = root.join(table_file(table, host, &segment.files.name, "parquet"));
        let Some((file, note)) = TableFile::open(path, host, wanted) else { continue };
        let keys = note.origin.sequences.iter().map(|&sequence| (segment.id_base, sequence));
        let covered: Option<Vec<_>> = keys.clone().map(|key| left.get(&key).copied()).collect();
        let is_same = covered
            .is_some_and(|all| !all.is_empty() && Origin::of(all, recording.period) == note.origin);
        if is_same && file.is_intact(&note, recording) {
            for key in keys {
                left.remove(&key);
            }
            let file = Arc::new(file);
            groups.extend((0..note.checksums.len()).map(|index| Group(Arc::clone(&file), index)));
        }
    }
    units.retain(|unit| left.contains_key(&key(unit)));
    groups
}

fn identity(file: &File) -> io::Result<[i64; 3]> {
    file.metadata().map(|found| [found.ino() as i64, found.mtime(), found.mtime_nsec()])
}

impl TableFile {
    fn open(path: PathBuf, host: &str, wanted: &Schema) -> Option<(Self, Note)> {
        let file = File::open(&path).ok()?;
        let metadata = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new()).ok()?;
        let (note, identity) = (Note::find(metadata.metadata())?, identity(&file).ok()?);
        let stored = wanted.fields().iter().filter(|field| field.name() != "host");
        // A newer release's column may have several leaves.
        let leaves = metadata.parquet_schema().columns();
        let columns = stored
            .map(|field| leaves.iter().position(|leaf| leaf.path().parts() == [&**field.name()]));
        let columns = columns.collect::<Option<_>>()?;
        Some((Self { path, identity, host: host.to_owned(), metadata, columns }, note))
    }

    fn is_intact(&self, note: &Note, recording: &Recording) -> bool {
        let (groups, Ok(file)) = (self.metadata.metadata().row_groups(), File::open(&self.path))
        else {
            return false;
        };
        let pairs = Vec::from_iter(groups.iter().zip(&note.checksums));
        let are_intact = recording.location.in_parallel(&pairs, |(group, checksums)| {
            // A count of rows reads no column.
            let has_rows = group.columns().first().map(|chunk| chunk.num_values());
            has_rows == Some(group.num_rows())
                && self.columns.iter().all(|&column| {
                    let found = group.columns().get(column).map(|chunk| checksum(&file, chunk));
                    found
                        .and_then(Result::ok)
                        .is_some_and(|sum| checksums.get(column) == Some(&sum))
                })
        });
        groups.len() == note.checksums.len() && are_intact.into_iter().all(|is_intact| is_intact)
    }
}

impl Group {
    pub fn read(&self, schema: &SchemaRef) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        let Self(table, index) = self;
        let file = File::open(&table.path)?;
        if identity(&file)? != table.identity {
            return exec_err!("{} changed while it was read; try again", table.path.display());
        }
        let columns = table.columns.iter().copied();
        let mask = ProjectionMask::leaves(table.metadata.parquet_schema(), columns);
        let batches =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file, table.metadata.clone())
                .with_row_groups(vec![*index])
                .with_projection(mask)
                .with_batch_size(BATCH_ROWS)
                .build()?;
        Ok(batches.map(move |stored| {
            let stored = stored?;
            let column = |field: &FieldRef| match stored.column_by_name(field.name()) {
                Some(values) => cast(values, field.data_type()),
                None => Ok(texts(std::iter::repeat_n(Some(&*table.host), stored.num_rows()))),
            };
            let columns = schema.fields().iter().map(column).collect::<Result<_, _>>()?;
            let options = RecordBatchOptions::new().with_row_count(Some(stored.num_rows()));
            Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?)
        }))
    }
}

#[cfg(test)]
mod tests;
