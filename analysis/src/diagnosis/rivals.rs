//! One culprit can hold a victim up both at a disk and through a journal or a lock. That is one
//! incident, with the time of both, and what they have in common counted once.

use std::collections::BTreeMap;

use super::harm::{Harm, total};
use super::incident::Incident;
use super::profile::{Blames, Class};
use super::thresholds::{BEYOND_HELD_SHARE, HELD_SHARE};
use crate::model::owner::Owner;
use crate::model::periods::Periods;
use crate::model::recording::stack::Stacks;

pub fn join(mut incidents: Vec<Incident>, stacks: &Stacks) -> Vec<Incident> {
    while let Some((held, at_disk)) = find_pair(&incidents, stacks) {
        let asleep = Asleep::of(incidents[held].own_harms());
        let own_ns = |position: usize| total(incidents[position].own_harms()).blocked_ns;
        let (held_ns, at_disk_ns) = (own_ns(held), own_ns(at_disk));
        let in_both_ns: f64 = incidents[at_disk].own_harms().map(|it| asleep.during(it)).sum();
        let only_held_ns = (held_ns - in_both_ns).max(0.0);
        let whole_ns = at_disk_ns + only_held_ns;
        let is_mostly_held = held_ns >= HELD_SHARE * whole_ns
            && beyond_ns(&incidents[at_disk], &incidents[held]) < BEYOND_HELD_SHARE * whole_ns;

        // The calls that the disk was taken to explain can be those very sleeps.
        let calls = &mut incidents[at_disk].consequences;
        *calls = calls.iter().filter_map(|harm| asleep.without(harm)).collect();
        let (main, lesser) = if is_mostly_held { (held, at_disk) } else { (at_disk, held) };
        let lesser_incident = incidents.remove(lesser);
        let main = &mut incidents[main - usize::from(lesser < main)];
        main.symptoms.insert(lesser_incident.cause, lesser_incident.profile.name);
        main.symptoms.extend(&lesser_incident.symptoms);
        main.symptom_devices.extend(lesser_incident.suspect.scope.device().cloned());
        let uncounted = lesser_incident.own_harms().filter_map(|harm| match is_mostly_held {
            true => asleep.without(harm),
            false => part(harm, only_held_ns / held_ns),
        });
        let uncounted = uncounted.map(|harm| Harm { joined_ns: harm.blocked_ns, ..harm });
        main.consequences.extend(uncounted.chain(lesser_incident.consequences.iter().cloned()));
        main.joined.push(lesser_incident);
    }
    incidents
}

/// What was lost at the disk before and after each episode of sleeps.
fn beyond_ns(at_disk: &Incident, held: &Incident) -> f64 {
    let episodes = held.episodes.iter().map(total);
    let episodes = Periods::from_iter(episodes.map(|one| (one.since_ns, one.until_ns)));
    let beyond = at_disk.own_harms().filter(|it| episodes.within(it.since_ns, it.until_ns) == 0);
    total(beyond).blocked_ns
}

/// When each group of owners slept for the journal or the lock.
struct Asleep(BTreeMap<Owner, Periods>);

impl Asleep {
    fn of<'a>(sleeps: impl Iterator<Item = &'a Harm>) -> Self {
        let mut times = BTreeMap::<_, Vec<_>>::new();
        for sleep in sleeps {
            times.entry(sleep.victim.group()).or_default().push((sleep.since_ns, sleep.until_ns));
        }
        Self(times.into_iter().map(|(group, times)| (group, Periods::from_iter(times))).collect())
    }

    /// The most of a harm that can be those sleeps, as a commit's I/O counts at the disk for one
    /// of the tasks that wait for it.
    fn during(&self, harm: &Harm) -> f64 {
        let times = self.0.get(&harm.victim.group());
        let asleep_ns = times.map_or(0, |times| times.within(harm.since_ns, harm.until_ns));
        match asleep_ns {
            0 => 0.0,
            // Several threads can have been blocked for all of that time.
            _ => harm.blocked_ns.min(asleep_ns as f64 * threads(harm)),
        }
    }

    fn without(&self, harm: &Harm) -> Option<Harm> {
        match self.during(harm) {
            0.0 => Some(harm.clone()),
            asleep_ns => part(harm, 1.0 - asleep_ns / harm.blocked_ns),
        }
    }
}

/// The fewest that can have been blocked so long.
fn threads(harm: &Harm) -> f64 {
    (harm.blocked_ns / harm.length_ns().max(1) as f64).ceil()
}

fn part(harm: &Harm, share: f64) -> Option<Harm> {
    (share > 0.0).then(|| Harm { blocked_ns: share * harm.blocked_ns, ..harm.clone() })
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
