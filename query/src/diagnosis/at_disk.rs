//! Harm done in the block layer: a slow disk or flush, a neighbour, writeback, or the queue.

use super::charges::{Accountant, Aggressor, Charges};
use super::harm::{Cause, Harm};
use super::observe::Observer;
use crate::contention::{Bill, Disk, each_window};

/// A cause must make I/O this many times slower. Time in the queue is measured outright, while
/// time in the driver rests on what is usual, and varies by itself.
const IN_QUEUE: f64 = 2.0;
const SHARED_QUEUE: f64 = 3.0;
const IN_DRIVER: f64 = 3.0;
const SLOW_DISK: f64 = 4.0;
/// And add this much to each, which a busy CPU could not.
const LEAST_DELAY_NS: f64 = 1e6;

impl Observer<'_> {
    /// Gives each party's waits.
    pub(super) fn at_disk(&mut self, disk: &Disk) -> Vec<i64> {
        self.judge_bills(disk, needs_shares)
    }

    fn judge_bills(
        &mut self,
        disk: &Disk,
        needs_shares: fn(&Bill, Option<f64>) -> bool,
    ) -> Vec<i64> {
        let (parties, mut accountant) = (&disk.parties.all, Accountant::new(disk));
        let (mut calm_ns, mut waited_ns) = (vec![None; parties.len()], vec![0i64; parties.len()]);
        each_window(disk, self.norms, self.period, |window, sharer| {
            let (usage, most_in_driver) = sharer.usage(window);
            accountant.begin_window(&usage);
            let lacks_requests = has_too_few_requests(disk, most_in_driver);
            let is_wanted = |bill: &Bill| needs_shares(bill, calm_ns[bill.victim]);
            let are_wanted: Vec<_> = window.bills.iter().map(is_wanted).collect();
            sharer.settle(window, &are_wanted, |bill, shares| {
                let charges = match shares {
                    Some(shares) => accountant.charges(bill, shares),
                    None => Charges {
                        equals_ns: bill.idle_wait_ns,
                        others_ns: most_shared_ns(bill),
                        ..Charges::default()
                    },
                };
                self.judge(disk, bill, &charges, lacks_requests);
                if is_calm(bill, charges.others_ns) {
                    let best_ns = calm_ns[bill.victim].get_or_insert(f64::MAX);
                    *best_ns = best_ns.min(mean_ns(bill));
                }
                waited_ns[bill.victim] += bill.waits_ns.iter().sum::<i64>();
            });
        });
        for (party, calm_ns) in parties.iter().zip(calm_ns) {
            if let Some(ns) = calm_ns {
                let best = self.found.calm_ns.entry((disk.name.clone(), party.owner.group()));
                best.and_modify(|best_ns| *best_ns = best_ns.min(ns)).or_insert(ns);
            }
        }
        waited_ns
    }

    fn judge(&mut self, disk: &Disk, bill: &Bill, charges: &Charges, lacks_requests: bool) {
        let (victim, latency_ns) = (&disk.parties.all[bill.victim].owner, bill.latency_ns as f64);
        let slows = |ns, factor| slows(bill, ns, factor);
        let harm = |excess_ns: f64| {
            let part = excess_ns / latency_ns;
            Harm {
                victim: victim.clone(),
                since_ns: bill.since_ns,
                until_ns: bill.until_ns,
                blocked_ns: part * bill.blocked_ns as f64,
                lost_ns: part * bill.latency_ns.min(bill.until_ns - bill.since_ns) as f64,
                count: bill.ios as f64,
                total_ns: latency_ns,
                excess_ns,
                ..Harm::default()
            }
        };
        let ([slow_ns, slow_blocked_ns], [sync_ns, sync_blocked_ns]) =
            (bill.slow_ns, bill.slow_sync_ns);
        let by_aggressor_ns = charges.aggressors.iter().map(|aggressor| aggressor.total_ns);
        let aggressors_ns: f64 = by_aggressor_ns.clone().sum();
        let is_in_queue = charges.aggressors_in_queue_ns * 2.0 >= aggressors_ns;
        let request_wait_ns = bill.request_wait_ns as f64;
        let harms = &mut self.found.harms;

        if slows(slow_ns + sync_ns, SLOW_DISK) && slow_ns >= sync_ns {
            let harm = Harm { blocked_ns: slow_blocked_ns, ..harm(slow_ns) };
            harms.add(Cause::SlowDevice, &disk.name, None, harm);
        } else if sync_ns * 2.0 >= latency_ns {
            // A sync's other writes are in the same bill, and are not slow.
            let harm = Harm { blocked_ns: sync_blocked_ns, ..harm(sync_ns) };
            harms.add(Cause::SlowFlush, &disk.name, None, harm);
        } else if slows(aggressors_ns, if is_in_queue { IN_QUEUE } else { IN_DRIVER })
            || (aggressors_ns > charges.equals_ns
                && slows(aggressors_ns + charges.equals_ns, SHARED_QUEUE))
        {
            let largest_ns = by_aggressor_ns.fold(0.0, f64::max);
            for &Aggressor { is_writeback, level, total_ns: ns, largest: (_, party), .. } in
                &charges.aggressors
            {
                // Beside the largest, a small share is a bystander's.
                if ns * 4.0 >= largest_ns {
                    let process = &disk.parties.all[party].owner;
                    let cause =
                        if is_writeback { Cause::WritebackBurst } else { Cause::NoisyNeighbour };
                    let harm = Harm { process: Some(process.clone()), ..harm(ns) };
                    harms.add(cause, &disk.name, Some(process.at(level)), harm);
                }
            }
        } else if bill.blocked_ns > 0
            && lacks_requests
            && request_wait_ns * 2.0 >= bill.blocked_ns as f64
        {
            let blocked_ns = request_wait_ns.min(bill.blocked_ns as f64);
            let lost_ns = blocked_ns.min((bill.until_ns - bill.since_ns) as f64);
            let harm = Harm { blocked_ns, lost_ns, ..harm(request_wait_ns) };
            harms.add(Cause::FewRequests, &disk.name, None, harm);
        } else {
            // A thread with one I/O at a time waits for the other threads, and not for itself.
            let is_shallow = bill.blocked_ns as f64 * 1.5 >= latency_ns;
            let own_ns = if is_shallow { charges.siblings_ns } else { 0.0 };
            if slows(charges.equals_ns + own_ns, SHARED_QUEUE) {
                harms.add(Cause::QueueWait, &disk.name, None, harm(charges.equals_ns + own_ns));
            }
        }
    }
}

