//! What one disk's driver holds, and how it gets through it.

use iorec_schema::thinned::{EVEN_GAP_SPREAD, IoTotal, SLOW_REQUEST_NS};

/// The mean gap follows about this many of the latest.
const GAPS_IN_MEAN: i64 = 16;

#[derive(Clone, Copy, Default)]
pub struct Driver {
    pub depth: u32,
    /// When it last finished a request, or was given one while empty.
    pub moved_ns: i64,
    last_slow_end_ns: i64,
    mean_gap_ns: i64,
}

impl Driver {
    #[inline(always)]
    pub fn take(&mut self, now_ns: i64) {
        if self.depth == 0 {
            self.moved_ns = now_ns;
        }
        self.depth += 1;
    }

    /// For a request that it has held since `since_ns`.
    #[inline(always)]
    pub fn finish(&mut self, since_ns: i64, now_ns: i64, sums: &mut IoTotal) {
        sums.depth = sums.depth.max(self.depth.into());
        self.depth = self.depth.saturating_sub(1);
        self.count(since_ns, now_ns, self.moved_ns == since_ns, sums);
    }

    /// The same as taking and finishing so many, one at a time, while it holds no other. None is slow.
    pub fn serve_alone(&mut self, count: i64, total_ns: i64, end_ns: i64, sums: &mut IoTotal) {
        (self.moved_ns, sums.depth) = (end_ns, sums.depth.max(1));
        for counted in [&mut sums.requests, &mut sums.alone] {
            *counted += count;
        }
        for time_ns in [&mut sums.driver_ns, &mut sums.busy_ns, &mut sums.alone_ns] {
            *time_ns += total_ns;
        }
    }

    /// For a volume's I/O, as if its own time had come last.
    pub fn finish_on_volume(&mut self, own_ns: i64, now_ns: i64, sums: &mut IoTotal) {
        let since_ns = now_ns - own_ns;
        self.moved_ns = self.moved_ns.max(since_ns);
        self.count(since_ns, now_ns, self.moved_ns == since_ns, sums);
    }

    #[inline(always)]
    fn count(&mut self, since_ns: i64, now_ns: i64, was_alone: bool, sums: &mut IoTotal) {
        let length_ns = now_ns - since_ns;
        sums.requests += 1;
        sums.driver_ns += length_ns;
        sums.busy_ns += now_ns - std::mem::replace(&mut self.moved_ns, now_ns);
        if was_alone {
            sums.alone += 1;
            sums.alone_ns += length_ns;
        }
        if length_ns >= SLOW_REQUEST_NS {
            self.count_slow(now_ns, length_ns, sums);
        }
    }

    #[inline(never)]
    fn count_slow(&mut self, now_ns: i64, length_ns: i64, sums: &mut IoTotal) {
        // A pause before it began is no gap between those of one queue.
        let gap_ns = (now_ns - self.last_slow_end_ns).min(2 * length_ns);
        let spread_ns = EVEN_GAP_SPREAD * self.mean_gap_ns as f64;
        sums.slow += 1;
        sums.even += i64::from(gap_ns.abs_diff(self.mean_gap_ns) as f64 <= spread_ns);
        self.mean_gap_ns += (gap_ns - self.mean_gap_ns) / GAPS_IN_MEAN;
        self.last_slow_end_ns = now_ns;
    }
}
