//! Harm done in the block layer: a slow disk or flush, a neighbour, writeback, or the queue.

use rustc_hash::FxHashMap;

use super::harm::{Cause, Harm};
use super::observe::Observer;
use crate::contention::{Bill, Disk, Owner, Relation, Role, Stage, Usage, Window, each_bill};

/// A cause must make I/O this many times slower. Time in the queue is measured outright, while
/// time in the driver rests on what is usual, and varies by itself.
const IN_QUEUE: f64 = 2.0;
const SHARED_QUEUE: f64 = 3.0;
const IN_DRIVER: f64 = 3.0;
const SLOW_DISK: f64 = 4.0;
/// And add this much to each, which a busy CPU could not.
const LEAST_DELAY_NS: f64 = 1e6;
/// An aggressor asks this many times more of the disk than its victim. Equals are not to blame.
const HEAVIER: f64 = 2.0;
const LEVELS: [Relation; 3] = [Relation::Cgroup, Relation::Name, Relation::Process];

/// At each of [`LEVELS`], the group that each party is in.
struct Groups([Vec<usize>; 3]);

impl Groups {
    fn of(disk: &Disk) -> Self {
        Self(LEVELS.map(|level| {
            let mut first = FxHashMap::default();
            let parties = disk.parties.all.iter().enumerate();
            parties
                .map(|(number, party)| *first.entry(party.owner.at(level)).or_insert(number))
                .collect()
        }))
    }

    fn usage(&self, window: &Window) -> [Vec<Usage>; 3] {
        self.0.each_ref().map(|groups| {
            let mut sums = vec![Usage::default(); groups.len()];
            groups.iter().zip(&window.usage).for_each(|(&group, &usage)| sums[group].add(usage));
            sums
        })
    }
}

/// The total, and the largest part with its party.
type GroupShare = (f64, (i64, usize));

/// Where one bill's waiting went.
#[derive(Default)]
struct Shares {
    /// By whether it is writeback, level and group.
    aggressors: FxHashMap<(bool, usize, usize), GroupShare>,
    aggressors_in_queue_ns: f64,
    /// In the queue, behind equals or nothing at all.
    equals_ns: f64,
    /// In the queue, behind its process's other threads or other processes of its name.
    siblings_ns: f64,
    others_ns: f64,
}

impl Observer<'_> {
    pub(super) fn at_disk(&mut self, disk: &Disk) {
        let groups = Groups::of(disk);
        each_bill(disk, self.norms, self.period, |window| {
            let usage = groups.usage(window);
            for bill in &window.bills {
                self.judge(disk, window, bill, &shares(disk, bill, &groups, &usage));
            }
        });
    }

    fn judge(&mut self, disk: &Disk, window: &Window, bill: &Bill, shares: &Shares) {
        let (victim, latency_ns) = (&disk.parties.all[bill.victim].owner, bill.latency_ns as f64);
        let slows = |ns: f64, factor: f64| {
            ns >= latency_ns * (1.0 - 1.0 / factor) && ns >= LEAST_DELAY_NS * bill.ios as f64
        };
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
        let aggressors_ns: f64 = shares.aggressors.values().map(|&(ns, _)| ns).sum();
        let is_in_queue = shares.aggressors_in_queue_ns * 2.0 >= aggressors_ns;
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
            || (aggressors_ns > shares.equals_ns
                && slows(aggressors_ns + shares.equals_ns, SHARED_QUEUE))
        {
            let largest_ns = shares.aggressors.values().map(|&(ns, _)| ns).fold(0.0, f64::max);
            for (&(is_writeback, level, _), &(ns, (_, party))) in &shares.aggressors {
                // Beside the largest, a small share is a bystander's.
                if ns * 4.0 >= largest_ns {
                    let process = &disk.parties.all[party].owner;
                    let cause =
                        if is_writeback { Cause::WritebackBurst } else { Cause::NoisyNeighbour };
                    let harm = Harm { process: Some(process.clone()), ..harm(ns) };
                    harms.add(cause, &disk.name, Some(process.at(LEVELS[level])), harm);
                }
            }
        } else if bill.blocked_ns > 0
            && has_too_few_requests(disk, window)
            && request_wait_ns * 2.0 >= bill.blocked_ns as f64
        {
            let blocked_ns = request_wait_ns.min(bill.blocked_ns as f64);
            let lost_ns = blocked_ns.min((bill.until_ns - bill.since_ns) as f64);
            let harm = Harm { blocked_ns, lost_ns, ..harm(request_wait_ns) };
            harms.add(Cause::FewRequests, &disk.name, None, harm);
        } else {
            // A thread with one I/O at a time waits for the other threads, and not for itself.
            let is_shallow = bill.blocked_ns as f64 * 1.5 >= latency_ns;
            let own_ns = if is_shallow { shares.siblings_ns } else { 0.0 };
            if slows(shares.equals_ns + own_ns, SHARED_QUEUE) {
                harms.add(Cause::QueueWait, &disk.name, None, harm(shares.equals_ns + own_ns));
            }
        }

        if bill.ios >= 4 && bill.blocked_ns > 0 && (shares.others_ns + slow_ns) * 10.0 < latency_ns
        {
            let key = (disk.name.clone(), victim.group());
            let calm_ns = self.found.calm_ns.entry(key).or_insert(f64::MAX);
            *calm_ns = calm_ns.min(latency_ns / bill.ios as f64);
        }
    }
}

