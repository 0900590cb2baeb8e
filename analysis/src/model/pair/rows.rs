//! What pairing produces. Times are on the run's steady clock.

use iorec_schema::event::{Action, Event, Extent};

use crate::model::stage::Stage;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Complete,
    /// No completion by the end of the recording.
    InFlight,
    /// In flight at the end, and also when it was first seen.
    InFlightThroughout,
    /// Its first events were not seen. The later ones can be trusted.
    StartMissing,
    /// It was open during a loss or lacks a step, so none of its intervals can be trusted.
    EventsMissing,
}

impl Outcome {
    pub fn state(self) -> &'static str {
        match self {
            Self::Complete => "complete",
            Self::InFlight | Self::InFlightThroughout => "in_flight",
            Self::StartMissing | Self::EventsMissing => "partial",
        }
    }

    pub fn missing(self) -> Option<&'static str> {
        match self {
            Self::Complete | Self::InFlight => None,
            Self::StartMissing | Self::InFlightThroughout => Some("start"),
            Self::EventsMissing => Some("events"),
        }
    }
}

/// When a bio reached each step after its Q.
#[derive(Clone, Copy, Debug, Default)]
pub struct Steps {
    pub get_request_ns: Option<i64>,
    pub merge_ns: Option<i64>,
    pub insert_ns: Option<i64>,
    pub dispatch_ns: Option<i64>,
    pub complete_ns: Option<i64>,
    pub flush_ns: Option<i64>,
    pub device_ns: Option<i64>,
    /// On a volume, the time for which its clones were below.
    pub in_clones_ns: i64,
    pub request_id: Option<i64>,
    pub requeues: u32,
    /// The longest that the driver held its request before it handed it back.
    pub longest_try_ns: i64,
}

/// `None` unless both were seen, in order.
pub fn between(start_ns: Option<i64>, end_ns: Option<i64>) -> Option<i64> {
    end_ns?.checked_sub(start_ns?).filter(|&ns| ns >= 0)
}

#[derive(Clone, Copy, Debug)]
pub struct IoRow {
    pub id: i64,
    pub parent_id: Option<i64>,
    pub ts_ns: i64,
    pub queue_ns: Option<i64>,
    pub q2q_ns: Option<i64>,
    /// Those of the piece that finished last, if the bio was split.
    pub steps: Steps,
    pub extent: Extent,
    pub is_empty_flush: bool,
    /// The device that it was remapped from, or zero.
    pub source: u32,
    pub splits: u32,
    pub outcome: Outcome,
    pub error: Option<i64>,
    /// Filled in after pairing, if a query asks for it.
    pub vfs_id: Option<i64>,
}

impl IoRow {
    #[inline(always)]
    pub fn time_in(&self, stage: Stage) -> Option<i64> {
        match stage {
            Stage::Q2c => between(self.queue_ns, self.steps.complete_ns),
            Stage::Q2d => between(self.queue_ns, self.steps.dispatch_ns),
            Stage::D2c => between(self.steps.dispatch_ns, self.steps.complete_ns),
            Stage::Device => self.steps.device_ns,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RequestRow {
    pub id: i64,
    pub parent_id: Option<i64>,
    pub ts_ns: i64,
    pub d2c_ns: Option<i64>,
    pub extent: Extent,
    pub source: u32,
    pub depth: Option<i64>,
    pub ios: u32,
    pub requeues: u32,
    /// It has been taken back since its last dispatch.
    pub is_requeued: bool,
    pub outcome: Outcome,
    pub error: Option<i64>,
}

#[derive(Clone, Copy, Debug)]
pub struct EventRow {
    pub id: i64,
    pub event: Event,
    /// Filled in from earlier rows where the event has none.
    pub extent: Extent,
    pub is_empty_flush: bool,
    pub io_id: Option<i64>,
    pub request_id: Option<i64>,
}

impl EventRow {
    /// For a remap, the device that it came from. Otherwise zero.
    pub fn remapped_from(&self) -> u32 {
        if self.event.action == Action::Queue { 0 } else { self.event.source }
    }
}

/// Takes the rows of one table and lets the others go.
pub trait Sink {
    /// Spares the pairing of describing each event for a sink that has no use for it.
    const WANTS_EVENTS: bool = false;

    fn io(&mut self, _row: IoRow) {}
    fn request(&mut self, _row: RequestRow) {}
    fn event(&mut self, _row: EventRow) {}

    /// A sink may keep a place for what looks like the usual I/O as it begins, and one for its request.
    /// If it turns out otherwise, it is reported like any other.
    fn io_begins(&mut self, _context: u32, _ts_ns: i64) -> Option<u32> {
        None
    }

    fn request_begins(&mut self, _context: u32, _ts_ns: i64) -> Option<u32> {
        None
    }

    #[inline(always)]
    fn usual(&mut self, io: IoRow, request: RequestRow, _places: [Option<u32>; 2]) {
        self.io(io);
        self.request(request);
    }
}

impl Sink for Vec<IoRow> {
    #[inline(always)]
    fn io(&mut self, row: IoRow) {
        self.push(row);
    }
}

impl Sink for Vec<RequestRow> {
    fn request(&mut self, row: RequestRow) {
        self.push(row);
    }
}

impl Sink for Vec<EventRow> {
    const WANTS_EVENTS: bool = true;

    fn event(&mut self, row: EventRow) {
        if row.event.action.letters().is_some() {
            self.push(row);
        }
    }
}
