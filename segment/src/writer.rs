//! Writes one run's segments, one after another. When to seal one is the caller's decision.

use std::fs;
use std::path::{Path, PathBuf};

use iorec_schema::activity::Activity;
use iorec_schema::event::{BLOCK_TABLE, OPEN_TABLE, OpenEvent};
use iorec_schema::layout::SegmentName;
use iorec_schema::readings::{DeviceState, LogLine, Pressure};
use iorec_schema::rows::{Context, Device, Loss, NamedCgroup, Segment};
use iorec_schema::table::Row;
use iorec_schema::waits::Stack;

use crate::activity_files::ActivityFiles;
use crate::block_file::BlockFile;
use crate::error::WriteError;
use crate::event_rows::Rows;
use crate::event_writer::write_open;
use crate::parquet_file::Fingerprint;
use crate::publish::{failed, publish, remove_temporary_files, temporary_path};
use crate::reader::format_file_entry;
use crate::small_table;

/// A segment with more row groups should be sealed: their entries stay in memory until then.
const MAX_GROUPS: u64 = 1 << 9;

/// Generous estimates of the space that a row takes, and a row group's entry in its file's footer.
const EVENT_BYTES: u64 = 10;
const ACTIVITY_BYTES: u64 = 30;
const CONTEXT_BYTES: u64 = 48;
const TEXT_BYTES: u64 = 80;
const GROUP_BYTES: u64 = 1200;
/// What a file may take beyond its rows, and how many a segment has besides those of activities.
const FILE_BYTES: u64 = 6 << 10;
const BASIC_FILES: u64 = 6;

/// A segment on disk.
#[derive(Debug)]
pub struct Sealed {
    pub name: SegmentName,
    pub marker: Segment,
    /// The marker comes last.
    pub tables: Vec<&'static str>,
}

/// The tables that are known only at a segment's end.
#[derive(Clone)]
pub struct Description {
    pub contexts: Vec<Context>,
    pub devices: Vec<Device>,
    pub cgroups: Vec<NamedCgroup>,
    pub losses: Vec<Loss>,
    pub stacks: Vec<Stack>,
    pub pressure: Vec<Pressure>,
    pub states: Vec<DeviceState>,
    pub log: Vec<LogLine>,
    /// Its list of files is filled in.
    pub marker: Segment,
}

/// How many rows the caller still has for the open segment.
#[derive(Clone, Copy)]
pub struct Unwritten {
    pub events: u64,
    pub activities: u64,
    pub contexts: u64,
    /// Of the other tables that hold text, and how many of those have any.
    pub texts: u64,
    pub text_tables: u64,
}

pub struct SegmentWriter {
    root: PathBuf,
    run: String,
    /// The open segment's finished files, still under temporary names.
    files: Vec<(&'static str, Fingerprint)>,
    block: BlockFile,
    activity: ActivityFiles,
    /// The rows with which it began.
    opening: Vec<OpenEvent>,
    /// Row groups that it has been given.
    groups: u64,
    /// Once there is one, the segment is lost and nothing more of it is written.
    failure: Option<WriteError>,
}

impl SegmentWriter {
    pub fn new(root: &Path, run: &str) -> Self {
        Self {
            root: root.to_owned(),
            run: run.to_owned(),
            files: Vec::new(),
            block: BlockFile::default(),
            activity: ActivityFiles::default(),
            opening: Vec::new(),
            groups: 0,
            failure: None,
        }
    }

    /// Where the next segment goes. The open one must have failed, or have no files yet.
    pub fn move_to(&mut self, root: &Path) {
        root.clone_into(&mut self.root);
    }

