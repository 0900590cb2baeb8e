//! Puts the most important incident first.

use std::collections::BTreeSet;

use super::harm::Harm;
use super::incident::Incident;
use super::profile::{Blames, Class};

/// Faults come first, and then whatever blocked tasks longest.
pub fn rank(incidents: &mut [Incident]) {
    let contended = incidents.iter().filter(|one| one.profile.blames == Blames::Aggressor);
    let aggressors: BTreeSet<_> =
        contended.filter_map(|incident| Some(incident.suspect.culprit.as_ref()?.group())).collect();
    incidents.sort_by_cached_key(|incident| {
        // What an aggressor suffers from its own load is second to what it does to others.
        let is_self_inflicted = |harm: &Harm| {
            let victim = harm.victim.group();
            incident.profile.blames == Blames::HeaviestUser
                && aggressors.contains(&victim)
                && incident.suspect.culprit == Some(victim)
        };
        let harms = incident.harms().filter(|harm| !is_self_inflicted(harm));
        let blocked_ns: f64 = harms.map(|harm| harm.blocked_ns).sum();
        (incident.profile.class != Class::Fault, -blocked_ns as i64, incident.cause)
    });
}
