//! Puts the most important incident first.

use std::collections::BTreeSet;

use super::harm::Harm;
use super::incident::Incident;
use super::profile::{Blames, Class};

/// The lowest comes first: faults, and then whatever blocked tasks longest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    is_no_fault: bool,
    minus_blocked_ns: i64,
    cause: usize,
}

impl Rank {
    /// For when the evidence shows that tasks were blocked so much longer than the harms say.
    pub fn corrected(self, more_ns: i64) -> Self {
        Self { minus_blocked_ns: self.minus_blocked_ns - more_ns, ..self }
    }
}

pub fn rank(incidents: Vec<Incident>) -> Vec<(Rank, Incident)> {
    let contended = incidents.iter().filter(|one| one.profile.blames == Blames::Aggressor);
    let aggressors: BTreeSet<_> =
        contended.filter_map(|incident| Some(incident.suspect.culprit.as_ref()?.group())).collect();
    let held = incidents.iter().filter(|one| one.profile.class == Class::Held);
    let holders: BTreeSet<_> =
        held.flat_map(|one| one.own_harms()).filter_map(|harm| harm.process.clone()).collect();
    let rank_of = |incident: Incident| {
        // What an aggressor suffers from its own load is second to what it does to others.
        let is_self_inflicted = |harm: &Harm| {
            let victim = harm.victim.group();
            aggressors.contains(&victim)
                && match incident.profile.blames {
                    Blames::HeaviestUser => incident.suspect.culprit == Some(victim),
                    blames => blames == Blames::Nobody,
                }
        };
        // And so is what made a holder slow to what others lost behind it.
        let is_holders =
            |harm: &Harm| incident.profile.class != Class::Held && holders.contains(&harm.victim);
        let harms = incident.harms().filter(|harm| !is_self_inflicted(harm) && !is_holders(harm));
        let rank = Rank {
            is_no_fault: incident.profile.class != Class::Fault,
            minus_blocked_ns: -harms.map(|harm| harm.blocked_ns).sum::<f64>() as i64,
            cause: incident.cause,
        };
        (rank, incident)
    };
    let mut ranked = Vec::from_iter(incidents.into_iter().map(rank_of));
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked
}
