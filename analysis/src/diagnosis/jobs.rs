//! Makes one suspect of what people would call one job, so that its parts are judged together.
//!
//! A job may be several processes or threads, and may delay a disk both by its own I/O and through
//! a flusher.

use std::collections::{BTreeMap, BTreeSet};

use super::harm::{Harm, Suspect, total};
use super::parties::Parties;
use super::pass::Observed;
use super::scope::Scope;
use crate::model::owner::{Owner, Relation};
use crate::model::title::pool_of;

/// The position of a cause, with a suspect and its harms.
type Part = (usize, Suspect, Vec<Harm>);

pub fn join(observed: &mut Observed) {
    let mut jobs = BTreeMap::<(Scope, Option<Owner>), Vec<Part>>::new();
    for (position, (cause, all)) in observed.causes.iter_mut().enumerate() {
        if cause.blames_shares() {
            for (suspect, harms) in std::mem::take(all) {
                let job = job_of(&suspect, &harms, &observed.parties);
                jobs.entry((suspect.scope.clone(), job))
                    .or_default()
                    .push((position, suspect, harms));
            }
        }
    }
    for parts in jobs.into_values() {
        let weight = |harms: &[Harm]| (total(harms).blocked_ns as i64, harms.len());
        let of_cause = |cause: usize| {
            let alike = parts.iter().filter(|part| part.0 == cause);
            alike.map(|part| weight(&part.2).0).sum::<i64>()
        };
        let main = parts.iter().max_by_key(|part| (of_cause(part.0), weight(&part.2)));
        let Some((cause, suspect)) = main.map(|part| (part.0, part.1.clone())) else { continue };
        let harms = Vec::from_iter(parts.into_iter().flat_map(|part| part.2));
        observed.causes[cause].1.insert(suspect, harms);
    }
}

/// What the suspects of one job have in common. It is only a key.
fn job_of(suspect: &Suspect, harms: &[Harm], parties: &Parties) -> Option<Owner> {
    let (culprit, host) = (suspect.culprit.as_ref()?, suspect.scope.host());
    if culprit.pid.is_none() {
        return Some(Owner { comm: culprit.comm.as_deref().map(pool_of), ..culprit.clone() });
    }
    // It has its victim's name, and is told from it by its role or by who started it.
    let parent_of = |owner: &Owner| parties.get(host, owner)?.parent.as_ref()?.pid;
    let victims_parents = BTreeSet::from_iter(harms.iter().map(|harm| parent_of(&harm.victim)));
    let parent = parent_of(culprit).filter(|&pid| !victims_parents.contains(&Some(pid)));
    Some(match parties.titled(host, culprit.clone()) {
        titled if titled != *culprit => titled.at(Relation::Name),
        _ => Owner { pid: parent.or(culprit.pid), ..culprit.clone() },
    })
}
