//! Puts first the incident that was felt most, and finds those that are close calls.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::harm::{Harm, total};
use super::incident::Incident;
use super::parties::Parties;
use super::profile::{Blames, Class};
use super::thresholds::{BULK_WEIGHT, CLOSE_SHARE, COVERED_ONE_IN, FELT_OVER_NS};
use crate::model::periods::Periods;

pub struct Ranked {
    pub incident: Incident,
    pub felt_ns: f64,
    /// The episodes of the thinned past that go on from its own, without what those have counted.
    pub beyond: Vec<Harm>,
}

impl Ranked {
    /// The least comes first.
    pub fn order(&self) -> impl Ord + use<> {
        let Self { incident, felt_ns, .. } = self;
        (incident.profile.class != Class::Fault, Reverse(*felt_ns as i64), incident.cause)
    }
}

/// Faults come first.
pub fn rank(incidents: Vec<Incident>, parties: &Parties) -> Vec<Ranked> {
    let contended = incidents.iter().filter(|one| one.profile.blames == Blames::Aggressor);
    let aggressors: BTreeSet<_> = contended.flat_map(Incident::members).collect();
    let held = incidents.iter().filter(|one| one.profile.class == Class::Held);
    let holders: BTreeSet<_> =
        held.flat_map(|one| one.own_harms()).filter_map(|harm| harm.process.clone()).collect();
    let rank_of = |incident: Incident| {
        // What an aggressor suffers from its own load is second to what it does to others.
        let is_self_inflicted = |harm: &Harm| {
            aggressors.iter().any(|aggressor| harm.victim.is_part_of(aggressor))
                && match incident.profile.blames {
                    Blames::HeaviestUser => incident.suspect.culprit == Some(harm.victim.group()),
                    blames => blames == Blames::Nobody,
                }
        };
        // And so is what made a holder slow to what others lost behind it.
        let is_holders =
            |harm: &Harm| incident.profile.class != Class::Held && holders.contains(&harm.victim);
        let harms = incident.harms().filter(|harm| !is_self_inflicted(harm) && !is_holders(harm));
        let host = incident.suspect.scope.host();
        // Nor is it known that anybody felt what a kernel worker waited.
        let (bulk, others): (Vec<_>, Vec<_>) =
            harms.partition(|harm| !harm.victim.is_known() || parties.is_bulk(host, &harm.victim));
        let felt_ns = felt_ns(&others) + BULK_WEIGHT * felt_ns(&bulk);
        Ranked { incident, felt_ns, beyond: Vec::new() }
    };
    let mut ranked = Vec::from_iter(incidents.into_iter().map(rank_of));
    ranked.sort_by_key(Ranked::order);
    ranked
}

/// The time blocked, with each second's weighted by the share of that second that was lost. So a
/// stall counts in full, and a tax of a tenth counts for a tenth of its time.
fn felt_ns(harms: &[&Harm]) -> f64 {
    let mut seconds = BTreeMap::<i64, (f64, i64)>::new();
    for harm in harms {
        let (blocked_ns, length_ns) =
            seconds.entry(harm.since_ns.div_euclid(FELT_OVER_NS)).or_insert((0.0, FELT_OVER_NS));
        *blocked_ns += harm.blocked_ns;
        *length_ns = harm.length_ns().max(*length_ns);
    }
    seconds.values().map(|&(ns, length_ns)| ns * (ns / length_ns as f64).min(1.0)).sum()
}

/// The position of another incident that could as well be what this one's victim felt: it blames
/// something else for nearly as much, at the same time. Or it has the same culprit do harm in another way.
/// A fault has one only if it `rests_on_load`: I/O that seems stuck may have been overtaken by a neighbour's.
pub fn runner_up(ranked: &[Ranked], position: usize, rests_on_load: bool) -> Option<usize> {
    let Ranked { incident, felt_ns, .. } = &ranked[position];
    let victims = BTreeSet::from_iter(incident.harms().map(|harm| harm.victim.group()));
    let Harm { since_ns, until_ns, .. } = total(incident.worst_episode());
    let blamed = |one: &Incident| match one.profile.blames {
        Blames::Scope | Blames::Nobody | Blames::File => None,
        _ => one.suspect.culprit.clone(),
    };
    let is_close = |other: &Ranked| {
        let has_same_culprit =
            blamed(incident).is_some() && blamed(&other.incident) == blamed(incident);
        let same = other
            .incident
            .harms()
            .filter(|harm| has_same_culprit || victims.contains(&harm.victim.group()));
        let same = Vec::from_iter(same);
        let times = Periods::from_iter(same.iter().map(|harm| (harm.since_ns, harm.until_ns)));
        let then =
            total(same.into_iter().filter(|it| (since_ns..=until_ns).contains(&it.since_ns)));
        other.felt_ns >= CLOSE_SHARE * felt_ns
            && other.incident.suspect.scope.host() == incident.suspect.scope.host()
            && (other.incident.cause != incident.cause
                || blamed(&other.incident) != blamed(incident))
            && times.within(since_ns, until_ns) > 0
            && then.blocked_ns * COVERED_ONE_IN as f64 >= other.incident.blocked_ns()
    };
    let can_rival = |other: &Incident| {
        incident.profile.class.is_judged_by_time()
            || (rests_on_load
                && other.profile.is_contention()
                && other.suspect.scope == incident.suspect.scope)
    };
    (0..ranked.len())
        .filter(|&other| other != position)
        .find(|&other| can_rival(&ranked[other].incident) && is_close(&ranked[other]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::owner::Owner;

    #[test]
    fn a_sharp_stall_is_felt_more_than_a_thin_tax_that_costs_more() {
        let lose = |seconds: i64, ns: i64| {
            let harm = |second| Harm::of_wait(Owner::default(), second * FELT_OVER_NS, ns);
            felt_ns(&Vec::from_iter(Vec::from_iter((0..seconds).map(harm)).iter()))
        };
        assert!(lose(2, 800_000_000) > 2.0 * lose(60, 100_000_000));
    }
}
