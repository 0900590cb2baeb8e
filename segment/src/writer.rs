//! Writes one run's segments. When to seal one is the caller's decision.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use iorec_schema::FORMAT_VERSION;
use iorec_schema::event::{BLOCK_TABLE, OPEN_TABLE, OpenEvent};
use iorec_schema::layout::{SegmentName, TEMPORARY_SUFFIX};
use iorec_schema::probe::Record;
use iorec_schema::probe::calls::CellKey;
use iorec_schema::rows::{Context, Device, Loss, Segment, Summary, loss_source, major_minor};
use iorec_schema::table::Row;

use crate::activity_files::ActivityFiles;
use crate::block_file::BlockFile;
use crate::carry::Carry;
use crate::contexts::Namer;
use crate::event_rows::GROUP_ROWS;
use crate::event_writer::write_open;
use crate::parquet_file::Fingerprint;
use crate::reader::format_file_entry;
use crate::standalone::publish;
use crate::summary::Summaries;
use crate::tracker::{Alarm, AlarmLimits, Tracker};
use crate::{WriteError, small_table};

/// Leaves room in a row group for the records in hand.
const FLUSH_ROWS: usize = GROUP_ROWS - 512;
/// A segment with more contexts or row groups should be sealed: both stay in memory until then.
const MAX_CONTEXTS: usize = 1 << 14;
const MAX_GROUPS: u64 = 1 << 9;
/// Loss rows kept apart for each cause and kind. Later ones widen the last.
const MAX_LOSS_ROWS: usize = 256;
/// How long an I/O whose end was probably lost is still carried.
const EXPIRY_NS: i64 = 600_000_000_000;

/// Generous estimates of the space that a row takes, and a row group's entry in its file's footer.
const EVENT_BYTES: u64 = 10;
const ACTIVITY_BYTES: u64 = 30;
const CONTEXT_BYTES: u64 = 48;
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

