//! A part of a heat map.

use crate::explore::kept::ios::BUCKETS;
use crate::explore::scope::period_of;
use crate::time::Period;

/// With neither, it is all of the scope.
#[derive(Clone, Copy, Default)]
pub struct Patch {
    pub(super) period: Option<Period>,
    /// The first and the last.
    pub(super) buckets: Option<(usize, usize)>,
}

impl Patch {
    pub fn new(period_us: Option<(i64, i64)>, buckets: Option<(usize, usize)>) -> Self {
        let period = period_us.map(|(since_us, until_us)| period_of(since_us, until_us));
        let buckets = buckets.map(|(low, high)| (low.min(BUCKETS - 1), high.min(BUCKETS - 1)));
        Self { period, buckets }
    }
}
