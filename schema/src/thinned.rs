//! The tables that only the thinned past has. A piece of it is one file, which holds these and
//! reduced copies of a segment's tables.

use crate::activity::{Activity, each_activity};
use crate::table::{Row, row};

/// A piece's part of its file name.
pub const PIECE: &str = "thinned";

/// A request counts as slow from this long.
pub const SLOW_REQUEST_NS: i64 = 1_000_000;
/// A gap between completions is even within this share of the mean gap. By chance, 30% are.
pub const EVEN_GAP_SPREAD: f64 = 0.4;
/// A driver that hands a request back after this long has given up on it. Timeouts are set in whole
/// seconds, and a failover that works takes far less than one.
pub const GIVEN_UP_NS: i64 = 900_000_000;

/// The name within a piece of the table that has a [`Sample`] for each row of `R`.
pub fn samples_of<R: Row>() -> String {
    format!("{}_samples", R::TABLE)
}

/// The ends of the bucket that holds a latency: above the first, and up to the second. There are two
/// to each doubling.
pub fn bucket_around(ns: i64) -> (i64, i64) {
    if ns <= 4 {
        return (0, 4);
    }
    let power = 1 << (ns - 1).ilog2();
    let middle = power + power / 2;
    if ns <= middle { (power, middle) } else { (middle, power.saturating_mul(2)) }
}

row! {
    /// A time in which the host did much the same. A piece's windows follow each other with no gap.
    pub struct Window in "windows" {
        /// When it began.
        pub ts_ns: i64,
        /// How long it was.
        pub dur_ns: i64,
    }
}

impl Window {
    pub fn end_ns(&self) -> i64 {
        self.ts_ns.saturating_add(self.dur_ns)
    }
}

row! {
    /// The I/Os of one context that ended in a window, and the requests that did.
    pub struct IoTotal in "io_totals" {
        /// When the window began.
        pub ts_ns: i64,
        /// Row of contexts.
        pub context: i64,
        /// 1 they serve I/Os of a recorded device above, 2 they are empty flushes, 4 their processes
        /// were merged by name, 8 by cgroup, 16 their cgroups were merged too.
        pub flags: i64,
        /// How many there were.
        pub count: i64,
        /// Those that failed.
        pub failed: i64,
        /// Those that began or ended off a multiple of 4 KiB.
        pub unaligned: i64,
        /// Their bytes.
        pub bytes: i64,
        /// The sum of their Q2C, or with --detail lite of their D2C.
        pub total_ns: i64,
        /// The longest of those.
        pub max_ns: i64,
        /// The part of total_ns before their dispatch.
        pub queue_ns: i64,
        /// The part of that before they had a request.
        pub request_wait_ns: i64,
        /// The part of total_ns in which their thread had no earlier I/O under way, summed over threads.
        pub blocked_ns: i64,
        /// Requests. On a volume, each I/O is one for the time that it spent in no clone.
        pub requests: i64,
        /// The sum of their time in the driver.
        pub driver_ns: i64,
        /// Their part of the time in which the driver held any.
        pub busy_ns: i64,
        /// Those that found the driver empty, and ended first.
        pub alone: i64,
        /// The sum of their time in it.
        pub alone_ns: i64,
        /// Those that took a millisecond or more.
        pub slow: i64,
        /// Those of them that ended about the mean gap after the one before.
        pub even: i64,
        /// The most that the driver held as one of them ended.
        pub depth: i64,
    }
}

impl IoTotal {
    pub const HAS_PARENT: i64 = 1;
    pub const EMPTY_FLUSH: i64 = 2;
    pub const BY_NAME: i64 = 4;
    pub const BY_CGROUP: i64 = 8;
    pub const OF_OTHERS: i64 = 16;
    pub const MERGED: i64 = Self::BY_NAME | Self::BY_CGROUP | Self::OF_OTHERS;

    pub fn has(&self, flag: i64) -> bool {
        self.flags & flag != 0
    }

    #[inline(always)]
    pub fn add(&mut self, more: &Self) {
        self.count += more.count;
        self.failed += more.failed;
        self.unaligned += more.unaligned;
        self.bytes += more.bytes;
        self.total_ns += more.total_ns;
        self.max_ns = self.max_ns.max(more.max_ns);
        self.queue_ns += more.queue_ns;
        self.request_wait_ns += more.request_wait_ns;
        self.blocked_ns += more.blocked_ns;
        self.requests += more.requests;
        self.driver_ns += more.driver_ns;
        self.busy_ns += more.busy_ns;
        self.alone += more.alone;
        self.alone_ns += more.alone_ns;
        self.slow += more.slow;
        self.even += more.even;
        self.depth = self.depth.max(more.depth);
    }
}

row! {
    /// Those of an [`IoTotal`]'s I/Os that took about as long.
    pub struct IoCount in "io_histogram" {
        /// When the window began.
        pub ts_ns: i64,
        /// Row of contexts.
        pub context: i64,
        /// As in io_totals.
        pub flags: i64,
        /// The upper end of their bucket.
        pub le_ns: i64,
        /// How many there were.
        pub count: i64,
    }
}

row! {
    /// One of the slowest I/Os of its time, or one that failed.
    pub struct SlowIo in "slow_io" {
        /// When it was queued.
        pub ts_ns: i64,
        /// How long it took.
        pub dur_ns: Option<i64>,
        /// How long it had lasted at the end of the piece.
        pub open_ns: Option<i64>,
        /// Row of contexts.
        pub context: i64,
        /// 1 and 2 as in io_totals, and 32 if the driver handed it back after a second or so.
        pub flags: i64,
        /// First 512-byte sector.
        pub sector: i64,
        /// Length.
        pub bytes: i64,
        /// Time until its last dispatch, if it had one.
        pub queue_ns: Option<i64>,
        /// Its time in the driver since then or, on a volume, in no clone.
        pub driver_ns: i64,
        /// The errno, or 0.
        pub error: i64,
    }
}

impl SlowIo {
    pub const GIVEN_UP: i64 = 32;

    /// So far, if it has not ended.
    pub fn length_ns(&self) -> i64 {
        self.dur_ns.or(self.open_ns).unwrap_or(0)
    }
}

row! {
    /// What a row that was kept stands for: itself, and others like it that were not.
    #[derive(Copy)]
    pub struct Sample in "samples" {
        /// How many rows.
        pub count: i64,
        /// All of their time.
        pub total_ns: i64,
        /// How long before the kept row the first of them began.
        pub lead_ns: i64,
        /// From then until the last of them ended.
        pub span_ns: i64,
    }
}

each_activity!(IoTotal, IoCount, SlowIo until open_ns);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_holds_its_upper_end_and_not_its_lower() {
        let buckets = [0, 1024, 1025, 1536, 1537].map(bucket_around);
        assert_eq!(buckets, [(0, 4), (768, 1024), (1024, 1536), (1024, 1536), (1536, 2048)]);
    }
}
