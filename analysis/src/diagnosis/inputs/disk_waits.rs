//! Each party's waits at a disk in each window, with whom it waited for.

use std::collections::BTreeMap;

use super::attribution::{Aggressor, Attribution, Attributor};
use super::shares_needed::{Foreseen, burst_slows, is_uncontended, mean_ns, most_shared_ns, slows};
use crate::contention::{Baseline, Baselines, Ceiling, Disk, IoWaits, Party, Role, each_window};
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::scope::Scope;
use crate::diagnosis::thresholds::{
    BYSTANDER_FACTOR, IN_DRIVER_FACTOR, IN_QUEUE_SHARE, NEIGHBOUR_FACTOR, ONE_NEIGHBOUR_SHARE,
    SHARED_QUEUE_FACTOR,
};
use crate::model::owner::{Owner, Relation};
use crate::model::recording::DiskName;
use crate::time::Period;

/// The I/Os that one party queued to one disk in one window.
///
/// Whom they waited for is worked out only where that can matter, as it is most of the work.
pub struct DiskWaits<'a> {
    pub disk: &'a Disk,
    pub baseline: &'a Baseline,
    /// The same for all parties, and in every segment.
    pub window_start_ns: i64,
    /// The one that the disk's rate sat on.
    pub ceiling: Option<Ceiling>,
    pub waits: &'a IoWaits,
    /// The aggressors that are to blame. There are none unless they made it clearly slower.
    pub aggressors: Vec<Aggressor>,
    /// In the queue, behind equals or nothing at all.
    pub equals_ns: f64,
    /// In the queue, behind its process's other threads or other processes of its name.
    pub siblings_ns: f64,
    /// At either stage, behind discards and behind an array's own threads.
    pub discards_ns: f64,
    pub array_ns: f64,
    /// The most requests that the driver held meanwhile.
    pub most_in_driver: u32,
}

impl DiskWaits<'_> {
    pub fn scope(&self) -> Scope {
        Scope::Disk(self.disk.name.clone())
    }

    pub fn victim(&self) -> &Party {
        &self.disk.parties.all[self.waits.victim]
    }

    /// Whether that much of their time makes the I/Os `factor` times slower.
    pub fn slows(&self, ns: f64, factor: f64) -> bool {
        slows(self.waits, ns, factor)
    }

    /// That much of their time as a harm.
    pub fn harm(&self, excess_ns: f64) -> Harm {
        let waits = self.waits;
        let part = excess_ns / waits.latency_ns as f64;
        Harm {
            victim: self.victim().owner.clone(),
            since_ns: waits.since_ns,
            until_ns: waits.until_ns,
            blocked_ns: part * waits.blocked_ns as f64,
            lost_ns: part * waits.latency_ns.min(waits.until_ns - waits.since_ns) as f64,
            count: waits.ios as f64,
            total_ns: waits.latency_ns as f64,
            reads_ns: waits.reads_ns as f64,
            excess_ns,
            is_spread: waits.is_spread,
            ..Harm::default()
        }
    }

    /// Adds the aggressor's share as a harm, with it as the culprit.
    pub fn blame(&self, aggressor: &Aggressor, harms: &mut Harms) {
        let process = &self.disk.parties.all[aggressor.largest.1].owner;
        let after_burst_ns = self.waits.after_burst_ns.min(aggressor.total_ns);
        let harm = Harm {
            process: Some(process.clone()),
            after_burst_ns,
            ..self.harm(aggressor.total_ns)
        };
        harms.add(self.scope(), Some(process.at(aggressor.level)), harm);
    }
}

/// By disk, group of owners and owner, the best mean latency with nobody else in the way.
#[derive(Debug, Default)]
pub struct UncontendedLatency(BTreeMap<(DiskName, Owner), BTreeMap<Owner, f64>>);

impl UncontendedLatency {
    /// The best in the group, leaving out the owners that are part of `except`.
    pub fn mean_ns(&self, disk: &DiskName, group: &Owner, except: Option<&Owner>) -> Option<f64> {
        let owners = self.0.get(&(disk.clone(), group.clone()))?.iter();
        let counted = owners.filter(|(owner, _)| except.is_none_or(|it| !owner.is_part_of(it)));
        counted.map(|(_, &ns)| ns).reduce(f64::min)
    }

    pub fn merge(&mut self, other: Self) {
        for ((disk, _), owners) in other.0 {
            owners.into_iter().for_each(|(owner, ns)| self.add(&disk, owner, ns));
        }
    }

    fn add(&mut self, disk: &DiskName, owner: Owner, ns: f64) {
        let owners = self.0.entry((disk.clone(), owner.group())).or_default();
        owners.entry(owner).and_modify(|best_ns| *best_ns = best_ns.min(ns)).or_insert(ns);
    }
}

