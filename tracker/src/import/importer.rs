//! Cuts an import into segments, and accounts for what its capture lacks.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use iorec_schema::layout::SegmentName;
use iorec_schema::rows::{Loss, Segment, loss_source};
use iorec_segment::{WriteError, write_standalone};

use super::io::{BioHandle, RequestHandle};
use super::names::Names;
use crate::run_writer::RunWriter;

/// A summary covers about this long, so no segment covers much more.
const PERIOD_NS: i64 = 60_000_000_000;
const MAX_BYTES: u64 = 64 << 20;
/// How often the writer is asked whether it is full.
const CHECK_EVENTS: u64 = 1 << 10;
/// What the loss table says that a capture has lost.
const LOST: &str = "event";

/// A finished import.
#[derive(Clone, Copy, Debug)]
pub struct Imported {
    pub segments: u64,
    /// What the loss table counts.
    pub lost_events: i64,
}

/// Writes one capture as one run. It has a method for each event of the block layer.
pub struct Importer {
    pub(super) writer: RunWriter<Names>,
    root: PathBuf,
    /// Handles given out so far. The tracker takes them for addresses.
    handles: u64,
    sealed: u64,
    max_events: u64,
    /// Those in the open segment, and when that should end.
    events: u64,
    due_ns: i64,
}

impl Importer {
    /// `run` describes the capture and gives its start time. A segment gets at most
    /// `segment_events` of its events.
    pub fn new(root: &Path, run: Segment, names: Names, segment_events: u64) -> Self {
        Self {
            due_ns: run.start_ts_ns + PERIOD_NS,
            writer: RunWriter::new(root, run, names),
            root: root.to_owned(),
            handles: 0,
            sealed: 0,
            max_events: segment_events.max(1),
            events: 0,
        }
    }

    #[inline]
    pub fn new_bio(&mut self) -> BioHandle {
        BioHandle(self.new_handle())
    }

    #[inline]
    pub fn new_request(&mut self) -> RequestHandle {
        RequestHandle(self.new_handle())
    }

    #[inline]
    fn new_handle(&mut self) -> NonZeroU64 {
        let handle = NonZeroU64::MIN.saturating_add(self.handles);
        self.handles += 1;
        handle
    }

    /// Seals the open segment if it is due. Call it before each of the capture's events.
    #[inline]
    pub fn make_room(&mut self, now_ns: i64) -> Result<(), WriteError> {
        let is_due = self.events >= self.max_events
            || now_ns >= self.due_ns
            || (self.events % CHECK_EVENTS == CHECK_EVENTS - 1 && self.is_full());
        if is_due {
            self.seal(now_ns, false)?;
        }
        self.events += 1;
        Ok(())
    }

    fn is_full(&mut self) -> bool {
        self.writer.has_failed() || self.writer.is_full(MAX_BYTES, 0)
    }

    /// Gives up a bio whose end will not be seen, and counts no loss.
    pub fn abandon_bio(&mut self, bio: BioHandle) {
        self.writer.abandon_bio(bio.0.get());
    }

    /// Gives up a request whose end will not be seen, and counts no loss.
    pub fn abandon_request(&mut self, request: RequestHandle) {
        self.writer.abandon_request(request.0.get());
    }

    /// Marks the point from which any number of events are missing, until `until_ns`.
    pub fn mark_gap(&mut self, from_ns: i64, until_ns: i64) {
        self.writer.mark_gap(from_ns, until_ns);
    }

    /// Marks that single events are missing, no later than `until_ns`.
    pub fn mark_skip(&mut self, until_ns: i64) {
        self.writer.mark_skip(until_ns);
    }

    /// Counts events that the capture lacks between two times.
    pub fn count_loss(&mut self, during: (i64, i64), events: i64) {
        self.writer.count_loss(loss_source::CAPTURE_GAP, LOST, during, events);
    }

    /// Notes that a whole CPU's events are missing, however many those were.
    pub fn note_missing_cpu(&mut self, during: (i64, i64)) {
        self.writer.count_loss(loss_source::CAPTURE_GAP, Loss::OF_WHOLE_CPU, during, 0);
    }

    /// Seals the last segment.
    pub fn finish(mut self, end_ns: i64) -> Result<Imported, WriteError> {
        self.seal(end_ns, true)?;
        Ok(Imported { segments: self.sealed, lost_events: self.writer.lost_events })
    }

    fn seal(&mut self, end_ns: i64, is_last: bool) -> Result<(), WriteError> {
        let recorded = self.writer.namer().devices.iter().filter(|(_, device)| device.recorded);
        for number in recorded.map(|(&number, _)| number).collect::<Vec<_>>() {
            self.writer.mention_device(number);
        }
        self.writer.marker().is_last = is_last;
        let sealed = self.writer.seal(end_ns)?;
        (self.sealed, self.events) = (self.sealed + 1, 0);
        if is_last || end_ns >= self.due_ns {
            let start_ns = self.writer.summary_start_ns();
            let name = SegmentName::new(start_ns, end_ns, &sealed.name.run, sealed.name.sequence);
            let rows = self.writer.take_summary();
            if !rows.is_empty() {
                write_standalone(&self.root, &name, &rows)?;
            }
            self.due_ns = end_ns + PERIOD_NS;
        }
        Ok(())
    }
}
