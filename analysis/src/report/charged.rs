//! Gives what `share_steps.sql` does, without a row for each share.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use rustc_hash::FxHashMap;

use super::disks::Disks;
use super::victims::{self, Heaviest, Sums, Victim};
use crate::contention::{Baselines, Disk, Source, each_charges};
use crate::model::owner::{Owner, Relation};
use crate::model::recording::Recording;
use crate::model::selection::Selection;

/// With the room that its list has to spare.
const BYTES_PER_SUM: u64 = 2 * size_of::<(i64, i64, i64)>() as u64;
const BYTES_PER_PAIR: u64 = 256;

/// Whose waits are shared out, and how they are summed.
pub struct Question<'a> {
    pub selection: &'a Selection,
    pub cgroups: BTreeSet<Option<String>>,
    /// If owners are processes, theirs.
    pub pids: Option<BTreeSet<Option<i64>>>,
    pub disks: &'a Disks,
    pub step_ns: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Payer {
    /// By its position among the owners.
    Neighbour(usize),
    Itself,
    Others,
    Nobody,
}

/// Those of one disk in one segment.
pub struct OfDisk {
    disk: usize,
    /// By party.
    owners: Vec<Owner>,
    /// A victim's party, who pays, and one of [`Sums`].
    sums: Vec<(usize, Payer, (i64, i64, i64))>,
}

impl Question<'_> {
    /// `None` if it has no wait that was asked about.
    pub fn share_out(
        &self,
        mut disk: Disk,
        baselines: &Baselines,
        recording: &Recording,
    ) -> Option<OfDisk> {
        let position = self.disks.shown.iter().position(|shown| shown.name == disk.name)?;
        let is_victim = |owner: &Owner| {
            self.cgroups.contains(&owner.cgroup)
                && self.pids.as_ref().is_none_or(|pids| pids.contains(&owner.pid))
                && self.selection.selects(owner, recording.directory())
        };
        let are_victims = Vec::from_iter(disk.parties.all.iter().map(|it| is_victim(&it.owner)));
        disk.ios.retain(|io| are_victims[io.party as usize]);
        disk.ios.first()?;
        let parties = &disk.parties.all;
        let shown = |owner: &Owner| if self.pids.is_some() { owner.clone() } else { owner.group() };
        let (owners, mut sums) =
            (Vec::from_iter(parties.iter().map(|it| shown(&it.owner))), vec![]);
        let payer = |source, victim: usize| match source {
            Source::Party(party) if owners[party] == owners[victim] => Payer::Itself,
            Source::Party(party) => {
                let is_itself = |relation| relation == Relation::Itself;
                let is_own = is_itself(parties[party].owner.relation_to(&parties[victim].owner))
                    && !owners[party].does_other_work_than(&owners[victim]);
                if is_own { Payer::Itself } else { Payer::Neighbour(party) }
            }
            Source::Others => Payer::Others,
            Source::Nobody => Payer::Nobody,
        };
        let _whole = each_charges(&disk, baselines, recording.period, |charges| {
            let step = charges.start_ns.div_euclid(1000) * 1000 / self.step_ns;
            sums.extend(charges.shares_ns.iter().map(|&(source, ns)| {
                (charges.victim, payer(source, charges.victim), (step, ns, charges.blocked.of(ns)))
            }));
            ControlFlow::Continue(())
        });
        Some(OfDisk { disk: position, owners, sums })
    }
}

#[derive(Default)]
pub struct Charged {
    owners: Vec<Owner>,
    positions: FxHashMap<Owner, usize>,
    /// By the disk's position among those shown, the victim's among the owners, and who pays.
    pairs: FxHashMap<(usize, usize, Payer), Sums>,
    sums: u64,
}

impl Charged {
    pub fn add(&mut self, OfDisk { disk, owners, sums }: OfDisk) {
        let mut known = vec![None; owners.len()];
        for (victim, payer, (step, wait_ns, blocked_ns)) in sums {
            let mut position =
                |party: usize| *known[party].get_or_insert_with(|| self.position(&owners[party]));
            let payer = match payer {
                Payer::Neighbour(party) => Payer::Neighbour(position(party)),
                payer => payer,
            };
            let key = (disk, position(victim), payer);
            let pair = self.pairs.entry(key).or_default();
            match pair.last_mut().filter(|last| last.0 == step) {
                Some(last) => *last = (step, last.1 + wait_ns, last.2 + blocked_ns),
                None => {
                    pair.push((step, wait_ns, blocked_ns));
                    self.sums += 1;
                }
            }
        }
    }

    fn position(&mut self, owner: &Owner) -> usize {
        *self.positions.entry(owner.clone()).or_insert_with(|| {
            self.owners.push(owner.clone());
            self.owners.len() - 1
        })
    }

    pub fn bytes_held(&self) -> u64 {
        self.sums * BYTES_PER_SUM + self.pairs.len() as u64 * BYTES_PER_PAIR
    }

    pub fn into_victims(self, disks: &Disks) -> Vec<Victim> {
        let mut by_victim = BTreeMap::<_, Vec<_>>::new();
        for ((disk, victim, payer), sums) in self.pairs {
            by_victim.entry((disk, &self.owners[victim])).or_default().push((payer, sums));
        }
        let share = |(payer, mut sums): (Payer, Sums)| {
            let (kind, neighbour) = match payer {
                Payer::Neighbour(who) => ("neighbour", Some(self.owners[who].clone())),
                Payer::Itself => ("itself", None),
                Payer::Others => ("others", None),
                Payer::Nobody => ("nobody", None),
            };
            // A segment also has I/Os that were queued before it.
            sums.sort();
            ((kind.to_owned(), neighbour), victims::joined(&sums, 1))
        };
        let mut heaviest = Heaviest::default();
        for ((disk, owner), pairs) in by_victim {
            let (disk, shares) = (disks.shown[disk].name.clone(), pairs.into_iter().map(share));
            heaviest.offer(Victim { disk, owner: owner.clone(), shares: shares.collect() });
        }
        heaviest.finish()
    }
}
