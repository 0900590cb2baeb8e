//! A row that is kept whole, and stands for others like it.

use iorec_schema::activity::{Activity, Commit, FileCall, Pass, Throttle};
use iorec_schema::thinned::{Sample, SlowIo};
use iorec_schema::waits::{CpuWait, Wait};

/// A row of a table in which only some rows are kept.
pub trait Timed: Activity + Clone {
    /// So far, if it has not ended.
    fn length_ns(&self) -> i64;

    /// The time that it stands for before any thinning.
    fn time_ns(&self) -> i64 {
        self.length_ns()
    }

    /// What it counts as when rows are chosen, if its length is not known.
    fn assumed_ns(&self) -> Option<i64> {
        None
    }

    /// What else must agree for one row to stand for another.
    fn traits(&self) -> [i64; 2] {
        [0; 2]
    }

    /// The context of whoever it waited for.
    fn other(&self) -> Option<i64> {
        None
    }

    fn other_mut(&mut self) -> Option<&mut i64> {
        None
    }

    fn has_failed(&self) -> bool {
        false
    }

    fn end_ns(&self) -> i64 {
        self.ts_ns().saturating_add(self.length_ns())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Kept<R> {
    pub row: R,
    pub sample: Sample,
}

impl<R: Timed> Kept<R> {
    /// For itself alone.
    pub fn new(row: R) -> Self {
        let (total_ns, length_ns) = (row.time_ns(), row.length_ns());
        // One of the probes' own samples stands for the time before it.
        let lead_ns = (total_ns - length_ns).max(0);
        Self { sample: Sample { count: 1, total_ns, lead_ns, span_ns: lead_ns + length_ns }, row }
    }

    /// From the start of the first that it stands for to the end of the last.
    pub fn span(&self) -> (i64, i64) {
        let since_ns = self.row.ts_ns() - self.sample.lead_ns;
        (since_ns, since_ns + self.sample.span_ns)
    }

    pub(crate) fn stand_for(&mut self, other: Sample, (since_ns, until_ns): (i64, i64)) {
        let own = self.span();
        let (since_ns, until_ns) = (since_ns.min(own.0), until_ns.max(own.1));
        self.sample = Sample {
            count: self.sample.count + other.count,
            total_ns: self.sample.total_ns + other.total_ns,
            lead_ns: self.row.ts_ns() - since_ns,
            span_ns: until_ns - since_ns,
        };
    }
}

impl Timed for FileCall {
    fn length_ns(&self) -> i64 {
        self.dur_ns.or(self.open_ns).unwrap_or(0)
    }

    fn traits(&self) -> [i64; 2] {
        let was_for_io = self.io_wait_ns.unwrap_or(0) > self.other_wait_ns.unwrap_or(0);
        [self.flags << 1 | i64::from(was_for_io), self.result.unwrap_or(0).min(0)]
    }

    fn has_failed(&self) -> bool {
        use iorec_schema::errno::{EDQUOT, ENOSPC};
        matches!(self.result.map(i64::wrapping_neg), Some(ENOSPC | EDQUOT))
    }
}

impl Timed for Throttle {
    fn length_ns(&self) -> i64 {
        self.dur_ns.or(self.open_ns).or(self.planned_ns).unwrap_or(0)
    }

    /// Some kernels show only the release from io.max.
    fn assumed_ns(&self) -> Option<i64> {
        self.dur_ns.or(self.open_ns).or(self.planned_ns).is_none().then_some(1_000_000)
    }
}

impl Timed for Pass {
    fn length_ns(&self) -> i64 {
        self.dur_ns.or(self.open_ns).unwrap_or(0)
    }
}

impl Timed for Commit {
    fn length_ns(&self) -> i64 {
        self.dur_ns
    }
}

impl Timed for Wait {
    fn length_ns(&self) -> i64 {
        Wait::length_ns(self)
    }

    fn time_ns(&self) -> i64 {
        self.blocked_ns()
    }

    fn traits(&self) -> [i64; 2] {
        [self.flags, self.stack.unwrap_or(-1)]
    }

    fn other(&self) -> Option<i64> {
        self.waker
    }

    fn other_mut(&mut self) -> Option<&mut i64> {
        self.waker.as_mut()
    }
}

impl Timed for CpuWait {
    fn length_ns(&self) -> i64 {
        self.dur_ns
    }

    fn time_ns(&self) -> i64 {
        self.blocked_ns()
    }

    fn other(&self) -> Option<i64> {
        self.rival
    }

    fn other_mut(&mut self) -> Option<&mut i64> {
        self.rival.as_mut()
    }
}

impl Timed for SlowIo {
    fn length_ns(&self) -> i64 {
        SlowIo::length_ns(self)
    }

    fn traits(&self) -> [i64; 2] {
        [self.flags, self.error]
    }

    fn has_failed(&self) -> bool {
        self.error != 0
    }
}
