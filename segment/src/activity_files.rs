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
}

impl ActivityFiles {
    /// Writes a row group to each table that has rows, and returns how many did.
    pub fn write(
        &mut self,
        rows: ActivityRows,
        path_of: impl Fn(&str) -> PathBuf,
    ) -> Result<u64, WriteError> {
        Ok(self.write_table(&rows.calls, &path_of)?
            + self.write_table(&rows.counts, &path_of)?
            + self.write_table(&rows.throttles, &path_of)?
            + self.write_table(&rows.passes, &path_of)?
            + self.write_table(&rows.commits, &path_of)?)
    }

    fn write_table<R: Row>(
        &mut self,
        rows: &[R],
        path_of: impl Fn(&str) -> PathBuf,
    ) -> Result<u64, WriteError> {
        if rows.is_empty() {
            return Ok(0);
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
        file.write_rows(rows).map_err(failed(path)).map(|()| 1)
    }

    pub fn files(&self) -> usize {
        self.files.len()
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
