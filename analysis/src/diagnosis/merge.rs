//! Joins harms into incidents, keeps those that matter, and puts symptoms under their roots.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};

use super::cause::Cause;
use super::episode::{self, Episode};
use super::harm::{Harm, Suspect, total};
use super::incident::Incident;
use super::pass::Observed;
use super::profile::Class;
use super::scope::Scope;
use super::symptom::Symptom;
use super::thresholds::{COVERED_ONE_IN, LEAST_LOST_NS};
use crate::model::owner::Owner;
use crate::model::periods::Periods;
use crate::model::recording::DiskName;
use crate::model::recording::stack::Stacks;

/// One cause with one scope and culprit.
struct Candidate<'a> {
    /// In the list of causes.
    position: usize,
    cause: &'a dyn Cause,
    suspect: Suspect,
    /// Its device and all beneath that.
    stack: BTreeSet<DiskName>,
    victims: BTreeSet<Owner>,
}

/// An incident that may explain later candidates.
struct Root<'a> {
    candidate: Candidate<'a>,
    incident: Incident,
    /// Its harms' times, with a window on either side.
    covered: Periods,
    /// The victims whose sleeps it has counted, as its own harms or as consequences.
    sleepers: BTreeSet<Owner>,
}

/// Takes the harms out of `observed`.
pub fn incidents(observed: &mut Observed, stacks: &Stacks, window_ns: i64) -> Vec<Incident> {
    let mut candidates = Vec::new();
    for (position, (cause, harms)) in observed.causes.iter_mut().enumerate() {
        for (suspect, harms) in std::mem::take(harms) {
            let stack = suspect.scope.device().map(|disk| stacks.beneath(disk)).unwrap_or_default();
            let victims = harms.iter().map(|harm| harm.victim.group()).collect();
            candidates
                .push((Candidate { position, cause: &**cause, suspect, stack, victims }, harms));
        }
    }
    let (uncontended, mut roots) = (&observed.uncontended, Vec::<Root>::new());
    for (candidate, mut harms) in roots_first(candidates) {
        let mut has_other_cause = false;
        for root in roots.iter_mut().filter(|root| root.candidate.explains(&candidate)) {
            has_other_cause |= root.absorb(&candidate, &mut harms);
        }
        let mut episodes = episode::split(harms);
        if candidate.cause.profile().class.is_judged_by_time() {
            episodes.iter_mut().for_each(episode::drop_outliers);
        }
        episodes.retain(|harms| {
            let (scope, culprit) = (&candidate.suspect.scope, candidate.suspect.culprit.as_ref());
            let episode =
                Episode { scope, culprit, harms, has_other_cause, window_ns, uncontended };
            candidate.cause.is_significant(&episode)
        });
        if !episodes.is_empty() {
            roots.push(Root::new(candidate, episodes, window_ns));
        }
    }
    roots.into_iter().map(|root| root.incident).collect()
}

/// Devices go from the bottom of their stacks up, as a volume can show a symptom of whatever is
/// wrong beneath it, and on each the causes go in the order of the list. A candidate with no device
/// comes as late as it can: just before the first that it explains. Unexplained stalls come last.
fn roots_first(candidates: Vec<(Candidate, Vec<Harm>)>) -> Vec<(Candidate, Vec<Harm>)> {
    let (mut ordered, without_device): (Vec<_>, Vec<_>) =
        candidates.into_iter().partition(|(one, _)| one.suspect.scope.device().is_some());
    ordered.sort_by_cached_key(|(one, _)| {
        let height = if one.cause.acts_beneath() { 1 } else { one.stack.len() };
        (one.is_unexplained(), height, one.position, one.suspect.scope.device().cloned())
    });
    for (root, harms) in without_device.into_iter().rev() {
        let first_explained = ordered.iter().position(|(other, _)| root.explains(other));
        ordered.insert(first_explained.unwrap_or(ordered.len()), (root, harms));
    }
    ordered
}

impl Candidate<'_> {
    fn is_unexplained(&self) -> bool {
        self.cause.profile().class == Class::Unexplained
    }

    /// Whether this can be the reason for the other, if their times and victims agree.
    fn explains(&self, other: &Self) -> bool {
        let (scope, others_scope) = (&self.suspect.scope, &other.suspect.scope);
        if other.is_unexplained() {
            let is_a_delay = self.cause.profile().class != Class::Misconfiguration;
            return is_a_delay && !self.is_unexplained() && scope.host() == others_scope.host();
        }
        let is_in_reach = match (scope.device(), others_scope.device()) {
            (Some(disk), Some(others_disk)) => {
                other.stack.contains(disk)
                    || (self.cause.acts_beneath() && self.stack.contains(others_disk))
            }
            _ => scope.host() == others_scope.host(),
        };
        // Nobody is to blame for holding on to something while its disk is broken.
        let is_behind_fault = self.cause.profile().class == Class::Fault
            && other.cause.profile().class == Class::Held;
        is_in_reach && (is_behind_fault || self.cause.explains(&self.symptom(other)))
    }

    fn symptom<'a>(&'a self, other: &'a Self) -> Symptom<'a> {
        let devices = self.suspect.scope.device().zip(other.suspect.scope.device());
        Symptom {
            cause: (other.cause as &dyn Any).type_id(),
            class: other.cause.profile().class,
            is_above: devices.is_some_and(|(disk, others_disk)| {
                disk != others_disk && other.stack.contains(disk)
            }),
            is_on_roots_device: devices.is_some(),
            is_by_roots_victim: other
                .suspect
                .culprit
                .as_ref()
                .is_some_and(|one| self.victims.contains(one)),
            culprit: other.suspect.culprit.as_ref(),
            roots_culprit: self.suspect.culprit.as_ref(),
        }
    }
}