/// All of the scheduler's requests were in the driver, so it was the limit and the disk was not.
fn has_too_few_requests(disk: &Disk, window: &Window) -> bool {
    disk.device.scheduler.as_deref().is_some_and(|name| name != "none")
        && disk.device.nr_requests.is_some_and(|limit| i64::from(window.most_in_driver) >= limit)
}

fn shares(disk: &Disk, bill: &Bill, groups: &Groups, usage: &[Vec<Usage>; 3]) -> Shares {
    let victim = &disk.parties.all[bill.victim];
    let mut shares = Shares { equals_ns: bill.idle_wait_ns, ..Shares::default() };
    for (number, party) in disk.parties.all.iter().enumerate() {
        let [queue_ns, device_ns] =
            [Stage::Queue, Stage::Device].map(|stage| bill.waits[stage as usize].shares_ns[number]);
        let ns = queue_ns + device_ns;
        if ns < 1.0 {
            continue;
        }
        let relation = party.owner.relation_to(&victim.owner);
        let is_kin = matches!(relation, Relation::Itself | Relation::Process);
        let level = LEVELS.iter().position(|&level| level == relation);
        let is_heavier = level.is_some_and(|level| {
            let [its, victims] =
                [number, bill.victim].map(|party| usage[level][groups.0[level][party]]);
            its.cost_ns >= HEAVIER * victims.cost_ns
                && (its.requests >= HEAVIER * victims.requests
                    || its.bytes >= HEAVIER * victims.bytes)
        });
        // A task's reads suffer from its own writeback too, but its syncs are waiting for that.
        let is_writeback = party.role == Role::Writeback;
        let is_burst = is_writeback
            && (victim.role == Role::Data
                || (victim.role == Role::Upkeep && !is_kin && relation != Relation::Unknown));
        if is_burst || (is_heavier && !is_writeback) {
            let level = level.unwrap_or(level_of(&party.owner));
            let share = shares.aggressors.entry((is_writeback, level, groups.0[level][number]));
            let (total_ns, largest) = share.or_default();
            (*total_ns, *largest) = (*total_ns + ns, (ns as i64, number).max(*largest));
            shares.aggressors_in_queue_ns += queue_ns;
        } else if is_kin {
            let is_sibling = relation == Relation::Process || bill.has_other_threads;
            shares.siblings_ns += if is_sibling { queue_ns } else { 0.0 };
        } else if !is_writeback {
            shares.equals_ns += queue_ns;
        }
        shares.others_ns += if relation == Relation::Itself && !is_burst { 0.0 } else { ns };
    }
    shares
}

fn level_of(owner: &Owner) -> usize {
    usize::from(!owner.has_own_cgroup())
}
