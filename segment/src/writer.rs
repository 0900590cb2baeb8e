//! Writes one run's segments. When to seal one is the caller's decision.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use iorec_schema::FORMAT_VERSION;
use iorec_schema::event::{BLOCK_TABLE, OPEN_TABLE, OpenEvent};
use iorec_schema::layout::{SegmentName, TEMPORARY_SUFFIX};
use iorec_schema::probe::Record;
use iorec_schema::probe::calls::CellKey;
use iorec_schema::rows::{Context, Device, Loss, Segment, loss_source};
use iorec_schema::table::Row;

use crate::activity_files::ActivityFiles;
use crate::carry::Carry;
use crate::contexts::Namer;
use crate::event_writer::{EventWriter, GROUP_ROWS, write_open};
use crate::parquet_file::Fingerprint;
use crate::reader::format_file_entry;
use crate::tracker::Tracker;
use crate::{WriteError, small_table};

/// A segment with more contexts or row groups should be sealed: both stay in memory until then.
const MAX_CONTEXTS: usize = 1 << 14;
const MAX_GROUPS: i64 = 1 << 9;
/// Loss rows kept apart for each cause and kind. Later ones widen the last.
const MAX_LOSS_ROWS: usize = 256;
/// How long an I/O whose end was probably lost is still carried.
const EXPIRY_NS: i64 = 600_000_000_000;
const FOLDER_MODE: u32 = 0o750;

/// A segment on disk.
#[derive(Debug)]
pub struct Sealed {
    pub marker: Segment,
    /// The marker comes last.
    pub files: Vec<PathBuf>,
}

pub struct SegmentWriter<N> {
    root: PathBuf,
    tracker: Tracker<N>,
    carry: Carry,
    /// The open segment's marker, as far as it is known.
    marker: Segment,
    /// Its finished files, still under temporary names.
    files: Vec<(&'static str, Fingerprint)>,
    block: Option<EventWriter>,
    activity: ActivityFiles,
    losses: BTreeMap<(&'static str, &'static str), Vec<Loss>>,
    /// Probe runs skipped in the previous segment.
    last_skipped: i64,
    /// Devices to describe besides those of the contexts.
    devices: BTreeSet<u32>,
}

impl<N: Namer> SegmentWriter<N> {
    /// `first` describes the run and gives its start time. Counts and positions are filled in.
    pub fn new(root: &Path, first: Segment, namer: N) -> Self {
        let mut tracker = Tracker::new(namer);
        tracker.advance(first.start_ts_ns);
        tracker.activities.tick_ns = first.tick_ns.unwrap_or(0);
        tracker.activities.counted_until_ns = first.start_ts_ns;
        tracker.rows.reserve(GROUP_ROWS + GROUP_ROWS / 8);
        Self {
            root: root.to_owned(),
            tracker,
            carry: Carry::default(),
            marker: Segment { format_version: FORMAT_VERSION, ..first },
            files: Vec::new(),
            block: None,
            activity: ActivityFiles::default(),
            losses: BTreeMap::new(),
            last_skipped: 0,
            devices: BTreeSet::new(),
        }
    }

    pub fn namer(&mut self) -> &mut N {
        &mut self.tracker.namer
    }

    pub fn marker(&mut self) -> &mut Segment {
        &mut self.marker
    }

    /// Adds a record. `ts_ns` is on the run's steady clock, as are all times given here.
    #[inline]
    pub fn push(&mut self, record: &Record, ts_ns: i64) -> Result<(), WriteError> {
        self.tracker.push(record, ts_ns);
        if self.tracker.rows.len() + self.tracker.activities.rows.count >= GROUP_ROWS {
            return self.flush_rows();
        }
        Ok(())
    }

    /// Adds the calls that were counted since the last time, up to `end_ns`.
    pub fn count_calls(&mut self, cells: impl IntoIterator<Item = (CellKey, u64)>, end_ns: i64) {
        self.tracker.count_calls(cells, end_ns);
    }

    /// Adds a `CALL` record for a call that has not returned, to be sealed with the open segment.
    pub fn add_open_call(&mut self, record: &Record, ts_ns: i64) {
        self.tracker.note_open_call(record, ts_ns);
    }

    /// Marks the point from which any number of records are missing, until `until_ns`.
    pub fn mark_gap(&mut self, from_ns: i64, until_ns: i64) {
        self.tracker.gap(from_ns, until_ns);
        self.carry_last_row();
    }

