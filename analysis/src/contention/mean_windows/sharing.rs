//! Shares out a window's waits by how much of each party's work a wait would meet on average.

use rustc_hash::FxHashMap;

use crate::contention::disk::Sum;
use crate::contention::request_kind::Op;
use crate::contention::shares::{Shares, Sharing, Usage};
use crate::contention::usual_times::UsualTimes;
use crate::contention::window::{IoWaits, Stage, Window};

/// What one party had the disk do in the window.
#[derive(Clone, Copy, Default)]
struct Work {
    usage: Usage,
    /// Each request's cost times its time in the driver.
    lasting_cost: f64,
    driver_ns: f64,
    /// Of its reads and writes, how many more requests there were than I/Os.
    extra_parts: f64,
}

/// A sum's waits at one stage.
pub struct MeanWait {
    /// The position of its party's waits in the window.
    pub position: usize,
    pub stage: Stage,
    pub all_ns: f64,
    pub each_ns: f64,
    /// The share of its party's own requests that can be in its way. With one at a time, none is.
    pub own_share: f64,
}

pub struct MeanSharer {
    parties: usize,
    work: Vec<(usize, Work)>,
    most_in_driver: u32,
    length_ns: f64,
    /// By the position of the party that waits.
    waits: FxHashMap<usize, Vec<MeanWait>>,
}

impl MeanSharer {
    /// For the sums of one window.
    pub fn new(sums: &[Sum], usual: &UsualTimes, parties: usize) -> Self {
        let mut all = vec![Work::default(); parties];
        for Sum { total, party, kind, .. } in sums.iter().filter(|sum| sum.total.requests > 0) {
            let (work, requests) = (&mut all[*party as usize], total.requests as f64);
            let cost_ns = usual.cost_ns(*kind, (total.bytes / total.requests) as u32) as f64;
            work.usage.add(Usage {
                requests,
                bytes: total.bytes as f64,
                cost_ns: requests * cost_ns,
            });
            work.lasting_cost += cost_ns * total.driver_ns as f64;
            work.driver_ns += total.driver_ns as f64;
            if matches!(kind.op, Op::Read | Op::Write) {
                work.extra_parts += (total.requests - total.count) as f64;
            }
        }
        Self {
            parties,
            work: all
                .into_iter()
                .enumerate()
                .filter(|(_, work)| work.usage.requests > 0.0)
                .collect(),
            most_in_driver: sums.iter().map(|sum| sum.total.depth as u32).max().unwrap_or(0),
            length_ns: sums[0].window.length_ns().max(1) as f64,
            waits: FxHashMap::default(),
        }
    }

    /// The share of a party's requests that are further parts of I/Os that were split.
    pub fn split_share(&self, party: usize) -> f64 {
        let work = self.work.binary_search_by_key(&party, |it| it.0).map(|at| self.work[at].1);
        work.map_or(0.0, |work| work.extra_parts / work.usage.requests)
    }

    /// The share of such waits in a queue that had any request in their way, or just before them.
    pub fn busy_share(&self, wait: &MeanWait, victim: usize) -> f64 {
        let met = self.work.iter().map(|(party, work)| {
            let ns = work.usage.requests * 2.0 * wait.each_ns + work.driver_ns;
            ns * if *party == victim { wait.own_share } else { 1.0 }
        });
        (met.sum::<f64>() / self.length_ns).min(1.0)
    }

    pub fn add(&mut self, wait: MeanWait) {
        self.waits.entry(wait.position).or_default().push(wait);
    }

    /// Adds each party's share of the wait to its place in the row.
    fn share(&self, wait: &MeanWait, victim: usize, row_ns: &mut [f64]) {
        let weights = self.work.iter().map(|&(party, work)| {
            let weight = work.usage.cost_ns * wait.each_ns + work.lasting_cost;
            (party, weight * if party == victim { wait.own_share } else { 1.0 })
        });
        let all: f64 = weights.clone().map(|(_, weight)| weight).sum();
        let met = if wait.stage == Stage::Device { self.busy_share(wait, victim) } else { 1.0 };
        if all > 0.0 {
            weights.for_each(|(party, weight)| row_ns[party] += wait.all_ns * met * weight / all);
        }
    }
}

impl Sharing for MeanSharer {
    fn usage(&mut self, _: &Window) -> (Vec<Usage>, u32) {
        let mut usage = vec![Usage::default(); self.parties];
        self.work.iter().for_each(|&(party, work)| usage[party] = work.usage);
        (usage, self.most_in_driver)
    }

    fn share_out(
        &mut self,
        window: &Window,
        are_wanted: &[bool],
        visit: &mut dyn FnMut(&IoWaits, Option<Shares>),
    ) {
        for (position, waits) in window.waits.iter().enumerate() {
            let rows_ns = are_wanted[position].then(|| {
                let mut rows_ns = [(); 2].map(|()| vec![0.0; self.parties]);
                for wait in self.waits.get(&position).into_iter().flatten() {
                    self.share(wait, waits.victim, &mut rows_ns[wait.stage as usize]);
                }
                for (row_ns, ns) in rows_ns.iter_mut().zip(waits.to_burst_ns) {
                    waits.writers.iter().for_each(|&(party, share)| row_ns[party] += share * ns);
                }
                rows_ns
            });
            visit(waits, rows_ns.as_ref().map(|rows| rows.each_ref().map(Vec::as_slice)));
        }
    }
}
