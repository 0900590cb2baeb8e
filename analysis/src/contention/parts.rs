//! Splits one I/O's time into what is usual, what a slow disk added, and what it waited for others.

use super::baselines::Baseline;
use super::bursts::InBurst;
use super::disk::Io;
use super::request_kind::{Op, RequestKind};
use super::slowdown::Slowdown;
use super::thresholds::FLUSH_SLOWER_THAN_DATA_FACTOR;

pub struct Parts<'a> {
    /// How many I/Os they are the sums of.
    pub ios: i64,
    pub queue: Part,
    pub data: Part,
    pub flush: Part,
    /// It accounts for the slowness.
    pub burst: Option<&'a InBurst>,
    /// Flushes and durable writes were slow, and not the disk as a whole.
    pub is_slow_for_syncs: bool,
    pub is_slow_for_long: bool,
}

#[derive(Default)]
pub struct Part {
    /// Beyond what it takes at a good time.
    pub wait_ns: f64,
    /// Beyond what it takes as the disk wanders.
    pub unusual_ns: f64,
    /// To be shared among the requests in its way.
    pub shared_ns: f64,
    slow_ns: f64,
}

impl Part {
    #[inline(always)]
    fn new(ns: i64, slowdown: f64, good_ns: f64, wander: f64) -> Self {
        let ns = ns as f64;
        // Mostly the disk is not slow, which spares two divisions.
        let (unslowed_ns, slow_ns) = if slowdown == 1.0 {
            (ns, 0.0)
        } else {
            std::hint::cold_path();
            (ns / slowdown, ns * (1.0 - 1.0 / slowdown))
        };
        Self {
            wait_ns: (ns - good_ns).max(0.0),
            unusual_ns: (ns - good_ns * wander).max(0.0),
            shared_ns: ((unslowed_ns - good_ns * wander).max(0.0) as i64) as f64,
            slow_ns,
        }
    }

    /// That of so many requests of the kind.
    #[inline(always)]
    fn in_driver(
        ns: i64,
        (kind, requests): (Option<RequestKind>, f64),
        baseline: &Baseline,
        slowdown: &Slowdown,
    ) -> Self {
        let op = kind.map_or(Op::Other, |kind| kind.op);
        let good_ns = kind.and_then(|kind| baseline.usual.time_ns(kind)).unwrap_or(f64::MAX);
        Self::new(ns, slowdown.of(op), requests * good_ns, slowdown.wander.of(op))
    }
}

/// How a disk was in one window.
#[derive(Clone, Copy)]
pub struct Conditions<'a> {
    slowdown: Slowdown,
    burst: Option<&'a InBurst>,
}

impl<'a> Conditions<'a> {
    pub fn of(baseline: &'a Baseline, window: i64) -> Self {
        Self { slowdown: baseline.slowdown(window), burst: baseline.burst(window) }
    }
}

impl<'a> Parts<'a> {
    /// Given the window in which it began, and how the disk was as it ended.
    #[inline(always)]
    pub fn of(io: &Io, baseline: &'a Baseline, first: i64, at_end: &Conditions<'a>) -> Self {
        let queue_ns = match io.flush_ns {
            0 => io.dispatch_ns - io.queue_ns,
            flush_ns => (io.latency_ns() - flush_ns - io.data_ns).max(0),
        };
        let (slowdown, op) = (&at_end.slowdown, io.kind.map_or(Op::Other, |kind| kind.op));
        // A queue moves as slowly as its disk, and what waits for a flush as slowly as flushes.
        let of_queue = if io.flush_ns > 0 { slowdown.of(Op::Flush) } else { slowdown.queue };
        let mut parts = Self {
            ios: 1,
            queue: Part::new(queue_ns, of_queue, 0.0, 1.0),
            data: Part::in_driver(io.data_ns, (io.kind, 1.0), baseline, slowdown),
            flush: match io.flush_ns {
                0 => Part::default(),
                ns => {
                    // Data may have a flush on either side.
                    let count = if io.kind.is_some() { 2.0 } else { 1.0 };
                    Part::in_driver(ns, (Some(RequestKind::FLUSH), count), baseline, slowdown)
                }
            },
            burst: at_end.burst,
            is_slow_for_syncs: slowdown.data == 1.0
                || of_queue > FLUSH_SLOWER_THAN_DATA_FACTOR * slowdown.data,
            is_slow_for_long: slowdown.is_lasting,
        };
        if io.flush_ns > 0 || op == Op::Flush {
            // A flush that began in a burst may end long after it.
            parts.burst = baseline.burst(first).or(parts.burst);
            // It writes out what the disk has taken, whatever is in its way just then.
            if parts.burst.is_some() {
                (parts.queue.shared_ns, parts.flush.shared_ns) = (0.0, 0.0);
                parts.data.shared_ns = if op == Op::Flush { 0.0 } else { parts.data.shared_ns };
            }
        }
        parts
    }

    /// For so many I/Os that are alike.
    pub fn times(mut self, ios: i64) -> Self {
        for Part { wait_ns, unusual_ns, shared_ns, slow_ns } in
            [&mut self.queue, &mut self.data, &mut self.flush]
        {
            [wait_ns, unusual_ns, shared_ns, slow_ns].into_iter().for_each(|ns| *ns *= ios as f64);
        }
        Self { ios, ..self }
    }

    pub fn slow_ns(&self) -> f64 {
        self.queue.slow_ns + self.data.slow_ns + self.flush.slow_ns
    }
}
