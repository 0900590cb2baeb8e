//! What the two ends of a ring tell each other.

use crate::{failure, kind};

/// The positions and loss counters of one CPU's ring.
#[repr(C, align(64))]
pub struct RingState {
    /// Slots reserved so far, in the bits below [`RING_CONTENDER`]. Only probes write it.
    pub head: u64,
    /// Slots consumed so far. Only the recorder writes it.
    pub tail: u64,
    /// When the first record was dropped since the recorder last zeroed this.
    pub loss_start_ns: u64,
    pub loss_end_ns: u64,
    /// Records dropped, by kind.
    pub lost: [u64; kind::COUNT],
    pub failures: [u64; failure::NAMES.len()],
}

/// Slots kept free, so that probes racing between the room check and the reservation all fit.
pub const RING_MARGIN: u64 = 64;
/// A ring wakes the recorder this many times in each lap.
pub const WAKE_DIVISOR: u64 = 4;
/// What each of the older probes adds to a ring's head while it tries to reserve a slot.
pub const RING_CONTENDER: u64 = 1 << 56;
/// Those turn to another ring if they interrupt a reservation: a task, a softirq and an interrupt.
pub const LEAST_CONTENDED_RINGS: u32 = 3;
