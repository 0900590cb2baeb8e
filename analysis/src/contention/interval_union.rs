//! Counts the time in overlapping intervals once.

/// The union of intervals that are added in order of their start.
#[derive(Clone, Copy)]
pub struct IntervalUnion {
    end_ns: i64,
}

impl Default for IntervalUnion {
    fn default() -> Self {
        Self { end_ns: i64::MIN }
    }
}

impl IntervalUnion {
    /// `None` while it is empty.
    pub fn end_ns(&self) -> Option<i64> {
        (self.end_ns > i64::MIN).then_some(self.end_ns)
    }

    /// Gives the length of the part that no earlier interval covers.
    pub fn add(&mut self, start_ns: i64, end_ns: i64) -> i64 {
        let new_ns = (end_ns - start_ns.max(self.end_ns)).max(0);
        self.end_ns = self.end_ns.max(end_ns);
        new_ns
    }
}
