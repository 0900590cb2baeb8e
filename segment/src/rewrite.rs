//! Writes an edited copy of a segment. Every file is encoded anew, so nothing else carries over.

use std::fs;
use std::path::{Path, PathBuf};

use iorec_schema::activity::Activity;
use iorec_schema::event::{BLOCK_TABLE, Event, OPEN_TABLE, OpenEvent};
use iorec_schema::layout::SegmentName;
use iorec_schema::rows::Segment;
use iorec_schema::subject;
use iorec_schema::table::Row;

use crate::event_rows::GROUP_ROWS;
use crate::event_writer::{EventWriter, write_open};
use crate::integer_file::IntegerFile;
use crate::parquet_file::Fingerprint;
use crate::publish::failed;
use crate::reader::format_file_entry;
use crate::{WriteError, small_table};

/// Its files do not appear atomically, so `root` must be a folder that nobody reads yet.
pub struct SegmentCopy<'a> {
    root: &'a Path,
    name: &'a SegmentName,
    block: Option<EventWriter>,
    files: Vec<(&'static str, Fingerprint)>,
}

impl<'a> SegmentCopy<'a> {
    pub fn create(root: &'a Path, name: &'a SegmentName) -> Result<Self, WriteError> {
        let folder = root.join(name.folder());
        fs::create_dir_all(&folder).map_err(failed(&folder))?;
        Ok(Self { root, name, block: None, files: Vec::new() })
    }

    fn path(&self, table: &str) -> PathBuf {
        self.root.join(self.name.path(table))
    }

    fn write<T>(
        &mut self,
        table: &'static str,
        rows: &[T],
        write: impl FnOnce(&Path, &[T]) -> std::io::Result<Fingerprint>,
    ) -> Result<(), WriteError> {
        if !rows.is_empty() {
            let path = self.path(table);
            self.files.push((table, write(&path, rows).map_err(failed(&path))?));
        }
        Ok(())
    }

    pub fn write_open(&mut self, rows: &[OpenEvent]) -> Result<(), WriteError> {
        self.write(OPEN_TABLE, rows, write_open)
    }

    /// Adds a row group.
    pub fn write_events(&mut self, events: &[Event]) -> Result<(), WriteError> {
        let path = self.path(BLOCK_TABLE);
        let block = match &mut self.block {
            Some(block) => block,
            empty => empty.insert(EventWriter::create(&path).map_err(failed(&path))?),
        };
        block.write_events(events).map_err(failed(&path))
    }

    pub fn write_activity<R: Activity>(&mut self, rows: &[R]) -> Result<(), WriteError> {
        self.write(R::TABLE, rows, |path, rows| {
            let mut file = IntegerFile::create(path, R::TABLE, R::COLUMNS, false)?;
            rows.chunks(GROUP_ROWS).try_for_each(|rows| file.write_rows(rows))?;
            file.finish()
        })
    }

    pub fn write_rows<R: Row>(&mut self, rows: &[R]) -> Result<(), WriteError> {
        self.write(R::TABLE, rows, small_table::write)
    }

    /// Gives the files' paths within the root, with the marker's last.
    pub fn finish(mut self, mut marker: Segment) -> Result<Vec<PathBuf>, WriteError> {
        if let Some(block) = self.block.take() {
            self.files
                .push((BLOCK_TABLE, block.finish().map_err(failed(&self.path(BLOCK_TABLE)))?));
        }
        let entries = self.files.iter().map(|&(table, file)| format_file_entry(table, file));
        marker.files = entries.collect::<Vec<_>>().join(" ");
        // The copy lacks a newer release's tables and columns, so it must not claim their subjects.
        marker.recorded = marker.recorded.map(|subjects| {
            subjects.split(' ').filter(|word| subject::is_known(word)).collect::<Vec<_>>().join(" ")
        });
        self.write_rows(&[marker])?;
        Ok(self.files.iter().map(|(table, _)| self.name.path(table)).collect())
    }
}
