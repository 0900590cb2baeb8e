//! Shares out each I/O's wait among the requests that were in its way.
//!
//! The requests that overlap a wait are those begun by its end, less those ended by its start. So
//! two running totals by party give its shares, however deep the queue: the work is the number of
//! I/Os times the number of parties.

use rustc_hash::FxHashMap;

use super::kind::Op;
use super::norms::{DeviceNorms, Norms};
use super::traffic::{Disk, Visit};
use crate::time::Period;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Before the driver had it.
    Queue,
    /// In the driver, beyond the usual time.
    Device,
}

/// A stage's wait, and each party's share. The rest is nobody's.
#[derive(Default)]
pub struct Wait {
    pub total_ns: i64,
    pub shares_ns: Vec<f64>,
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
    pub waits: [Wait; 2],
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

/// One window's bills, and what each party had the disk do meanwhile.
pub struct Window {
    pub start_ns: i64,
    pub bills: Vec<Bill>,
    pub usage: Vec<Usage>,
    pub most_in_driver: u32,
}

/// Requests in order of their start or end, with the running cost of each party's.
struct Ledger {
    times_ns: Vec<i64>,
    /// Party, cost, and position among the services.
    entries: Vec<(u32, i64, u32)>,
    /// The cost of all before each position.
    before_ns: Vec<i64>,
    position: usize,
    by_party_ns: Vec<f64>,
    /// A position, a bill, a stage, and what to multiply the running costs there by.
    claims: Vec<(usize, usize, Stage, f64)>,
}

impl Ledger {
    fn new(mut requests: Vec<(i64, (u32, i64, u32))>, parties: usize) -> Self {
        requests.sort_by_key(|&(ts_ns, _)| ts_ns);
        let (times_ns, entries): (_, Vec<_>) = requests.into_iter().unzip();
        let mut before_ns = vec![0i64];
        for &(_, cost_ns, _) in &entries {
            before_ns.push(before_ns[before_ns.len() - 1].wrapping_add(cost_ns));
        }
        let by_party_ns = vec![0.0; parties];
        Self { times_ns, entries, before_ns, position: 0, by_party_ns, claims: Vec::new() }
    }

    /// Searches outwards from the last answer, which is nearly always close.
    fn count_before(&self, ts_ns: i64, near: &mut usize) -> usize {
        let (times, mut reach) = (&self.times_ns, 4);
        loop {
            let (low, high) = (near.saturating_sub(reach), (*near + reach).min(times.len()));
            if (low == 0 || times[low - 1] < ts_ns) && times.get(high).is_none_or(|&ns| ns >= ts_ns)
            {
                *near = low + times[low..high].partition_point(|&ns| ns < ts_ns);
                return *near;
            }
            reach *= 8;
        }
    }

    fn settle(&mut self, bills: &mut [Bill]) {
        let mut claims = std::mem::take(&mut self.claims);
        claims.sort_by_key(|claim| claim.0);
        for (position, bill, stage, factor) in claims {
            let (passed, sign) = match position >= self.position {
                true => (self.position..position, 1.0),
                false => (position..self.position, -1.0),
            };
            for &(party, cost_ns, _) in &self.entries[passed] {
                self.by_party_ns[party as usize] += sign * cost_ns as f64;
            }
            self.position = position;
            let shares_ns = &mut bills[bill].waits[stage as usize].shares_ns;
            shares_ns.iter_mut().zip(&self.by_party_ns).for_each(|(ns, cost)| *ns += factor * cost);
        }
    }
}

struct Biller<'a> {
    disk: &'a Disk,
    norms: &'a DeviceNorms,
    window_ns: i64,
    begun: Ledger,
    ended: Ledger,
    near: [usize; 2],
}

/// Visits each window in which I/O was queued during the period.
pub fn each_bill(disk: &Disk, norms: &Norms, period: Period, mut visit: impl FnMut(&Window)) {
    let (window_ns, norms) = (norms.window_ns, norms.disk(&disk.name));
    let entries = (0..).zip(&disk.services).map(|(position, service)| {
        (service, (service.party, norms.cost_ns(service.kind, service.bytes), position))
    });
    // A request that took no time still ends after it began.
    let (begun, ended) = entries
        .map(|(service, entry)| {
            ((service.start_ns, entry), (service.end_ns.max(service.start_ns + 1), entry))
        })
        .unzip();
    let [begun, ended] = [begun, ended].map(|all| Ledger::new(all, disk.parties.all.len()));
    let mut biller = Biller { disk, norms, window_ns, begun, ended, near: [0; 2] };
    let from = &disk.visits[disk.visits.partition_point(|io| io.queue_ns < period.start_ns)..];
    let visits = &from[..from.partition_point(|io| io.queue_ns < period.end_ns)];
    let window = |io: &Visit| io.queue_ns.div_euclid(window_ns);
    for visits in visits.chunk_by(|a, b| window(a) == window(b)) {
        visit(&biller.window((window(&visits[0]) * window_ns).max(period.start_ns), visits));
    }
}

