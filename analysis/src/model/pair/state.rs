//! What is known so far about an open bio or request.

use iorec_schema::event::Extent;

use super::rows::Steps;

/// Another bio or request. The stable id tells it from a later holder of the recycled one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference {
    pub slot: u32,
    pub id: i64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Bio {
    pub is_open: bool,
    pub id: i64,
    pub first_ns: i64,
    pub queue_ns: Option<i64>,
    pub q2q_ns: Option<i64>,
    /// As queued, and as it is now, after splits.
    pub queued: Extent,
    pub extent: Extent,
    pub is_empty_flush: bool,
    /// Remapped, and not yet queued.
    pub is_announced: bool,
    /// Only its request was seen, so its extent is the request's.
    pub is_inferred: bool,
    pub is_piece: bool,
    /// What a piece was split from, or what a clone serves.
    pub parent: Option<Reference>,
    pub source: u32,
    /// The next bio of the same request, or zero.
    pub next: u32,
    pub steps: Steps,
    /// Whether its own part is over, with only pieces left.
    pub has_ended: bool,
    pub open_pieces: u32,
    pub splits: u32,
    pub has_lost_events: bool,
    pub error: Option<i64>,
}

/// What the pieces and clones of a bio, or the clone of a request, have reported so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reports {
    pub last_piece: Option<Steps>,
    pub below: TimeBelow,
    pub in_clones: TimeBelow,
    pub has_flush_clone: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    pub is_open: bool,
    pub id: i64,
    pub first_ns: i64,
    pub extent: Extent,
    /// As dispatched before any of it completed. A partial completion shrinks the rest.
    pub dispatched: Option<Extent>,
    pub is_empty_flush: bool,
    pub parent: Option<Reference>,
    pub source: u32,
    pub first_bio: u32,
    pub insert_ns: Option<i64>,
    pub dispatch_ns: Option<i64>,
    /// When the driver finished with it, if a flush came after that.
    pub data_complete_ns: Option<i64>,
    /// Taken back since its last dispatch.
    pub is_requeued: bool,
    pub completed_bytes: u32,
    pub flush_ns: Option<i64>,
    /// It waited for a flush that was not seen whole.
    pub has_unseen_flush: bool,
    pub depth: Option<i64>,
    pub requeues: u32,
    pub longest_try_ns: i64,
    pub error: Option<i64>,
}

/// The time that clones spent below their drivers, along the chain that finished last.
/// Clones that ran one after another add up; of those that overlapped, the last one counts.
#[derive(Clone, Copy, Debug, Default)]
pub struct TimeBelow {
    pub has_reports: bool,
    pub total_ns: Option<i64>,
    end_ns: i64,
    /// The part of the chain before its last link, and when that part ended.
    before_ns: i64,
    before_end_ns: i64,
}

impl TimeBelow {
    pub fn add(&mut self, start_ns: i64, end_ns: i64, device_ns: Option<i64>) {
        if self.has_reports && start_ns >= self.end_ns {
            (self.before_ns, self.before_end_ns) = (self.total_ns.unwrap_or(0), self.end_ns);
        } else if start_ns < self.before_end_ns {
            self.before_ns = 0;
        }
        self.total_ns = device_ns.map(|ns| self.before_ns + ns);
        (self.has_reports, self.end_ns) = (true, end_ns);
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Slot {
    pub bio: Bio,
    pub request: Request,
    pub reports: Reports,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum PlainStage {
    #[default]
    Absent,
    /// Its slot has been used since it was last found closed.
    InSlot,
    Queued,
    /// It has a request.
    Placed,
    Inserted,
    Dispatched,
}

/// The usual I/O, while it needs no slot.
#[derive(Clone, Copy, Default)]
pub struct Plain {
    pub stage: PlainStage,
    /// Otherwise it was first seen as a request.
    pub was_queued: bool,
    pub id: i64,
    pub first_ns: i64,
    pub last_ns: i64,
    pub q2q_ns: Option<i64>,
    pub get_request_ns: Option<i64>,
    pub insert_ns: Option<i64>,
    pub depth: Option<i64>,
    pub extent: Extent,
    /// Those that the sink keeps for it and for its request.
    pub places: [Option<u32>; 2],
}