impl<'a> Root<'a> {
    fn new(candidate: Candidate<'a>, episodes: Vec<Vec<Harm>>, window_ns: i64) -> Self {
        let spans = episodes.iter().flatten().map(|harm| {
            (harm.since_ns.saturating_sub(window_ns), harm.until_ns.saturating_add(window_ns))
        });
        let covered = spans.collect();
        let slept = episodes.iter().flatten().filter(|_| candidate.cause.counts_sleeps());
        let sleepers = slept.map(|harm| harm.victim.group()).collect();
        let incident = Incident {
            cause: candidate.position,
            profile: candidate.cause.profile(),
            suspect: candidate.suspect.clone(),
            episodes,
            symptoms: BTreeMap::new(),
            symptom_devices: BTreeSet::new(),
            consequences: Vec::new(),
            joined: Vec::new(),
        };
        Self { candidate, incident, covered, sleepers }
    }

    /// Takes the harms that it explains. Says whether it is a likely reason for the rest too: it
    /// is costly, and can reach their victims.
    fn absorb(&mut self, symptom: &Candidate, harms: &mut Vec<Harm>) -> bool {
        let (device, profile) = (symptom.suspect.scope.device(), symptom.cause.profile());
        if symptom.is_unexplained() {
            self.absorb_stalls(symptom, harms);
            return false;
        }
        let incident = &mut self.incident;
        // Where no stack of devices ties two scopes together, only the victims do.
        let victims: BTreeSet<_> = match device {
            Some(_) => BTreeSet::new(),
            None => incident.own_harms().map(|harm| harm.victim.group()).collect(),
        };
        let (cause, sleepers) = (self.candidate.cause, &mut self.sleepers);
        let reaches_others = cause.reaches_others(&self.candidate.symptom(symptom));
        let reaches = |victim: &Owner| match &incident.suspect.scope {
            _ if cause.counts_sleeps() => {
                sleepers.contains(&victim.group()) || (reaches_others && device.is_some())
            }
            Scope::Host(_) => true,
            Scope::Cgroup { path, .. } => victim.is_in_cgroup(path),
            Scope::Disk(_) | Scope::FileSystem(_) => {
                device.is_some() || victims.contains(&victim.group())
            }
        };
        let is_likely_reason = harms.iter().any(|harm| reaches(&harm.victim))
            && incident.blocked_ns() >= LEAST_LOST_NS;

        let is_explained = |harm: &mut Harm| covers(&self.covered, harm) && reaches(&harm.victim);
        let absorbed: Vec<_> = harms.extract_if(.., is_explained).collect();
        let is_fault = profile.class == Class::Fault && !absorbed.is_empty();
        let is_felt = is_fault || total(&absorbed).blocked_ns >= LEAST_LOST_NS;
        if is_felt && profile.name != incident.profile.name {
            incident.symptoms.insert(symptom.position, profile.name);
        }
        if !absorbed.is_empty() {
            incident.symptom_devices.extend(device.cloned());
        }
        if !profile.is_wait_for_io || cause.counts_sleeps() {
            let new = Vec::from_iter(
                absorbed.into_iter().filter(|harm| !sleepers.contains(&harm.victim.group())),
            );
            if symptom.cause.counts_sleeps() {
                sleepers.extend(new.iter().map(|harm| harm.victim.group()));
            }
            incident.consequences.extend(new);
        }
        is_likely_reason
    }

    /// Takes the stalls of its own victims, whose time it has counted, and of its culprit. Trouble
    /// at a disk also takes anyone else's on that stack, and they become its victims.
    fn absorb_stalls(&mut self, stalls: &Candidate, harms: &mut Vec<Harm>) {
        let (incident, class) = (&mut self.incident, self.candidate.cause.profile().class);
        let victims = incident.harms().map(|harm| &harm.victim);
        let known: BTreeSet<_> =
            victims.chain(&incident.suspect.culprit).map(Owner::group).collect();
        let is_known = |harm: &Harm| known.contains(&harm.victim.group());
        // A stall whose device is not known may be on any.
        let is_beneath = (incident.suspect.scope.device())
            .map(|disk| stalls.stack.is_empty() || stalls.stack.contains(disk));
        let reaches = |harm: &Harm| match (class, is_beneath) {
            (Class::Fault | Class::DiskDelay, Some(true)) => true,
            // One disk's dirty pages can stall the writers to another.
            (Class::Throttle, _) | (_, Some(true) | None) => is_known(harm),
            _ => false,
        };
        let is_explained = |harm: &mut Harm| covers(&self.covered, harm) && reaches(harm);
        let absorbed = harms.extract_if(.., is_explained);
        incident.consequences.extend(absorbed.filter(|harm| !is_known(harm)));
    }
}

fn covers(covered: &Periods, harm: &Harm) -> bool {
    let until_ns = harm.until_ns.max(harm.since_ns + 1);
    covered.within(harm.since_ns, until_ns) * COVERED_ONE_IN >= until_ns - harm.since_ns
}