/// Whether that much of the bill makes its I/Os `factor` times slower.
fn slows(bill: &Bill, ns: f64, factor: f64) -> bool {
    ns >= bill.latency_ns as f64 * (1.0 - 1.0 / factor) && ns >= LEAST_DELAY_NS * bill.ios as f64
}

fn mean_ns(bill: &Bill) -> f64 {
    bill.latency_ns as f64 / bill.ios as f64
}

/// Whether it shows the victim's latency with nobody else in its way.
fn is_calm(bill: &Bill, others_ns: f64) -> bool {
    bill.ios >= 4
        && bill.blocked_ns > 0
        && (others_ns + bill.slow_ns[0]) * 10.0 < bill.latency_ns as f64
}

/// With room for rounding.
fn most_shared_ns(bill: &Bill) -> f64 {
    bill.claimed_ns * 1.001 + 1.0
}

/// False if it cannot matter whose the shares are. `calm_ns` is the victim's best so far.
fn needs_shares(bill: &Bill, calm_ns: Option<f64>) -> bool {
    let (shared_ns, least_factor) =
        (most_shared_ns(bill), IN_QUEUE.min(SHARED_QUEUE).min(IN_DRIVER));
    let may_be_calm = is_calm(bill, 0.0) && !is_calm(bill, shared_ns);
    slows(bill, shared_ns + bill.idle_wait_ns, least_factor)
        || (may_be_calm && calm_ns.is_none_or(|calm_ns| mean_ns(bill) < calm_ns))
}

/// All of the scheduler's requests were in the driver, so it was the limit and the disk was not.
fn has_too_few_requests(disk: &Disk, most_in_driver: u32) -> bool {
    disk.device.scheduler.as_deref().is_some_and(|name| name != "none")
        && disk.device.nr_requests.is_some_and(|limit| i64::from(most_in_driver) >= limit)
}

#[cfg(test)]
mod tests {
    use super::super::harm::Harms;
    use super::super::observe::Found;
    use super::*;
    use crate::contention::tests::{WINDOW_NS, norms_of, serial_disk};
    use crate::recording::stack::Stacks;
    use crate::time::Period;

    #[test]
    fn the_shares_that_are_not_worked_out_change_nothing() {
        let (mut harms, mut calms) = (0, 0);
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (parties, count) = (random.u32(1..8), random.usize(500..4000));
            let request = |_| {
                let party = random.u32(..parties).min(random.u32(..parties));
                let queue_ns = random.i64(0..5_000_000_000).min(random.i64(0..5_000_000_000));
                (party, queue_ns, 4096, random.i64(900_000..1_100_000))
            };
            let disk = serial_disk(parties, (0..count).map(request).collect(), 1 << (seed % 5));
            let (norms, stacks) = (norms_of(&disk), Stacks::default());
            let mut observe = |needs_shares| {
                let mut observer = Observer {
                    norms: &norms,
                    stacks: &stacks,
                    period: Period::ALWAYS,
                    found: Found::new(Harms::new(WINDOW_NS)),
                };
                observer.judge_bills(&disk, needs_shares);
                let found = (observer.found.harms.finish(|_| true), observer.found.calm_ns);
                (harms, calms) = (harms + found.0.len(), calms + found.1.len());
                format!("{found:?}")
            };
            assert_eq!(observe(needs_shares), observe(|_, _| true), "seed {seed}");
        }
        assert!(harms > 100 && calms > 100, "{harms} harms and {calms} calm times");
    }
}