pub struct SegmentWriter<N> {
    root: PathBuf,
    tracker: Tracker<N>,
    carry: Carry,
    /// The open segment's marker, as far as it is known.
    marker: Segment,
    /// Its finished files, still under temporary names.
    files: Vec<(&'static str, Fingerprint)>,
    block: BlockFile,
    activity: ActivityFiles,
    /// The rows with which it began.
    opening: Vec<OpenEvent>,
    /// Row groups and rows that it has been given.
    groups: u64,
    rows: i64,
    /// Once there is one, the segment is lost and nothing more of it is written.
    failure: Option<WriteError>,
    summaries: Summaries,
    /// In the whole run.
    pub lost_events: i64,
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
        Self {
            root: root.to_owned(),
            tracker,
            carry: Carry::default(),
            summaries: Summaries::new(first.start_ts_ns),
            marker: Segment { format_version: FORMAT_VERSION, ..first },
            files: Vec::new(),
            block: BlockFile::default(),
            activity: ActivityFiles::default(),
            opening: Vec::new(),
            groups: 0,
            rows: 0,
            failure: None,
            lost_events: 0,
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
    pub fn push(&mut self, record: &Record, ts_ns: i64) {
        let offset_ns = ts_ns.wrapping_sub(record.ts_ns as i64);
        if self.push_plain(std::slice::from_ref(record), offset_ns) == 0 {
            self.push_unusual(record, ts_ns);
        }
    }

    /// Adds the leading records that are of plain I/Os, and returns how many they were.
    /// `offset_ns` leads from their clock to the run's.
    #[inline]
    pub fn push_plain(&mut self, records: &[Record], offset_ns: i64) -> usize {
        let taken = self.tracker.push_plain(records, offset_ns);
        self.flush_if_due();
        taken
    }

    /// For the record at which [`Self::push_plain`] stopped.
    #[inline]
    pub fn push_unusual(&mut self, record: &Record, ts_ns: i64) {
        self.tracker.push(record, ts_ns);
        self.flush_if_due();
    }

    #[inline]
    fn flush_if_due(&mut self) {
        if self.tracker.rows.len() + self.tracker.activities.rows.count >= FLUSH_ROWS {
            self.flush_rows();
        }
    }

    /// Where the next segment goes. The open one must have failed, or have no files yet.
    pub fn move_to(&mut self, root: &Path) {
        root.clone_into(&mut self.root);
    }

    pub fn set_alarms(&mut self, limits: AlarmLimits) {
        self.tracker.alarms.limits = limits;
    }

    /// The first alarm of each kind since the last call. Events are known up to `now_ns`.
    pub fn take_alarms(&mut self, now_ns: i64) -> Vec<Alarm> {
        self.tracker.take_alarms(now_ns, self.marker.start_ts_ns)
    }

    /// When the period that [`Self::take_summary`] will cover began.
    pub fn summary_start_ns(&self) -> i64 {
        self.summaries.start_ns
    }

    /// Ends that period with the segment that was sealed last.
    pub fn take_summary(&mut self) -> Vec<Summary> {
        self.summaries.take(&self.marker)
    }

    /// Gives up the open segment. Sealing it will count its rows as lost.
    pub fn fail(&mut self, error: WriteError) {
        self.failure.get_or_insert(error);
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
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

    /// Gives up a request or a bio whose end will not be seen. An address of zero means none.
    pub fn abandon(&mut self, request: u64, bio: u64) {
        self.tracker.abandon(request, bio);
    }

    fn carry_last_row(&mut self) {
        let rows = &self.tracker.rows;
        let keep = |row, event| self.carry.keep_loss_marker(OpenEvent { row, event });
        rows.select(rows.end() - 1, |_, _| true, keep);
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
        self.lost_events += events;
        // A summary does not depend on the segments having been written.
        if source != loss_source::WRITE_FAILURE {
            self.summaries.lost_events += events;
        }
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

    /// Whether `more_rows` could take the open segment past `max_bytes` of allocated space, or it
    /// has all the memory that it may use.
    pub fn is_full(&mut self, max_bytes: u64, more_rows: u64) -> bool {
        let would_pass =
            |writer: &Self| writer.bytes_at_most(max_bytes) + more_rows * EVENT_BYTES > max_bytes;
        // Rows mostly take far less than the estimate.
        if would_pass(self) {
            self.block.settle();
        }
        if would_pass(self)
            && self.tracker.rows.len() + self.tracker.activities.rows.count > 2 * more_rows as usize
        {
            self.flush_rows();
            self.block.settle();
        }
        would_pass(self)
            || self.groups >= MAX_GROUPS
            || self.tracker.contexts.len() >= MAX_CONTEXTS + self.opening.len()
    }

    fn bytes_at_most(&self, max_bytes: u64) -> u64 {
        let tracker = &self.tracker;
        let written = self.block.bytes_written + self.activity.bytes_written();
        // Sealing would not make the next segment's beginning any smaller.
        let inherited = (self.opening.len() as u64 * EVENT_BYTES).min(max_bytes / 4);
        written
            + inherited
            + (tracker.rows.len() as u64 + self.block.rows_in_hand) * EVENT_BYTES
            + tracker.activities.rows.count as u64 * ACTIVITY_BYTES
            + (tracker.contexts.len().saturating_sub(self.opening.len())) as u64 * CONTEXT_BYTES
            + self.groups * GROUP_BYTES
            + (BASIC_FILES + self.activity.files() as u64) * FILE_BYTES
    }

    #[inline(never)]
    fn flush_rows(&mut self) {
        self.tracker.check_activities(self.marker.start_ts_ns);
        let rows = std::mem::take(&mut self.tracker.activities.rows);
        self.rows += rows.count as i64;
        self.attempt(|writer| {
            let (root, run) = (&writer.root, &writer.marker.run);
            writer.groups +=
                writer.activity.write(rows, |table| temporary_path(root, run, table))?;
            Ok(())
        });
        self.encode_rows();
        while self.carry.is_over_limit() {
            self.tracker.evict_oldest();
            self.encode_rows();
        }
    }

    fn attempt(&mut self, write: impl FnOnce(&mut Self) -> Result<(), WriteError>) {
        if self.failure.is_none() {
            self.failure = write(self).err();
        }
    }

    fn encode_rows(&mut self) {
        self.carry.update(&self.tracker);
        let count = self.tracker.rows.len() as i64;
        if count == 0 {
            return;
        }
        self.rows += count;
        let path = self.temporary_path(BLOCK_TABLE);
        for group in self.tracker.rows.take(self.block.empty_group()) {
            self.groups += 1;
            self.attempt(|writer| writer.block.write(&path, group).map_err(failed(&path)));
        }
    }

    /// Publishes the open segment and begins the next. If that fails, the next counts the loss.
    pub fn seal(&mut self, end_ns: i64) -> Result<Sealed, WriteError> {
        let end_ns = self.tracker.advance(end_ns);
        self.tracker.expire(end_ns - EXPIRY_NS);
        self.count_missed_ends();
        let oldest_activity_ns = self.tracker.end_activities();
        self.flush_rows();
        let during = (self.marker.start_ts_ns, end_ns);
        let evicted = [
            ("open_io", &mut self.tracker.evicted),
            ("dirtier", &mut self.tracker.dirtiers.evicted),
        ];
        for (kind, evicted) in evicted.map(|(kind, count)| (kind, std::mem::take(count))) {
            if evicted > 0 {
                self.count_loss(loss_source::MAP_FAILURE, kind, during, evicted);
            }
        }
        self.summaries.add(&mut self.tracker);

        let sealed = self.failure.take().map_or_else(|| self.write_segment(end_ns), Err);
        let rows = std::mem::take(&mut self.rows);
        if sealed.is_ok() {
            self.losses.clear();
            self.marker.lost_events = 0;
        } else {
            self.discard_files();
            self.count_loss(loss_source::WRITE_FAILURE, "row", during, rows);
        }
        self.begin_segment(end_ns, oldest_activity_ns);
        sealed
    }

    fn write_segment(&mut self, end_ns: i64) -> Result<Sealed, WriteError> {
        if !self.opening.is_empty() {
            let path = self.temporary_path(OPEN_TABLE);
            self.files.push((OPEN_TABLE, write_open(&path, &self.opening).map_err(failed(&path))?));
        }
        self.files.extend(std::mem::take(&mut self.activity).finish()?);
        let block = self.block.finish().map_err(failed(&self.temporary_path(BLOCK_TABLE)))?;
        self.files.extend(block.map(|file| (BLOCK_TABLE, file)));
        let contexts = self.tracker.contexts.rows(&self.tracker.namer);
        let devices = self.describe_devices(&contexts);
        let losses: Vec<_> = self.losses.values().flatten().cloned().collect();
        self.write_table(&contexts)?;
        self.write_table(&devices)?;
        self.write_table(&losses)?;

        let entries = self.files.iter().map(|&(table, file)| format_file_entry(table, file));
        let marker = Segment {
            end_ts_ns: end_ns,
            block_rows: self.tracker.rows.end() - self.marker.first_row,
            files: entries.collect::<Vec<_>>().join(" "),
            ..self.marker.clone()
        };
        self.write_table(std::slice::from_ref(&marker))?;

        let drift_ns = marker.wall_drift_ns;
        let name = SegmentName::new(
            marker.start_ts_ns + drift_ns,
            end_ns + drift_ns,
            &marker.run,
            marker.sequence,
        );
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

    fn discard_files(&mut self) {
        self.block.discard();
        self.activity = ActivityFiles::default();
        self.files.clear();
        let own = format!(".{}.", self.marker.run);
        for file in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            if file
                .file_name()
                .to_str()
                .is_some_and(|name| name.starts_with(&own) && name.ends_with(TEMPORARY_SUFFIX))
            {
                // One that stays makes the next segment fail too, which tries again.
                let _ = fs::remove_file(file.path());
            }
        }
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
        // File systems such as NFS have numbers of major zero.
        let is_block_device = |&number: &u32| major_minor(number).0 != 0;
        numbers.extend(used.map(|number| number as u32).filter(is_block_device));
        numbers.into_iter().map(|number| self.tracker.namer.device(number)).collect()
    }

    fn write_table<R: Row>(&mut self, rows: &[R]) -> Result<(), WriteError> {
        if !rows.is_empty() {
            let path = self.temporary_path(R::TABLE);
            self.files.push((R::TABLE, small_table::write(&path, rows).map_err(failed(&path))?));
        }
        Ok(())
    }

    fn begin_segment(&mut self, start_ns: i64, oldest_activity_ns: Option<i64>) {
        self.marker.sequence += 1;
        self.marker.start_ts_ns = start_ns;
        self.marker.first_row = self.tracker.rows.end();
        self.marker.oldest_open_ts_ns =
            self.carry.begin_segment(start_ns).into_iter().chain(oldest_activity_ns).min();
        self.tracker.begin_segment(self.carry.contexts_mut());
        (self.opening, self.groups) = (self.carry.rows.clone(), 0);
        self.devices.extend(
            self.opening.iter().map(|open| open.event.source).filter(|&source| source != 0),
        );
    }

    fn temporary_path(&self, table: &str) -> PathBuf {
        temporary_path(&self.root, &self.marker.run, table)
    }
}

pub(crate) fn temporary_path(root: &Path, run: &str, table: &str) -> PathBuf {
    root.join(format!(".{run}.{table}{TEMPORARY_SUFFIX}"))
}

pub(crate) fn failed(path: &Path) -> impl FnOnce(io::Error) -> WriteError {
    |cause| WriteError { path: path.to_owned(), cause }
}
