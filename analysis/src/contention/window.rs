//! How long each party's I/Os waited in one window, and at which stage.

use super::reused::Reused;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Before the driver had it.
    Queue,
    /// In the driver, beyond the usual time.
    Device,
}

/// Time that I/Os lost.
#[derive(Clone, Copy, Default)]
pub struct Lost {
    /// Summed over the I/Os.
    pub total_ns: f64,
    /// The part of that for which their threads were blocked.
    pub blocked_ns: f64,
}

/// The waits of the I/Os that one party queued in one window.
#[derive(Default)]
pub struct IoWaits {
    /// The party's number.
    pub victim: usize,
    pub since_ns: i64,
    pub until_ns: i64,
    pub ios: i64,
    pub first_thread: u32,
    pub has_other_threads: bool,
    pub latency_ns: i64,
    /// The part of that in reads.
    pub reads_ns: i64,
    pub blocked_ns: i64,
    /// Waits for a free request.
    pub request_wait_ns: i64,
    /// Waits before the driver with no request in the way.
    pub idle_wait_ns: f64,
    /// To the disk's being slower than its load explains.
    pub to_slow_disk: Lost,
    /// The disk was so for long.
    pub is_slow_for_long: bool,
    /// To its flushes and durable writes alone being so.
    pub to_slow_flushes: Lost,
    /// By [`Stage`], what is charged to a burst of writes with no regard to what was in the way.
    pub to_burst_ns: [f64; 2],
    /// The part of that in which the disk was slow, and the part after the burst was over.
    pub slow_in_burst_ns: f64,
    pub after_burst_ns: f64,
    /// In a burst, the time beyond the usual of the I/Os that were delayed enough to count.
    pub long_in_burst_ns: f64,
    /// The numbers of the burst's writers, with their shares.
    pub writers: Vec<(usize, f64)>,
    /// By [`Stage`].
    pub by_stage_ns: [i64; 2],
    /// The most that its shares can add up to.
    pub shareable_ns: f64,
    /// They are those of a window of the thinned past, and lie anywhere in it.
    pub is_spread: bool,
}

/// One I/O's wait, to be shared among the requests of a period.
pub(super) struct SharedWait {
    /// The position of its party's waits in the window.
    pub position: usize,
    pub stage: Stage,
    pub wait_ns: f64,
    /// It was for the flushes of the period, so those were not in its way.
    pub is_for_flushes: bool,
    pub since_ns: i64,
    pub until_ns: i64,
}

pub struct Window {
    pub start_ns: i64,
    /// By which the disk's baseline knows it.
    pub number: i64,
    /// One for each party that queued I/O.
    pub waits: Vec<IoWaits>,
    pub(super) shared_waits: Reused<SharedWait>,
}

impl Window {
    /// Those that are at least so many times their party's mean latency.
    pub(super) fn waits_beyond(&self, factor: f64) -> impl Iterator<Item = &SharedWait> {
        self.shared_waits.iter().filter(move |wait| {
            let all = &self.waits[wait.position];
            wait.wait_ns * all.ios as f64 >= factor * all.latency_ns as f64
        })
    }
}
