//! What the records from above the block layer have in common.

use crate::contexts::{ContextKey, Namer};
use crate::tracker::Tracker;

/// When an interval began on the run's clock, where it ends at `end_ns`. The first two are its ends
/// on the probes' clock.
#[inline]
pub fn start_ns(probe_start_ns: u64, probe_end_ns: u64, end_ns: i64) -> i64 {
    end_ns - probe_end_ns.saturating_sub(probe_start_ns) as i64
}

impl<N: Namer> Tracker<N> {
    pub fn activity_context(&mut self, key: ContextKey) -> i64 {
        let key = ContextKey { disk: self.namer.backing_device(key.disk), ..key };
        self.contexts.number(&key, &self.namer).into()
    }

    /// Completes a segment's rows. Returns when the oldest of what is still open began.
    pub fn end_activities(&mut self) -> Option<i64> {
        self.end_stalls();
        self.end_sleeps();
        let oldest = [
            self.note_open_passes(),
            self.carry_open_calls(),
            self.note_open_waits(),
            self.activities.oldest_sleep_ns.take(),
        ];
        oldest.into_iter().flatten().min()
    }
}
