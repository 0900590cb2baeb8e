//! The open segment's files for what happens above the block layer.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::PathBuf;

use iorec_schema::table::Row;

use crate::WriteError;
use crate::integer_file::IntegerFile;
use crate::parquet_file::Fingerprint;
use crate::tracker::ActivityRows;
use crate::writer::failed;

#[derive(Default)]
pub struct ActivityFiles {
    files: BTreeMap<&'static str, (PathBuf, IntegerFile)>,
    /// Row groups written, in all files.
    pub groups: i64,
}

impl ActivityFiles {
    /// Takes the rows, and writes a row group to each table that has any.
    pub fn write(
        &mut self,
        rows: &mut ActivityRows,
        path_of: impl Fn(&str) -> PathBuf,
    ) -> Result<(), WriteError> {
        let ActivityRows { calls, counts, throttles, passes, commits, count: _ } =
            std::mem::take(rows);
        self.write_table(&calls, &path_of)?;
        self.write_table(&counts, &path_of)?;
        self.write_table(&throttles, &path_of)?;
        self.write_table(&passes, &path_of)?;
        self.write_table(&commits, &path_of)
    }

    fn write_table<R: Row>(
        &mut self,
        rows: &[R],
        path_of: impl Fn(&str) -> PathBuf,
    ) -> Result<(), WriteError> {
        if rows.is_empty() {
            return Ok(());
        }
        let (path, file) = match self.files.entry(R::TABLE) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let path = path_of(R::TABLE);
                let file = IntegerFile::create(&path, R::TABLE, R::COLUMNS, false);
                let file = file.map_err(failed(&path))?;
                entry.insert((path, file))
            }
        };
        self.groups += 1;
        file.write_rows(rows).map_err(failed(path))
    }

    pub fn bytes_written(&self) -> u64 {
        self.files.values().map(|(_, file)| file.bytes_written()).sum()
    }

    pub fn finish(self) -> Result<Vec<(&'static str, Fingerprint)>, WriteError> {
        let finish = |(table, (path, file)): (_, (PathBuf, IntegerFile))| {
            Ok((table, file.finish().map_err(failed(&path))?))
        };
        self.files.into_iter().map(finish).collect()
    }
}
