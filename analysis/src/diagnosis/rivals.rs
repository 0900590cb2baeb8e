//! One culprit can hold a victim up both at a disk and through a journal or a lock. That is one
//! incident.

use std::collections::BTreeSet;

use super::harm::{Harm, total};
use super::incident::Incident;
use super::profile::{Blames, Class};
use super::thresholds::HELD_SHARE;
use crate::model::owner::Owner;
use crate::model::recording::stack::Stacks;

pub fn join(mut incidents: Vec<Incident>, stacks: &Stacks) -> Vec<Incident> {
    while let Some((held, at_disk)) = find_pair(&incidents, stacks) {
        let sleepers =
            BTreeSet::from_iter(incidents[held].own_harms().map(|harm| harm.victim.group()));
        let is_sleepers = |harm: &Harm| sleepers.contains(&harm.victim.group());
        let own_ns = |position: usize| total(incidents[position].own_harms()).blocked_ns;
        // The I/O of a commit or of a holder counts at the disk too, so the sleeps are part of that time.
        let is_mostly_held = own_ns(held) >= HELD_SHARE * own_ns(at_disk);
        let (main, lesser) = if is_mostly_held { (held, at_disk) } else { (at_disk, held) };
        // And so are the calls that the disk was taken to explain.
        incidents[at_disk].consequences.retain(|harm| !is_sleepers(harm));
        let lesser_incident = incidents.remove(lesser);
        let main = &mut incidents[main - usize::from(lesser < main)];
        main.symptoms.insert(lesser_incident.cause, lesser_incident.profile.name);
        main.symptoms.extend(&lesser_incident.symptoms);
        main.symptom_devices.extend(lesser_incident.suspect.scope.device().cloned());
        main.consequences
            .extend(lesser_incident.harms().filter(|harm| !is_sleepers(harm)).cloned());
    }
    incidents
}

fn find_pair(incidents: &[Incident], stacks: &Stacks) -> Option<(usize, usize)> {
    let of_class = |class| {
        let all = incidents.iter().enumerate();
        all.filter(move |(_, one)| {
            one.profile.class == class && one.profile.blames == Blames::Aggressor
        })
    };
    of_class(Class::Held).find_map(|(position, held)| {
        let beneath = stacks.beneath(held.suspect.scope.device()?);
        let culprit = |one: &Incident| one.suspect.culprit.as_ref().map(Owner::group);
        let (other, _) = of_class(Class::DiskDelay).find(|(_, other)| {
            let [Harm { since_ns, until_ns, .. }, others] =
                [held, other].map(|one| total(one.worst_episode()));
            other.suspect.scope.device().is_some_and(|disk| beneath.contains(disk))
                && culprit(other) == culprit(held)
                && since_ns < others.until_ns
                && others.since_ns < until_ns
        })?;
        Some((position, other))
    })
}