    /// Marks that single records were skipped, no later than `until_ns`.
    pub fn mark_skip(&mut self, until_ns: i64) {
        self.tracker.skip(until_ns);
        self.carry_last_row();
    }

    fn carry_last_row(&mut self) {
        let index = self.tracker.rows.len() - 1;
        let row = self.tracker.first_row + index as i64;
        self.carry.keep_loss_marker(OpenEvent { row, event: self.tracker.rows[index] });
    }

    pub fn count_loss(
        &mut self,
        source: &'static str,
        kind: &'static str,
        during: (i64, i64),
        events: i64,
    ) {
        let (start_ts_ns, end_ts_ns) = during;
        self.marker.lost_events += events;
        let rows = self.losses.entry((source, kind)).or_default();
        let is_full = rows.len() >= MAX_LOSS_ROWS;
        match rows.last_mut() {
            Some(last) if is_full || start_ts_ns <= last.end_ts_ns => {
                last.start_ts_ns = start_ts_ns.min(last.start_ts_ns);
                last.end_ts_ns = end_ts_ns.max(last.end_ts_ns);
                last.events += events;
            }
            _ => rows.push(Loss {
                start_ts_ns,
                end_ts_ns,
                source: source.into(),
                kind: kind.into(),
                events,
            }),
        }
    }

    /// Has the open segment describe a device, whether or not it sees I/O.
    pub fn mention_device(&mut self, number: u32) {
        self.devices.insert(number);
    }

    /// Whether the open segment has reached `max_bytes`, or all the memory that it may use.
    pub fn is_full(&self, max_bytes: u64) -> bool {
        self.block.as_ref().map_or(0, EventWriter::bytes_written) + self.activity.bytes_written()
            >= max_bytes
            || self.activity.groups >= MAX_GROUPS
            || self.tracker.first_row - self.marker.first_row >= MAX_GROUPS * GROUP_ROWS as i64
            || self.tracker.contexts.len() >= MAX_CONTEXTS + self.carry.rows.len()
    }

    #[inline(never)]
    fn flush_rows(&mut self) -> Result<(), WriteError> {
        let (root, run) = (&self.root, &self.marker.run);
        self.activity
            .write(&mut self.tracker.activities.rows, |table| temporary_path(root, run, table))?;
        self.encode_rows()?;
        while self.carry.is_over_limit() {
            self.tracker.evict_oldest();
            self.encode_rows()?;
        }
        Ok(())
    }

    fn encode_rows(&mut self) -> Result<(), WriteError> {
        self.carry.update(&self.tracker);
        if self.tracker.rows.is_empty() {
            return Ok(());
        }
        let path = self.temporary_path(BLOCK_TABLE);
        let block = match &mut self.block {
            Some(block) => block,
            empty => empty.insert(EventWriter::create(&path).map_err(failed(&path))?),
        };
        let rows = &mut self.tracker.rows;
        block.write_group(rows).map_err(failed(&path))?;
        self.tracker.first_row += rows.len() as i64;
        rows.clear();
        Ok(())
    }

    /// Publishes the open segment and begins the next one, unless its marker says `is_last`.
    pub fn seal(&mut self, end_ns: i64) -> Result<Sealed, WriteError> {
        let end_ns = self.tracker.advance(end_ns);
        self.tracker.expire(end_ns - EXPIRY_NS);
        self.count_missed_ends();
        let oldest_activity_ns = self.tracker.end_activities();
        self.flush_rows()?;
        let evicted = [
            ("open_io", &mut self.tracker.evicted),
            ("dirtier", &mut self.tracker.dirtiers.evicted),
        ];
        for (kind, evicted) in evicted.map(|(kind, count)| (kind, std::mem::take(count))) {
            if evicted > 0 {
                let during = (self.marker.start_ts_ns, end_ns);
                self.count_loss(loss_source::MAP_FAILURE, kind, during, evicted);
            }
        }
        self.files.extend(std::mem::take(&mut self.activity).finish()?);
        if let Some(block) = self.block.take() {
            let file = block.finish().map_err(failed(&self.temporary_path(BLOCK_TABLE)))?;
            self.files.push((BLOCK_TABLE, file));
        }
        let contexts = self.tracker.contexts.rows(&self.tracker.namer);
        let devices = self.describe_devices(&contexts);
        let losses: Vec<_> = std::mem::take(&mut self.losses).into_values().flatten().collect();
        self.write_table(&contexts)?;
        self.write_table(&devices)?;
        self.write_table(&losses)?;

        let entries = self.files.iter().map(|&(table, file)| format_file_entry(table, file));
        let marker = Segment {
            end_ts_ns: end_ns,
            block_rows: self.tracker.first_row - self.marker.first_row,
            files: entries.collect::<Vec<_>>().join(" "),
            ..self.marker.clone()
        };
        self.write_table(std::slice::from_ref(&marker))?;
        let files = self.publish(&marker)?;
        if !marker.is_last {
            self.begin_segment(end_ns)?;
            let oldest = &mut self.marker.oldest_open_ts_ns;
            *oldest = oldest.iter().copied().chain(oldest_activity_ns).min();
        }
        Ok(Sealed { marker, files })
    }

