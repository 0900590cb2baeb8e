//! The runs of the block layer's probes that the kernel skipped, and that no missed end has been
//! put down to yet. An end can be found missing long after, when its address is next used.

use std::collections::VecDeque;

/// Older ones are dropped.
const MAX_KEPT: usize = 1 << 10;

struct Skip {
    /// It was no later than this.
    until_ns: i64,
    runs: i64,
}

#[derive(Default)]
pub struct Skips(VecDeque<Skip>);

impl Skips {
    pub fn add(&mut self, until_ns: i64, runs: i64) {
        self.0.push_back(Skip { until_ns, runs });
        self.0.drain(..self.0.len().saturating_sub(MAX_KEPT));
    }

    pub fn since(&self, since_ns: i64) -> i64 {
        self.0.iter().filter(|skip| skip.until_ns >= since_ns).map(|skip| skip.runs).sum()
    }

    /// Puts up to `missed` ends, of I/Os that began no sooner than that, down to skips. Returns the rest.
    pub fn explain(&mut self, mut missed: i64, since_ns: i64) -> i64 {
        for skip in self.0.iter_mut().rev().filter(|skip| skip.until_ns >= since_ns) {
            let runs = skip.runs.min(missed);
            (skip.runs, missed) = (skip.runs - runs, missed - runs);
        }
        self.0.retain(|skip| skip.runs > 0);
        missed
    }
}
