//! The significant harms of one cause with one scope and culprit, and its symptoms.

use std::collections::{BTreeMap, BTreeSet};

use super::harm::{Harm, Suspect, total};
use super::parties::Parties;
use super::profile::Profile;
use super::thresholds::{LEAST_CHOSEN_NS, LEAST_LOST_NS};
use crate::model::filter::Filter;
use crate::model::owner::{Owner, Relation};
use crate::model::recording::{Directory, DiskName};
use crate::model::selection::Selection;

pub struct Incident {
    /// Its position in the list of causes.
    pub cause: usize,
    pub profile: Profile,
    pub suspect: Suspect,
    /// Each in order of time, and none empty.
    pub episodes: Vec<Vec<Harm>>,
    /// The names of the causes that it produced, by their position in the list.
    pub symptoms: BTreeMap<usize, &'static str>,
    /// The devices on which it explains any harm.
    pub symptom_devices: BTreeSet<DiskName>,
    /// Time that tasks lost to its symptoms, and that its own harms leave out.
    pub consequences: Vec<Harm>,
    /// Its culprit's other ways of holding tasks up, whose time is among those consequences.
    pub joined: Vec<Incident>,
}

impl Incident {
    pub fn own_harms(&self) -> impl Iterator<Item = &Harm> + Clone {
        self.episodes.iter().flatten()
    }

    /// Its own and its consequences.
    pub fn harms(&self) -> impl Iterator<Item = &Harm> + Clone {
        self.own_harms().chain(&self.consequences)
    }

    /// Who makes up the culprit, each as exact as it must be to tell it from the victim.
    pub fn members(&self) -> BTreeSet<Owner> {
        let Some(culprit) = &self.suspect.culprit else { return BTreeSet::new() };
        let level = if culprit.pid.is_some() { Relation::Process } else { Relation::Name };
        let is_job = self.profile.is_contention() && culprit.comm.is_some();
        let processes = self.own_harms().filter(|_| is_job).filter_map(|it| it.process.as_ref());
        let processes = BTreeSet::from_iter(processes).into_iter();
        processes.map(|process| process.at(level)).chain([culprit.clone()]).collect()
    }

    pub fn blocked_ns(&self) -> f64 {
        self.harms().map(|harm| harm.blocked_ns).sum()
    }

    pub fn worst_episode(&self) -> &[Harm] {
        let weight = |harms: &&Vec<Harm>| {
            let sum = total(harms.iter());
            (sum.blocked_ns as i64, sum.excess_ns as i64, sum.count as i64)
        };
        self.episodes.iter().max_by_key(weight).map_or(&[], Vec::as_slice)
    }

    /// Itself if `narrow` leaves anything of it, and otherwise what it leaves of one that was joined.
    pub fn narrowed(mut self, narrow: &impl Fn(&mut Self) -> bool) -> Option<Self> {
        let joined = std::mem::take(&mut self.joined);
        match narrow(&mut self) {
            true => Some(self),
            false => joined.into_iter().find_map(|other| other.narrowed(narrow)),
        }
    }

    /// Keeps what the chosen victims suffered, and says whether that is still a finding. If they
    /// suffered only its consequences, its own harms stay whoever's they are.
    pub fn narrow_to(&mut self, selection: &Selection, directory: &Directory) -> bool {
        let is_chosen = |harm: &Harm| selection.selects(&harm.victim, directory);
        let least_ns = if self.harms().all(is_chosen) { LEAST_LOST_NS } else { LEAST_CHOSEN_NS };
        self.consequences.retain(is_chosen);
        if self.consequences.is_empty() || self.own_harms().any(is_chosen) {
            self.episodes.iter_mut().for_each(|harms| harms.retain(is_chosen));
            self.episodes.retain(|harms| !harms.is_empty());
        }
        !self.episodes.is_empty()
            && (!self.profile.class.is_judged_by_time() || self.blocked_ns() >= least_ns)
    }

    /// A job that runs flat out makes the contention that it meets. It is a victim only if nobody
    /// else is.
    pub fn set_bulk_victims_aside(&mut self, parties: &Parties) {
        let host = self.suspect.scope.host();
        let is_felt = |harm: &Harm| !parties.is_bulk(host, &harm.victim);
        let felt = total(self.own_harms().filter(|harm| is_felt(harm)));
        if self.profile.is_contention() && felt.blocked_ns >= LEAST_LOST_NS {
            self.consequences.retain(is_felt);
            self.episodes.iter_mut().for_each(|harms| harms.retain(is_felt));
            self.episodes.retain(|harms| !harms.is_empty());
        }
    }

    /// Whether it is on the chosen hosts and devices. One without a device of its own is on those
    /// whose harms it explains, or choosing a device would hide the reason for them.
    pub fn is_within(&self, selection: &Selection, filter: &Filter) -> bool {
        let scope = &self.suspect.scope;
        match scope.device() {
            Some(disk) => filter.has_disk(disk),
            None if filter.stacks().is_empty() => selection.has_host(scope.host()),
            None => self.symptom_devices.iter().any(|disk| filter.has_disk(disk)),
        }
    }
}