    /// Gives up the open segment. Sealing it will return the first such error.
    pub fn fail(&mut self, error: WriteError) {
        self.failure.get_or_insert(error);
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// Gives the open segment the earlier rows of the I/Os that were open when it began.
    pub fn set_opening(&mut self, rows: Vec<OpenEvent>) {
        self.opening = rows;
    }

    pub fn opening(&self) -> &[OpenEvent] {
        &self.opening
    }

    /// Takes all the rows, even if they cannot be written.
    pub fn write_events(&mut self, rows: &mut Rows) {
        if rows.is_empty() {
            return;
        }
        let path = self.temporary_path(BLOCK_TABLE);
        for group in rows.take(self.block.empty_group()) {
            self.groups += 1;
            if self.failure.is_none() {
                self.failure = self.block.write(&path, group).map_err(failed(&path)).err();
            }
        }
    }

    /// Writes them as one row group.
    pub fn write_activity<R: Activity>(&mut self, rows: &[R]) {
        if !rows.is_empty() && self.failure.is_none() {
            let path = || temporary_path(&self.root, &self.run, R::TABLE);
            self.failure = self.activity.write(rows, path).err();
            self.groups += u64::from(self.failure.is_none());
        }
    }

    /// Waits until the events that it was given are compressed, which mostly lowers its estimate.
    pub fn settle(&mut self) {
        self.block.settle();
    }

    /// Whether the open segment, with these rows, could pass `max_bytes` of allocated space.
    #[inline]
    pub fn could_pass(&self, max_bytes: u64, unwritten: Unwritten) -> bool {
        let opening = self.opening.len() as u64;
        // Sealing would not make the next segment's beginning any smaller.
        let inherited = (opening * EVENT_BYTES).min(max_bytes / 4);
        let bytes = self.block.bytes_written
            + self.activity.bytes_written()
            + inherited
            + (unwritten.events + self.block.unsettled_rows) * EVENT_BYTES
            + unwritten.activities * ACTIVITY_BYTES
            + unwritten.contexts.saturating_sub(opening) * CONTEXT_BYTES
            + unwritten.texts * TEXT_BYTES
            + self.groups * GROUP_BYTES
            + (BASIC_FILES + unwritten.text_tables + self.activity.files() as u64) * FILE_BYTES;
        bytes > max_bytes
    }

    /// Those that are known to have been written.
    pub fn bytes_of_events(&self) -> u64 {
        self.block.bytes_written
    }

    /// Whether the open segment has all the row groups that it may have.
    pub fn has_most_groups(&self) -> bool {
        self.groups >= MAX_GROUPS
    }

    /// Publishes the open segment, or leaves nothing of it, and begins the next. `describe` is
    /// called only once all its other rows are written.
    pub fn seal(&mut self, description: Description) -> Result<Sealed, WriteError> {
        let sealed = self.finish_rows().and_then(|()| self.publish(description));
        if sealed.is_err() {
            self.block.discard();
            self.activity = ActivityFiles::default();
            self.files.clear();
            remove_temporary_files(&self.root, &self.run);
        }
        (self.opening, self.groups) = (Vec::new(), 0);
        sealed
    }

    fn finish_rows(&mut self) -> Result<(), WriteError> {
        self.failure.take().map_or(Ok(()), Err)?;
        if !self.opening.is_empty() {
            let path = self.temporary_path(OPEN_TABLE);
            self.files.push((OPEN_TABLE, write_open(&path, &self.opening).map_err(failed(&path))?));
        }
        self.files.extend(std::mem::take(&mut self.activity).finish()?);
        let block = self.block.finish().map_err(failed(&self.temporary_path(BLOCK_TABLE)))?;
        self.files.extend(block.map(|file| (BLOCK_TABLE, file)));
        Ok(())
    }

    fn publish(&mut self, description: Description) -> Result<Sealed, WriteError> {
        let Description {
            contexts,
            devices,
            cgroups,
            losses,
            stacks,
            pressure,
            states,
            log,
            mut marker,
        } = description;
        self.write_table(&contexts)?;
        self.write_table(&devices)?;
        self.write_table(&cgroups)?;
        self.write_table(&losses)?;
        self.write_table(&stacks)?;
        self.write_table(&pressure)?;
        self.write_table(&states)?;
        self.write_table(&log)?;
        let entries = self.files.iter().map(|&(table, file)| format_file_entry(table, file));
        marker.files = entries.collect::<Vec<_>>().join(" ");
        self.write_table(std::slice::from_ref(&marker))?;

        let [start_ns, end_ns] =
            [marker.start_ts_ns, marker.end_ts_ns].map(|ts_ns| ts_ns + marker.wall_drift_ns);
        let name = SegmentName::new(start_ns, end_ns, &marker.run, marker.sequence);
        let tables: Vec<_> = self.files.drain(..).map(|(table, _)| table).collect();
        let path = |table| self.root.join(name.path(table));
        if let Err(error) =
            tables.iter().try_for_each(|table| publish(&self.temporary_path(table), &path(table)))
        {
            // Those that are absent need no removing, and a folder with others in it stays.
            tables.iter().for_each(|table| drop(fs::remove_file(path(table))));
            let _ = fs::remove_dir(self.root.join(name.folder()));
            return Err(error);
        }
        Ok(Sealed { name, marker, tables })
    }

    fn write_table<R: Row>(&mut self, rows: &[R]) -> Result<(), WriteError> {
        if !rows.is_empty() {
            let path = self.temporary_path(R::TABLE);
            self.files.push((R::TABLE, small_table::write(&path, rows).map_err(failed(&path))?));
        }
        Ok(())
    }

    fn temporary_path(&self, table: &str) -> PathBuf {
        temporary_path(&self.root, &self.run, table)
    }
}
