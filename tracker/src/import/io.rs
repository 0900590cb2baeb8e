//! What an importer says about an event.

use std::num::NonZeroU64;

use super::operation::Operation;
use crate::contexts::ContextKey;

/// Stands for one bio, from its first event to its last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BioHandle(pub(super) NonZeroU64);

/// Stands for one request, from its first event to its last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestHandle(pub(super) NonZeroU64);

/// When and where an event happened.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// On the recording's clock.
    pub ts_ns: i64,
    pub cpu: u16,
}

/// Where a bio or a request lies at the time of an event, and what it does.
#[derive(Clone, Copy, Debug)]
pub struct Io {
    pub disk: u32,
    /// The partition, or the disk again.
    pub partition: u32,
    /// Counted from the start of the disk.
    pub sector: u64,
    pub bytes: u32,
    pub operation: Operation,
    /// Those of [`iorec_schema::operation::flag`].
    pub flags: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct Bio {
    pub handle: BioHandle,
    pub io: Io,
}

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub handle: RequestHandle,
    /// `None` for a cache flush, a passthrough command or a clone. A bio that has had no events
    /// stands for an I/O whose start was not seen.
    pub first_bio: Option<BioHandle>,
    pub io: Io,
}

/// One of a request's bios after the first.
#[derive(Clone, Copy, Debug)]
pub struct MergedBio {
    pub handle: BioHandle,
    pub sector: u64,
    pub bytes: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Thread {
    /// [`Self::UNKNOWN_TID`] if the capture does not say.
    pub tid: u32,
    /// Its process. Zero if it is unknown.
    pub pid: u32,
    /// Padded with NULs, and all of them if it is unknown.
    pub comm: [u8; 16],
}

impl Thread {
    /// No thread has it.
    pub const UNKNOWN_TID: u32 = ContextKey::UNKNOWN_TID;
}

/// Who queued a bio.
#[derive(Clone, Copy, Debug)]
pub struct Submitter {
    pub thread: Thread,
    /// Zero if it is unknown.
    pub cgroup: u32,
    pub origin: Origin,
}

/// On whose behalf a thread queued a bio.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Process,
    /// A process's thread, from inside the driver of a volume.
    StackingDriver,
    KernelThread,
}

/// What a request's completion means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    /// The request has ended.
    Whole,
    /// The bytes at its front have completed, and it has more.
    Partial,
    /// Its data is written, and it goes on through its flush sequence.
    Data,
    /// It has ended while the driver did not hold it.
    Unsent,
}
