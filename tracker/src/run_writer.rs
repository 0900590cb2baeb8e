//! Takes one run's records into segments. When to seal one is the caller's decision.

use std::collections::BTreeSet;
use std::mem::take;
use std::path::Path;

use iorec_abi::RingSlot;
use iorec_abi::calls::CellKey;
use iorec_abi::records::block::Request;
use iorec_abi::records::vfs::SlowCall;
use iorec_abi::records::waits::Sleep;
use iorec_abi::sleepers::Totals;
use iorec_schema::FORMAT_VERSION;
use iorec_schema::event::OpenEvent;
use iorec_schema::readings::cgroups_in;
use iorec_schema::rows::{Context, Device, Segment, Summary, loss_source, major_minor};
use iorec_segment::{Description, GROUP_ROWS, Sealed, SegmentWriter, Unwritten, WriteError};
use iorec_thin::Piece;

use crate::carry::Carry;
use crate::contexts::{ContextKey, Namer, SeenProcesses, Used};
use crate::gatherer::Gatherer;
use crate::losses::Losses;
use crate::state::alarms::{Alarm, AlarmLimits};
use crate::state::readings::Readings;
use crate::state::silent_volumes::Lower;
use crate::summary::Summaries;
use crate::tracker::Tracker;

/// Leaves room in a row group for the records in hand.
const FLUSH_ROWS: usize = GROUP_ROWS - 2048;
/// A segment with more contexts, stacks or readings should be sealed: they stay in memory until then.
const MAX_CONTEXTS: usize = 1 << 14;
/// How long an I/O whose end was probably lost is still carried.
const EXPIRY_NS: i64 = 600_000_000_000;

pub struct RunWriter<N> {
    tracker: Tracker<N>,
    segment: SegmentWriter,
    carry: Carry,
    /// The open segment's marker, as far as it is known.
    marker: Segment,
    /// Rows that the open segment has been given.
    rows: i64,
    summaries: Summaries,
    /// An import has no thinned past.
    gatherer: Option<Gatherer>,
    /// That of the segment that was sealed last.
    piece: Option<Piece>,
    /// In the whole run.
    pub lost_events: i64,
    losses: Losses,
    /// Devices to describe besides those of the contexts.
    devices: BTreeSet<u32>,
    /// How many cgroups had names in the last segment, as an estimate for the open one.
    named_cgroups: usize,
}

