//! Numbers a disk's time in steps of the shortest window, so that the same thresholds hold.
//!
//! Each window of the thinned past becomes a few steps that are all alike. A long one gets fewer
//! than it lasted: no threshold asks for more, and a day then costs little.

use std::ops::Range;

use crate::contention::thresholds::SHORTEST_WINDOW_NS;
use crate::time::Period;

const MOST_STEPS: i64 = 40;

/// The windows in order, each with its steps.
#[derive(Default)]
pub struct Axis(Vec<(Period, Range<i64>)>);

fn steps_in(length_ns: i64) -> i64 {
    (length_ns.saturating_add(SHORTEST_WINDOW_NS / 2) / SHORTEST_WINDOW_NS).min(MOST_STEPS)
}

impl Axis {
    /// Gives the next window its steps.
    pub fn add(&mut self, window: Period) -> Range<i64> {
        let first = self.0.last().map_or(0, |(last, steps)| {
            steps.end + steps_in(window.start_ns.saturating_sub(last.end_ns).max(0))
        });
        let steps = first..first + steps_in(window.length_ns()).max(1);
        self.0.push((window, steps.clone()));
        steps
    }

    pub fn step_at(&self, ns: i64) -> i64 {
        let begun = self.0.partition_point(|(window, _)| window.start_ns <= ns);
        let Some((window, steps)) = self.0[..begun].last() else { return -1 };
        let part = (ns - window.start_ns) as f64 / window.length_ns().max(1) as f64;
        (steps.start + (part * (steps.end - steps.start) as f64) as i64).min(steps.end)
    }
}