/// Visits them window by window, and adds to `uncontended`. Shares are worked out for those that
/// `needs_shares` picks, and [`super::shares_matter`] picks the fewest.
pub fn each_disk_waits(
    disk: &Disk,
    baselines: &Baselines,
    period: Period,
    needs_shares: impl Fn(&IoWaits, Foreseen) -> bool,
    uncontended: &mut UncontendedLatency,
    mut visit: impl FnMut(&DiskWaits),
) {
    let (parties, mut attributor) = (&disk.parties.all, Attributor::new(disk));
    let mut best_ns = vec![None; parties.len()];
    let baseline = baselines.disk(&disk.name);
    let has_upkeep = parties.iter().any(|party| matches!(party.role, Role::Discard | Role::Array));
    each_window(disk, baselines, period, |window, sharer| {
        let window_start_ns = window.start_ns - window.start_ns.rem_euclid(baselines.window_ns);
        let ceiling = baseline.ceiling(window.number);
        let (usage, most_in_driver) = sharer.usage(window);
        attributor.begin_window(&usage);
        let is_wanted = |waits: &IoWaits, others_ns| {
            needs_shares(waits, Foreseen { others_ns, best_ns: best_ns[waits.victim], has_upkeep })
        };
        let in_doubt = window.waits.iter().map(|it| is_wanted(it, 0.0) && !is_wanted(it, f64::MAX));
        let least_ns = attributor.least_of_others(window, &Vec::from_iter(in_doubt), sharer);
        let are_wanted = window.waits.iter().zip(least_ns).map(|(waits, ns)| is_wanted(waits, ns));
        let are_wanted = Vec::from_iter(are_wanted);
        sharer.share_out(window, &are_wanted, &mut |waits, shares| {
            let attribution = match shares {
                Some(shares) => attributor.attribute(waits, shares),
                None => Attribution {
                    equals_ns: waits.idle_wait_ns,
                    others_ns: most_shared_ns(waits),
                    ..Attribution::default()
                },
            };
            let Attribution { equals_ns, siblings_ns, others_ns, discards_ns, array_ns, .. } =
                attribution;
            let mut aggressors = aggressors_to_blame(waits, attribution);
            if ceiling.is_some() && is_shared_demand(parties, waits, &aggressors) {
                aggressors.retain(|aggressor| aggressor.is_writeback);
            }
            visit(&DiskWaits {
                disk,
                baseline,
                window_start_ns,
                ceiling,
                waits,
                aggressors,
                equals_ns,
                siblings_ns,
                discards_ns,
                array_ns,
                most_in_driver,
            });
            if is_uncontended(waits, others_ns) {
                let best_ns = best_ns[waits.victim].get_or_insert(f64::MAX);
                *best_ns = best_ns.min(mean_ns(waits));
            }
        });
    });
    for (party, best_ns) in parties.iter().zip(best_ns) {
        if let Some(ns) = best_ns {
            uncontended.add(&disk.name, party.owner.clone(), ns);
        }
    }
}

fn aggressors_to_blame(waits: &IoWaits, attribution: Attribution) -> Vec<Aggressor> {
    let Attribution { mut aggressors, aggressors_in_queue_ns, equals_ns, .. } = attribution;
    let shares_ns = aggressors.iter().map(|aggressor| aggressor.total_ns);
    let (all_ns, largest_ns) = (shares_ns.clone().sum::<f64>(), shares_ns.fold(0.0, f64::max));
    let is_in_queue = aggressors_in_queue_ns >= IN_QUEUE_SHARE * all_ns;
    let is_of_burst = |one: &Aggressor| waits.writers.iter().any(|it| it.0 == one.largest.1);
    let factor = if is_in_queue { NEIGHBOUR_FACTOR } else { IN_DRIVER_FACTOR };
    let are_to_blame = slows(waits, all_ns, factor)
        || (aggressors.iter().any(is_of_burst) && burst_slows(waits, all_ns))
        || (all_ns > equals_ns && slows(waits, all_ns + equals_ns, SHARED_QUEUE_FACTOR));
    aggressors.retain(|one| are_to_blame && one.total_ns * BYSTANDER_FACTOR >= largest_ns);
    aggressors
}

/// Whether no one neighbour took the disk to its ceiling: it was many, or the victim's own service.
fn is_shared_demand(parties: &[Party], waits: &IoWaits, aggressors: &[Aggressor]) -> bool {
    let victim = &parties[waits.victim].owner;
    let is_neighbour = |one: &&Aggressor| {
        one.level == Relation::Cgroup
            || !victim.has_own_cgroup()
            || parties[one.largest.1].owner.cgroup != victim.cgroup
    };
    aggressors.iter().filter(is_neighbour).all(|one| one.load_share < ONE_NEIGHBOUR_SHARE)
}
