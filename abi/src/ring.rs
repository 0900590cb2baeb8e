//! What the two ends of a ring tell each other.

use crate::{failure, kind};

/// The positions and loss counters of one CPU's ring.
#[repr(C, align(64))]
pub struct RingState {
    /// Slots reserved so far, in the bits below [`crate::contention::CONTENDER`]. Only probes write it.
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

/// The block layer's records have their times rounded down to a multiple of this. A probe's own run takes
/// longer, so the bits below are noise, and they would be a fifth of a recording.
pub const BLOCK_TIME_STEP_NS: u64 = 64;

/// Slots kept free, so that probes racing between the room check and the reservation all fit.
pub const RING_MARGIN: u64 = 64;
/// A ring wakes the recorder this many times in each lap.
pub const WAKE_DIVISOR: u64 = 4;
