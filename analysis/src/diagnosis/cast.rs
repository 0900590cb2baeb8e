//! Who is named in an incident: the culprit and the victim, as people would name them.

use std::collections::{BTreeMap, BTreeSet};

use super::harm::{Harm, heaviest};
use super::incident::Incident;
use super::parties::Parties;
use super::profile::Blames;
use super::thresholds::{BULK_WEIGHT, BYSTANDER_FACTOR};
use crate::model::owner::{Owner, Relation};

/// A finding lists at most this many processes of a party.
const MAX_PIDS: usize = 64;

/// The parties in full.
pub struct Cast {
    /// All that counts as the victim: a cgroup, the processes of one name, or one of them.
    pub victim: Owner,
    /// Those within it that do not: the culprit, and bulk jobs.
    pub not_victims: BTreeSet<Owner>,
    pub victim_pids: Vec<i64>,
    pub culprit_pids: Vec<i64>,
    pub culprits_parent: Option<Owner>,
}

/// One name for each.
pub struct Names {
    pub culprit: Option<Owner>,
    /// The culprit's heaviest process.
    pub process: Option<Owner>,
    pub victim: Owner,
    pub other_victims: usize,
}

impl Cast {
    pub fn of(incident: &Incident, parties: &Parties) -> (Self, Names) {
        let (host, profile) = (incident.suspect.scope.host(), incident.profile);
        let process = heaviest(incident.own_harms(), |harm| harm.process.clone());
        let process = process.map(|(owner, _)| owner);
        // A victim in the culprit's cgroup, or in none, needs its process to be told apart.
        let name = |harm: &Harm| {
            let relation = process.as_ref().map(|process| match profile.is_contention() {
                true => harm.victim.relation_by_work_to(process),
                false => harm.victim.relation_to(process),
            });
            let needs_process = matches!(relation, Some(Relation::Name | Relation::Process))
                && profile.blames != Blames::VictimsCgroup;
            Some(if needs_process { harm.victim.clone() } else { harm.victim.group() })
        };
        // At a disk, a program's processes are one victim.
        let party = |harm: &Harm| {
            name(harm)
                .map(|it| if profile.is_contention() { Owner { pid: None, ..it } } else { it })
        };
        let is_bulk = |owner: &Owner| parties.is_bulk(host, owner);
        let felt = incident.harms().filter(|harm| harm.blocked_ns > 0.0 && !is_bulk(&harm.victim));
        let (felt, all) = (heaviest(felt, party), heaviest(incident.harms(), party));
        let is_notable = |(_, sum): &(Owner, Harm)| {
            all.as_ref().is_some_and(|(_, most)| sum.blocked_ns >= BULK_WEIGHT * most.blocked_ns)
        };
        let whole =
            felt.filter(is_notable).or(all.clone()).map(|(owner, _)| owner).unwrap_or_default();
        let own = incident.harms().filter(|harm| party(harm).as_ref() == Some(&whole));
        let victim = heaviest(own.clone(), name).map(|(owner, _)| owner).unwrap_or_default();

        let sufferers = BTreeSet::from_iter(own.clone().map(|harm| &harm.victim));
        let culprits = incident.own_harms().filter_map(|harm| harm.process.as_ref());
        let not_victims = culprits.clone().chain(parties.owners(host).filter(|it| is_bulk(it)));
        let not_victims = not_victims.filter(|owner| {
            profile.is_contention()
                && owner.pid.is_some()
                && owner.is_part_of(&whole)
                && !sufferers.contains(owner)
        });
        let mut parents =
            culprits.map(|owner| parties.get(host, owner).and_then(|it| it.parent.as_ref()));
        let parent = parents.next().flatten().filter(|&first| parents.all(|it| it == Some(first)));
        let culprit_pids = main_pids(incident.own_harms(), |harm| harm.process.as_ref()?.pid);
        let cast = Self {
            not_victims: not_victims.take(MAX_PIDS).cloned().collect(),
            victim_pids: main_pids(own, |harm| harm.victim.pid),
            culprits_parent: parent.filter(|_| culprit_pids.len() > 1).cloned(),
            culprit_pids,
            victim: whole,
        };

        let blocked = incident.harms().filter(|harm| harm.blocked_ns > 0.0);
        let victims = BTreeSet::from_iter(blocked.filter_map(name));
        let names_a_process = victims.iter().any(|victim| victim.pid.is_some());
        let (mut culprit, process) =
            (incident.suspect.culprit.clone(), process.map(|it| parties.titled(host, it)));
        if culprit.as_ref().is_some_and(|owner| owner.comm.is_some() || names_a_process) {
            culprit = process.clone().or(culprit);
        }
        (cast, Names { culprit, process, victim, other_victims: victims.len().saturating_sub(1) })
    }

    pub fn is_victim(&self, owner: &Owner) -> bool {
        owner.is_part_of(&self.victim) && !self.not_victims.contains(owner)
    }
}

/// Those of the harms' processes that are more than bystanders, in order.
fn main_pids<'a>(harms: impl Iterator<Item = &'a Harm>, pid: fn(&Harm) -> Option<i64>) -> Vec<i64> {
    let mut sums = BTreeMap::<i64, f64>::new();
    for (pid, harm) in harms.filter_map(|harm| Some((pid(harm)?, harm))) {
        *sums.entry(pid).or_default() += harm.blocked_ns;
    }
    let most_ns = sums.values().copied().fold(0.0, f64::max);
    sums.retain(|_, ns| *ns * BYSTANDER_FACTOR >= most_ns);
    sums.into_keys().take(MAX_PIDS).collect()
}
