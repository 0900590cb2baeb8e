//! Adds up, for each window and party, how long its I/Os waited and why.

use super::kind::Op;
use super::norms::{DeviceNorms, Norms};
use super::shares::{Claim, Sharer};
use super::traffic::{Disk, Visit};
use crate::time::Period;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Before the driver had it.
    Queue,
    /// In the driver, beyond the usual time.
    Device,
}

/// The I/Os that one party queued in one window.
#[derive(Default)]
pub struct Bill {
    pub victim: usize,
    pub since_ns: i64,
    pub until_ns: i64,
    pub ios: i64,
    pub first_thread: u32,
    pub has_other_threads: bool,
    pub latency_ns: i64,
    pub blocked_ns: i64,
    pub request_wait_ns: i64,
    /// Waits before the driver with no request in the way.
    pub idle_wait_ns: f64,
    /// Time lost to the disk's being slow, and what its thread was blocked for of that.
    pub slow_ns: [f64; 2],
    /// The same for slow flushes.
    pub slow_sync_ns: [f64; 2],
    /// By [`Stage`].
    pub waits_ns: [i64; 2],
    /// The most that its shares can add up to.
    pub claimed_ns: f64,
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub requests: f64,
    pub bytes: f64,
    pub cost_ns: f64,
}

impl Usage {
    pub fn add(&mut self, other: Self) {
        self.requests += other.requests;
        self.bytes += other.bytes;
        self.cost_ns += other.cost_ns;
    }
}

pub struct Window {
    pub start_ns: i64,
    pub bills: Vec<Bill>,
    pub(super) claims: Vec<Claim>,
}

struct Biller<'a> {
    norms: &'a DeviceNorms,
    window_ns: i64,
    sharer: Sharer<'a>,
    window: Window,
    /// By party, its position among the window's bills.
    numbers: Vec<Option<usize>>,
}

/// Visits each window in which I/O was queued during the period.
pub fn each_window(
    disk: &Disk,
    norms: &Norms,
    period: Period,
    mut visit: impl FnMut(&Window, &mut Sharer),
) {
    let (window_ns, norms) = (norms.window_ns, norms.disk(&disk.name));
    let mut biller = Biller {
        norms,
        window_ns,
        sharer: Sharer::new(disk, norms),
        window: Window { start_ns: 0, bills: Vec::new(), claims: Vec::new() },
        numbers: vec![None; disk.parties.all.len()],
    };
    let from = &disk.visits[disk.visits.partition_point(|io| io.queue_ns < period.start_ns)..];
    let mut rest = &from[..from.partition_point(|io| io.queue_ns < period.end_ns)];
    while let Some(first) = rest.first() {
        let start_ns = first.queue_ns.div_euclid(window_ns) * window_ns;
        let is_within = |io: &Visit| io.queue_ns.abs_diff(start_ns) < window_ns as u64;
        let visits;
        (visits, rest) = rest.split_at(rest.partition_point(is_within));
        biller.begin(start_ns.max(period.start_ns));
        visits.iter().for_each(|visit| biller.add(visit));
        visit(&biller.window, &mut biller.sharer);
    }
}

impl Biller<'_> {
    fn begin(&mut self, start_ns: i64) {
        self.window.start_ns = start_ns;
        self.window.bills.drain(..).for_each(|bill| self.numbers[bill.victim] = None);
        self.window.claims.clear();
    }

    fn add(&mut self, visit: &Visit) {
        let Window { bills, claims, .. } = &mut self.window;
        let number = *self.numbers[visit.party as usize].get_or_insert_with(|| {
            bills.push(Bill {
                victim: visit.party as usize,
                first_thread: visit.thread,
                since_ns: visit.queue_ns,
                until_ns: visit.queue_ns,
                ..Bill::default()
            });
            bills.len() - 1
        });
        let bill = &mut bills[number];
        let before_ns = visit.dispatch_ns - visit.queue_ns;
        let queue_ns = match visit.flush_ns {
            0 => before_ns,
            flush_ns => (visit.latency_ns() - flush_ns - visit.data_ns).max(0),
        };
        let data_end_ns = visit.dispatch_ns + visit.data_ns;
        let ended_ns = if visit.flush_ns > 0 { visit.end_ns } else { data_end_ns };
        let slowdown = self.norms.slowdown(ended_ns.div_euclid(self.window_ns));
        let of_data = slowdown.of(visit.kind.map_or(Op::Other, |kind| kind.op));
        let of_flush = slowdown.of(Op::Flush);
        // A queue moves as slowly as its disk, and what waits for a flush as slowly as flushes.
        let of_queue = if visit.flush_ns > 0 { of_flush } else { slowdown.queue };
        let parts = [(queue_ns, of_queue), (visit.data_ns, of_data), (visit.flush_ns, of_flush)];
        let slow_ns: f64 = parts.iter().map(|&(ns, factor)| ns as f64 * (1.0 - 1.0 / factor)).sum();
        let is_of_sync = slowdown.data == 1.0 || of_queue > 2.0 * slowdown.data;
        let lost = if is_of_sync { &mut bill.slow_sync_ns } else { &mut bill.slow_ns };
        lost[0] += slow_ns;
        lost[1] += slow_ns * visit.blocked_ns as f64 / visit.latency_ns().max(1) as f64;

        bill.until_ns = bill.until_ns.max(visit.end_ns);
        bill.ios += 1;
        bill.has_other_threads |= visit.thread != bill.first_thread;
        bill.latency_ns += visit.latency_ns();
        bill.blocked_ns += visit.blocked_ns;
        bill.request_wait_ns += visit.request_wait_ns;

        let mut claim = |stage, wait_ns: f64, since_ns, until_ns| {
            if wait_ns > 0.0 && since_ns < until_ns {
                bill.claimed_ns += wait_ns;
                claims.push(Claim { bill: number, stage, wait_ns, since_ns, until_ns });
            }
        };
        bill.waits_ns[Stage::Queue as usize] += queue_ns;
        let shared_ns = queue_ns as f64 / of_queue;
        // A scheduler that idles, or a disk that has used up its rate, is paying for what came just before.
        let mut starts_ns = [visit.queue_ns, visit.queue_ns - before_ns].into_iter();
        match starts_ns.find(|&since_ns| self.sharer.is_busy(since_ns, visit.dispatch_ns)) {
            Some(since_ns) => claim(Stage::Queue, shared_ns, since_ns, visit.dispatch_ns),
            None => bill.idle_wait_ns += shared_ns,
        }

        let Some(kind) = visit.kind else { return };
        let usual_ns = self.norms.usual_ns(kind).unwrap_or(f64::MAX);
        bill.waits_ns[Stage::Device as usize] += (visit.data_ns as f64 - usual_ns).max(0.0) as i64;
        let shared_ns = (visit.data_ns as f64 / of_data - usual_ns).floor();
        claim(Stage::Device, shared_ns, visit.dispatch_ns, data_end_ns);
    }
}