impl<N: Namer> RunWriter<N> {
    /// `first` describes the run and gives its start time. Counts and positions are filled in.
    pub fn new(root: &Path, first: Segment, namer: N) -> Self {
        let mut tracker = Tracker::new(namer);
        tracker.advance(first.start_ts_ns);
        tracker.is_lite = first.is_lite();
        tracker.activities.tick_ns = first.tick_ns.unwrap_or(0);
        tracker.activities.counted_until_ns = first.start_ts_ns;
        tracker.sleeps.counted_until_ns = first.start_ts_ns;
        tracker.sleeps.long_ns = first.wait_min_ns.unwrap_or(i64::MAX);
        Self {
            tracker,
            segment: SegmentWriter::new(root, &first.run),
            carry: Carry::default(),
            summaries: Summaries::new(first.start_ts_ns),
            marker: Segment { format_version: FORMAT_VERSION, ..first },
            gatherer: None,
            piece: None,
            rows: 0,
            lost_events: 0,
            losses: Losses::default(),
            devices: BTreeSet::new(),
            named_cgroups: 0,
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
    pub fn push(&mut self, slot: &RingSlot, ts_ns: i64) {
        let offset_ns = ts_ns.wrapping_sub(slot.ts_ns as i64);
        if self.push_fast(std::slice::from_ref(slot), offset_ns) == 0 {
            self.push_slow(slot, ts_ns);
        }
    }

    /// Adds the leading records that can take the fast path, and returns how many they were.
    /// `offset_ns` leads from their clock to the run's.
    #[inline]
    pub fn push_fast(&mut self, slots: &[RingSlot], offset_ns: i64) -> usize {
        let taken = self.tracker.push_fast(slots, offset_ns);
        self.flush_if_due();
        taken
    }

    /// For the record at which [`Self::push_fast`] stopped.
    #[inline]
    pub fn push_slow(&mut self, slot: &RingSlot, ts_ns: i64) {
        self.tracker.push(slot, ts_ns);
        self.flush_if_due();
    }

    #[inline]
    fn flush_if_due(&mut self) {
        if self.unwritten_rows() >= FLUSH_ROWS {
            self.flush_rows();
        }
    }

    #[inline]
    fn unwritten_rows(&self) -> usize {
        self.tracker.rows.len() + self.tracker.activities.rows.count
    }

    /// Where the next segment goes. The open one must have failed, or have no files yet.
    pub fn move_to(&mut self, root: &Path) {
        self.segment.move_to(root);
    }

    /// Says what lies directly beneath a device. With nothing, it is no volume.
    pub fn set_lower_devices(&mut self, device: u32, lower: Vec<Lower>) {
        self.tracker.submitters.clear();
        match lower.is_empty() {
            true => self.tracker.silent_volumes.remove(device),
            false => self.tracker.silent_volumes.add(device, lower),
        }
    }

    /// The disks whose bios need a `VECTORS` record, if those have changed since the last call.
    pub fn take_disks_needing_vectors(&mut self) -> Option<BTreeSet<u32>> {
        self.tracker.silent_volumes.take_changed()
    }

    /// For when the recorder steps down or up. The open segment must have only just begun.
    pub fn change_coverage(&mut self, marker: Segment) {
        self.tracker.change_coverage(&marker);
        self.marker = marker;
    }

    /// Whether any is known by its address, and so needs the records of bios to end.
    pub fn has_open_bios(&self) -> bool {
        self.tracker.slots.live().any(|(_, slot)| slot.bio_address != 0)
    }

    pub fn set_alarms(&mut self, limits: AlarmLimits) {
        self.tracker.alarms.limits = limits;
    }

    /// The first alarm of each kind since the last call. Events are known up to `now_ns`.
    pub fn take_alarms(&mut self, now_ns: i64) -> Vec<Alarm> {
        self.tracker.take_alarms(now_ns, self.marker.start_ts_ns)
    }

    /// Has each segment leave a piece. Call it before the first record.
    pub fn gather_pieces(&mut self) {
        self.gatherer = Some(Gatherer::new(self.marker.start_ts_ns));
    }

    /// Ends a window of the open segment's piece. Events are known up to `now_ns`.
    pub fn end_window(&mut self, now_ns: i64) {
        self.tracker.advance(now_ns);
        let cells = self.tracker.totals.take();
        self.summaries.count(&cells, self.tracker.is_lite);
        // An import's sums go with a piece that nobody takes.
        self.gatherer
            .as_mut()
            .unwrap_or(&mut Gatherer::default())
            .end_window(&mut self.tracker, &cells);
    }

    /// That of the segment that was sealed last, whether or not it could be written.
    pub fn take_piece(&mut self) -> Option<Piece> {
        self.piece.take()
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
        self.segment.fail(error);
    }

    pub fn has_failed(&self) -> bool {
        self.segment.has_failed()
    }

    /// Adds the calls that were counted since the last time, up to `end_ns`.
    pub fn count_calls(&mut self, cells: impl IntoIterator<Item = (CellKey, u64)>, end_ns: i64) {
        self.tracker.count_calls(cells, end_ns);
    }

    /// Adds a call that has not returned by its record's time, to be sealed with the open segment.
    pub fn add_open_call(&mut self, record: &SlowCall, ts_ns: i64) {
        self.tracker.note_open_call(record, ts_ns);
    }

    /// Adds the sleeps that were summed since the last time, up to `end_ns`.
    pub fn count_sleeps(&mut self, cells: Vec<Totals>, end_ns: i64) {
        self.tracker.count_sleeps(cells, end_ns);
    }

    /// Adds a sleep that began at `ts_ns` and has not ended by `end_ns`, after the open calls.
    pub fn add_open_sleep(&mut self, record: &Sleep, ts_ns: i64, end_ns: i64) {
        self.tracker.note_open_sleep(record, ts_ns, end_ns);
    }

    /// Those of the open segment.
    pub fn readings(&mut self) -> &mut Readings {
        &mut self.tracker.readings
    }

    pub fn namer_and_readings(&mut self) -> (&N, &mut Readings) {
        (&self.tracker.namer, &mut self.tracker.readings)
    }

    /// What has been in a row since the last call.
    pub fn take_use(&mut self) -> Used {
        self.tracker.submitters.clear();
        self.tracker.contexts.take_used()
    }

    /// Those that have dirtied a file or got a new context since the last call.
    pub fn take_seen_processes(&mut self) -> SeenProcesses {
        take(&mut self.tracker.contexts.seen)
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

    /// Begins a request whose one bio stands for all that it carries.
    pub(crate) fn begin_whole_request(
        &mut self,
        ts_ns: i64,
        cpu: u16,
        request: &Request,
        key: &ContextKey,
    ) {
        self.tracker.move_on(ts_ns, cpu);
        self.tracker.begin_request_only(request, key);
    }

    /// Gives up the bio at this address, whose end will not be seen.
    pub(crate) fn abandon_bio(&mut self, address: u64) {
        self.tracker.abandon_bio(address);
    }

    /// Gives up the request at this address, whose end will not be seen.
    pub(crate) fn abandon_request(&mut self, address: u64) {
        self.tracker.abandon_request(address);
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
        self.marker.lost_events += events;
        self.lost_events += events;
        // A summary does not depend on the segments having been written.
        if source != loss_source::WRITE_FAILURE {
            self.summaries.lost_events += events;
        }
        if source == loss_source::PROBE_SKIPPED && kind.starts_with("block_") {
            self.tracker.skips.add(during.1, events);
        }
        self.losses.add(source, kind, during, events);
    }

    /// Has the open segment describe a device, whether or not it sees I/O.
    pub fn mention_device(&mut self, number: u32) {
        self.devices.insert(number);
    }

    /// Whether `more_rows` could take the open segment past `max_bytes` of allocated space, or it
    /// has all the memory that it may use.
    pub fn is_full(&mut self, max_bytes: u64, more_rows: u64) -> bool {
        let could_pass = |Self { tracker, segment, named_cgroups, .. }: &Self| {
            let others = [tracker.sleeps.stacks.len(), *named_cgroups];
            let texts = tracker.readings.rows().into_iter().chain(others);
            let unwritten = Unwritten {
                texts: texts.clone().sum::<usize>() as u64,
                text_tables: texts.filter(|&rows| rows > 0).count() as u64,
                events: tracker.rows.len() as u64 + more_rows,
                activities: tracker.activities.rows.count as u64,
                contexts: tracker.contexts.len() as u64,
            };
            segment.could_pass(max_bytes, unwritten)
        };
        // The last of the room would take many waits for the compressor to fill.
        if could_pass(self) && self.segment.bytes_of_events() >= max_bytes / 8 * 7 {
            return true;
        }
        // Rows mostly take far less than the estimate.
        if could_pass(self) {
            self.segment.settle();
        }
        if could_pass(self) && self.unwritten_rows() > 2 * more_rows as usize {
            self.flush_rows();
            self.segment.settle();
        }
        could_pass(self)
            || self.segment.has_most_groups()
            || self.gatherer.as_ref().is_some_and(Gatherer::is_full)
            || self.tracker.sleeps.stacks.len() >= MAX_CONTEXTS
            || self.tracker.readings.pressure.len() >= MAX_CONTEXTS
            || self.tracker.contexts.len() >= MAX_CONTEXTS + self.segment.opening().len()
    }

    #[inline(never)]
    fn flush_rows(&mut self) {
        self.tracker.check_activities(self.marker.start_ts_ns);
        let rows = take(&mut self.tracker.activities.rows);
        self.rows += rows.count as i64;
        rows.write_to(&mut self.segment);
        if let Some(gatherer) = &mut self.gatherer {
            gatherer.add(rows, &self.tracker.contexts, self.tracker.now_ns);
        }
        self.flush_events();
        while self.carry.is_over_limit() {
            self.tracker.evict_oldest();
            self.flush_events();
        }
    }

    fn flush_events(&mut self) {
        self.carry.update(&self.tracker);
        self.rows += self.tracker.rows.len() as i64;
        self.segment.write_events(&mut self.tracker.rows);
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
        for (kind, evicted) in evicted.map(|(kind, count)| (kind, take(count))) {
            if evicted > 0 {
                self.count_loss(loss_source::MAP_FAILURE, kind, during, evicted);
            }
        }
        self.end_window(end_ns);
        self.summaries.add(&mut self.tracker);

        let sealed = self.write_segment(end_ns);
        let rows = take(&mut self.rows);
        if sealed.is_ok() {
            self.losses.clear();
            self.marker.lost_events = 0;
        } else {
            // The next segment tells of them, and so does its piece.
            if let Some(piece) = &mut self.piece {
                (piece.losses, piece.marker.lost_events) = (Vec::new(), 0);
            }
            self.count_loss(loss_source::WRITE_FAILURE, "row", during, rows);
        }
        self.begin_segment(end_ns, oldest_activity_ns);
        sealed
    }

    fn write_segment(&mut self, end_ns: i64) -> Result<Sealed, WriteError> {
        let tracker = &mut self.tracker;
        let contexts = tracker.contexts.rows(&tracker.namer);
        let mut mentioned = take(&mut self.devices);
        mentioned.extend(tracker.sources.drain());
        let (pressure, states) =
            (take(&mut tracker.readings.pressure), tracker.readings.take_states(end_ns));
        let paths = cgroups_in(&contexts, &pressure, &states).into_iter();
        let cgroups = Vec::from_iter(paths.filter_map(|path| tracker.namer.workload(path)));
        self.named_cgroups = cgroups.len();
        let description = Description {
            cgroups,
            devices: describe_devices(mentioned, &contexts, &mut tracker.namer),
            contexts,
            stacks: take(&mut tracker.sleeps.stacks).into_rows(),
            pressure,
            states,
            log: take(&mut tracker.readings.log),
            losses: self.losses.rows().cloned().collect(),
            marker: Segment {
                end_ts_ns: end_ns,
                block_rows: tracker.rows.end() - self.marker.first_row,
                ..self.marker.clone()
            },
        };
        self.piece = self.gatherer.as_mut().map(|gatherer| gatherer.finish(tracker, &description));
        self.segment.seal(description)
    }

    /// Some kernels withhold events and count nothing. Then the only sign is an address in new use.
    fn count_missed_ends(&mut self) {
        if let Some((missed, during)) = self.tracker.missed_ends.take()
            && let unexplained @ 1.. = self.tracker.skips.explain(missed, during.0)
        {
            self.mark_skip(during.1);
            self.count_loss(loss_source::UNEXPLAINED, "completion", during, unexplained);
        }
    }

    fn begin_segment(&mut self, start_ns: i64, oldest_activity_ns: Option<i64>) {
        self.marker.sequence += 1;
        self.marker.start_ts_ns = start_ns;
        self.marker.first_row = self.tracker.rows.end();
        self.marker.oldest_open_ts_ns =
            self.carry.begin_segment(start_ns).into_iter().chain(oldest_activity_ns).min();
        self.tracker.begin_segment(self.carry.contexts_mut());
        let sources = self.carry.rows.iter().map(|open| open.event.source);
        self.devices.extend(sources.filter(|&source| source != 0));
        self.segment.set_opening(self.carry.rows.clone());
    }
}

/// The devices with these numbers, and those that the contexts refer to.
fn describe_devices(
    mut numbers: BTreeSet<u32>,
    contexts: &[Context],
    namer: &mut dyn Namer,
) -> Vec<Device> {
    let used =
        contexts.iter().flat_map(|context| context.partition.into_iter().chain([context.disk]));
    // File systems such as NFS have numbers of major zero.
    let is_block_device = |&number: &u32| major_minor(number).0 != 0;
    numbers.extend(used.map(|number| number as u32).filter(is_block_device));
    numbers.into_iter().map(|number| namer.device(number)).collect()
}