impl Biller<'_> {
    fn window(&mut self, start_ns: i64, visits: &[Visit]) -> Window {
        let parties = self.disk.parties.all.len();
        let (mut bills, mut numbers) = (Vec::new(), FxHashMap::default());
        for visit in visits {
            let number = *numbers.entry(visit.party).or_insert_with(|| {
                let waits = [(); 2].map(|()| Wait { total_ns: 0, shares_ns: vec![0.0; parties] });
                let (victim, since_ns) = (visit.party as usize, visit.queue_ns);
                bills.push(Bill {
                    first_thread: visit.thread,
                    victim,
                    since_ns,
                    until_ns: since_ns,
                    waits,
                    ..Bill::default()
                });
                bills.len() - 1
            });
            self.add(visit, number, &mut bills[number]);
        }
        self.begun.settle(&mut bills);
        self.ended.settle(&mut bills);

        let (mut usage, mut most_in_driver) = (vec![Usage::default(); parties], 0);
        let until_ns = bills.iter().map(|bill| bill.until_ns).max().unwrap_or(start_ns);
        for (ledger, near) in [&self.begun, &self.ended].into_iter().zip(&mut self.near) {
            let [first, last] = [start_ns, until_ns + 1].map(|ns| ledger.count_before(ns, near));
            for &(party, cost_ns, position) in &ledger.entries[first..last] {
                let service = &self.disk.services[position as usize];
                let (bytes, cost_ns) = (service.bytes.into(), cost_ns as f64);
                usage[party as usize].add(Usage { requests: 1.0, bytes, cost_ns });
                most_in_driver = most_in_driver.max(service.depth);
            }
        }
        Window { start_ns, bills, usage, most_in_driver }
    }

    fn add(&mut self, visit: &Visit, number: usize, bill: &mut Bill) {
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

        bill.waits[Stage::Queue as usize].total_ns += queue_ns;
        let shared_ns = queue_ns as f64 / of_queue;
        // A scheduler that idles, or a disk that has used up its rate, is paying for what came just before.
        let is_shared = [visit.queue_ns, visit.queue_ns - before_ns].into_iter().any(|since_ns| {
            self.share(shared_ns, (since_ns, visit.dispatch_ns), 0, number, Stage::Queue).is_some()
        });
        bill.idle_wait_ns += if is_shared { 0.0 } else { shared_ns };

        let Some(kind) = visit.kind else { return };
        let usual_ns = self.norms.usual_ns(kind).unwrap_or(f64::MAX);
        let wait = &mut bill.waits[Stage::Device as usize];
        wait.total_ns += (visit.data_ns as f64 - usual_ns).max(0.0) as i64;
        let shared_ns = (visit.data_ns as f64 / of_data - usual_ns).floor();
        if shared_ns > 0.0 {
            let (own_party, own_ns) = self.own_request(visit);
            let period = (visit.dispatch_ns, data_end_ns);
            let factor = self.share(shared_ns, period, own_ns, number, Stage::Device);
            wait.shares_ns[own_party] -= factor.unwrap_or(0.0) * own_ns as f64;
        }
    }

    /// Its party and cost. A request is not in its own way.
    fn own_request(&mut self, visit: &Visit) -> (usize, i64) {
        let first = self.begun.count_before(visit.dispatch_ns, &mut self.near[0]);
        let entries = self.begun.entries[first..].iter().zip(&self.begun.times_ns[first..]);
        let mut begun_then = entries.take_while(|&(_, &ts_ns)| ts_ns == visit.dispatch_ns);
        let own = begun_then.clone().find(|(entry, _)| entry.0 == visit.party);
        own.or_else(|| begun_then.next()).map_or((0, 0), |(entry, _)| (entry.0 as usize, entry.1))
    }

    /// Gives the wait for each unit of cost, or `None` if no other request overlaps the period.
    fn share(
        &mut self,
        wait_ns: f64,
        (since_ns, until_ns): (i64, i64),
        own_cost_ns: i64,
        bill: usize,
        stage: Stage,
    ) -> Option<f64> {
        if wait_ns <= 0.0 || since_ns >= until_ns {
            return None;
        }
        let begun = self.begun.count_before(until_ns, &mut self.near[0]);
        let ended = self.ended.count_before(since_ns + 1, &mut self.near[1]);
        let cost_ns = self.begun.before_ns[begun].wrapping_sub(self.ended.before_ns[ended]);
        let factor = (cost_ns > own_cost_ns).then(|| wait_ns / (cost_ns - own_cost_ns) as f64)?;
        self.begun.claims.push((begun, bill, stage, factor));
        self.ended.claims.push((ended, bill, stage, -factor));
        Some(factor)
    }
}
