//! The open segment's files for what happens above the block layer.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::PathBuf;

use iorec_schema::table::Row;

use crate::WriteError;
use crate::integer_file::IntegerFile;
use crate::parquet_file::Fingerprint;
use crate::publish::failed;

#[derive(Default)]
pub struct ActivityFiles {
    files: BTreeMap<&'static str, (PathBuf, IntegerFile)>,
}

impl ActivityFiles {
    /// Writes a row group to the rows' table. `path` is asked for if that has no file yet.
    pub fn write<R: Row>(
        &mut self,
        rows: &[R],
        path: impl FnOnce() -> PathBuf,
    ) -> Result<(), WriteError> {
        let (path, file) = match self.files.entry(R::TABLE) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let path = path();
                let file = IntegerFile::create(&path, R::TABLE, R::COLUMNS, false);
                let file = file.map_err(failed(&path))?;
                entry.insert((path, file))
            }
        };
        file.write_rows(rows).map_err(failed(path))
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
