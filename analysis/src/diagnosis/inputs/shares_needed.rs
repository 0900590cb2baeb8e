//! Whose shares must be worked out. That is most of the work, and mostly cannot change a finding.

use crate::contention::{IoWaits, Stage};
use crate::diagnosis::thresholds::{
    BURST_WRITER_FACTOR, IN_DRIVER_FACTOR, IN_QUEUE_SHARE, LEAST_DELAY_NS, LEAST_SHARED_FACTOR,
    LEAST_UNCONTENDED_IOS, SHARED_QUEUE_FACTOR, UNCONTENDED_ONE_IN,
};

/// What is known of a victim's waits in a window before their shares are.
#[derive(Clone, Copy)]
pub struct Foreseen {
    /// Others have at least this much of them.
    pub others_ns: f64,
    /// The victim's best uncontended latency so far.
    pub best_ns: Option<f64>,
    /// Some of the disk's requests are discards, or an array's own.
    pub has_upkeep: bool,
}

/// False if it cannot matter whose the shares are.
pub fn shares_matter(
    waits: &IoWaits,
    Foreseen { others_ns, best_ns, has_upkeep }: Foreseen,
) -> bool {
    let shared_ns = most_shared_ns(waits);
    let in_queue_ns = with_rounding(waits.by_stage_ns[Stage::Queue as usize] as f64);
    let takes_least = has_upkeep
        || waits.is_spread
        || slows(waits, in_queue_ns / IN_QUEUE_SHARE, LEAST_SHARED_FACTOR);
    let factor =
        if takes_least { LEAST_SHARED_FACTOR } else { IN_DRIVER_FACTOR.min(SHARED_QUEUE_FACTOR) };
    let may_be_uncontended = is_uncontended(waits, others_ns) && !is_uncontended(waits, shared_ns);
    slows(waits, shared_ns + waits.idle_wait_ns, factor)
        || burst_slows(waits, shared_ns)
        || (may_be_uncontended && best_ns.is_none_or(|best_ns| mean_ns(waits) < best_ns))
}

fn with_rounding(ns: f64) -> f64 {
    ns * 1.001 + 1.0
}

pub fn most_shared_ns(waits: &IoWaits) -> f64 {
    with_rounding(waits.shareable_ns)
}

pub fn slows(waits: &IoWaits, ns: f64, factor: f64) -> bool {
    ns >= waits.latency_ns as f64 * (1.0 - 1.0 / factor) && ns >= LEAST_DELAY_NS * waits.ios as f64
}

/// A fast disk stalls only some I/Os behind a burst, so their delay is not spread over the others.
pub fn burst_slows(waits: &IoWaits, ns: f64) -> bool {
    let ns = ns.min(waits.long_in_burst_ns);
    ns > 0.0 && ns >= waits.latency_ns as f64 * (1.0 - 1.0 / BURST_WRITER_FACTOR)
}

pub fn mean_ns(waits: &IoWaits) -> f64 {
    waits.latency_ns as f64 / waits.ios as f64
}

/// Whether they show the victim's latency with nobody else in its way.
pub fn is_uncontended(waits: &IoWaits, others_ns: f64) -> bool {
    waits.ios >= LEAST_UNCONTENDED_IOS
        && waits.blocked_ns > 0
        && (others_ns + waits.to_slow_disk.total_ns) * UNCONTENDED_ONE_IN < waits.latency_ns as f64
}
