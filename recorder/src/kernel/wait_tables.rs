//! Reads the probes' tables of sleeps: their sums, and whether any is under way.

use std::mem::offset_of;

use iorec_abi::sleepers::{SLEEPERS, Sleeper, TOTALS_PER_RING, Totals, phase};
use iorec_abi::tables::{PerRing, Tables};

use super::cells::Cells;
use super::mapped::MappedArray;
use super::shared_tables::SharedTables;

const WORDS: usize = size_of::<Totals>() / size_of::<u64>();

pub struct WaitTables {
    totals: Cells<{ WORDS - 1 }>,
    sleepers: MappedArray<Sleeper>,
}

impl WaitTables {
    pub(super) fn new(shared: &SharedTables) -> Self {
        let totals = shared.of_each_ring(offset_of!(PerRing, totals), WORDS * TOTALS_PER_RING);
        Self {
            totals: Cells::new(totals),
            sleepers: shared.part(offset_of!(Tables, sleepers), SLEEPERS as usize),
        }
    }

    pub fn take_totals(&mut self) -> Vec<Totals> {
        let totals =
            |(key, [short_count, short_ns, long_count, long_ns, runqueue_ns]): (_, [_; _])| {
                Totals { key, short_count, short_ns, long_count, long_ns, runqueue_ns }
            };
        self.totals.take().into_iter().map(totals).collect()
    }

    /// No probe may be timing a sleep.
    pub fn forget_sleepers(&self) {
        // SAFETY: the entries are mapped and made of integers.
        unsafe { self.sleepers.pointer(0).write_bytes(0, self.sleepers.length()) };
    }

    /// Whether a thread may have been asleep since before then. Asking the kernel takes it through
    /// every task.
    pub fn has_sleeper_since(&self, since_ns: u64) -> bool {
        (0..self.sleepers.length()).any(|position| {
            let entry = self.sleepers.pointer(position);
            // SAFETY: the entry is mapped and made of integers.
            unsafe {
                (&raw const (*entry).phase).read_volatile() == phase::ASLEEP
                    && (&raw const (*entry).since_ns).read_volatile() <= since_ns
            }
        })
    }
}