    /// Some kernels withhold events and count nothing. Then the only sign is an address in new use.
    fn count_missed_ends(&mut self) {
        let losses = self.losses.values().flatten();
        let skips = losses.filter(|loss| loss.source == loss_source::PROBE_SKIPPED);
        let skipped: i64 = skips.map(|loss| loss.events).sum();
        // A skip late in one segment shows early in the next.
        let explained = skipped + std::mem::replace(&mut self.last_skipped, skipped);
        if let Some((missed, during)) = self.tracker.missed_ends.take()
            && missed > explained
        {
            self.mark_skip(during.1);
            self.count_loss(loss_source::UNEXPLAINED, "completion", during, missed - explained);
        }
    }

    fn describe_devices(&mut self, contexts: &[Context]) -> Vec<Device> {
        let mut numbers = std::mem::take(&mut self.devices);
        numbers.extend(self.tracker.sources.drain());
        let used =
            contexts.iter().flat_map(|context| context.partition.into_iter().chain([context.disk]));
        numbers.extend(used.map(|number| number as u32).filter(|&number| number != 0));
        numbers.into_iter().map(|number| self.tracker.namer.device(number)).collect()
    }

    fn write_table<R: Row>(&mut self, rows: &[R]) -> Result<(), WriteError> {
        if !rows.is_empty() {
            let path = self.temporary_path(R::TABLE);
            self.files.push((R::TABLE, small_table::write(&path, rows).map_err(failed(&path))?));
        }
        Ok(())
    }

    fn publish(&mut self, marker: &Segment) -> Result<Vec<PathBuf>, WriteError> {
        let (start_ns, end_ns) =
            (marker.start_ts_ns + marker.wall_drift_ns, marker.end_ts_ns + marker.wall_drift_ns);
        let name = SegmentName::new(start_ns, end_ns, &marker.run, marker.sequence);
        let folder = self.root.join(name.folder());
        DirBuilder::new()
            .recursive(true)
            .mode(FOLDER_MODE)
            .create(&folder)
            .map_err(failed(&folder))?;
        let mut published = Vec::new();
        for (table, _) in std::mem::take(&mut self.files) {
            let path = folder.join(name.file_name(table));
            fs::rename(self.temporary_path(table), &path).map_err(failed(&path))?;
            published.push(path);
        }
        Ok(published)
    }

    fn begin_segment(&mut self, start_ns: i64) -> Result<(), WriteError> {
        self.marker.sequence += 1;
        self.marker.start_ts_ns = start_ns;
        self.marker.first_row = self.tracker.first_row;
        self.marker.lost_events = 0;
        self.marker.oldest_open_ts_ns = self.carry.begin_segment(start_ns);
        self.tracker.begin_segment(self.carry.contexts_mut());
        let rows = &self.carry.rows;
        self.devices
            .extend(rows.iter().map(|open| open.event.source).filter(|&source| source != 0));
        if !rows.is_empty() {
            let path = self.temporary_path(OPEN_TABLE);
            self.files.push((OPEN_TABLE, write_open(&path, rows).map_err(failed(&path))?));
        }
        Ok(())
    }

    fn temporary_path(&self, table: &str) -> PathBuf {
        temporary_path(&self.root, &self.marker.run, table)
    }
}

fn temporary_path(root: &Path, run: &str, table: &str) -> PathBuf {
    root.join(format!(".{run}.{table}{TEMPORARY_SUFFIX}"))
}

pub(crate) fn failed(path: &Path) -> impl FnOnce(io::Error) -> WriteError {
    |cause| WriteError { path: path.to_owned(), cause }
}
