//! Joins harms into incidents, keeps those that matter, and puts symptoms under their roots.

use std::collections::{BTreeMap, BTreeSet};

use super::harm::{Cause, Harm, Subject};
use super::observe::Observed;
use crate::contention::Owner;
use crate::link::Periods;
use crate::recording::stack::Stacks;

/// Harms this far apart are separate episodes. Periodic writeback recurs sooner.
const APART_NS: i64 = 60_000_000_000;
/// An episode must cost this much, and this share of its own length. Less is a hiccup.
const LEAST_LOST_NS: f64 = 300e6;
const LEAST_SHARE: f64 = 0.02;
const LEAST_SCATTERED_NS: f64 = 1e9;
/// Reading from disk is no incident until a task does little else, or it used not to.
const LEAST_SHARE_OF_MISSES: f64 = 0.25;
const LEAST_MISALIGNED: f64 = 32.0;

pub struct Incident {
    pub subject: Subject,
    /// Each in order of time, and none empty.
    pub episodes: Vec<Vec<Harm>>,
    pub symptoms: BTreeSet<Cause>,
    /// Time that tasks lost to its symptoms, and that its own harms leave out.
    pub consequences: Vec<Harm>,
    covered: Periods,
}

impl Incident {
    pub fn harms(&self) -> impl Iterator<Item = &Harm> + Clone {
        self.episodes.iter().flatten().chain(&self.consequences)
    }

    pub fn blocked_ns(&self) -> f64 {
        self.harms().map(|harm| harm.blocked_ns).sum()
    }

    pub fn worst(&self) -> &[Harm] {
        let weight = |harms: &&Vec<Harm>| {
            let sum = total(harms.iter());
            (sum.blocked_ns as i64, sum.excess_ns as i64, sum.count as i64)
        };
        self.episodes.iter().max_by_key(weight).map_or(&[], Vec::as_slice)
    }
}

pub fn total<'a>(harms: impl IntoIterator<Item = &'a Harm>) -> Harm {
    let mut harms = harms.into_iter();
    let mut sum = harms.next().cloned().unwrap_or_default();
    harms.for_each(|harm| sum.add(harm));
    sum
}

/// What `key` gives for the harms that blocked longest, with their total.
pub fn heaviest<'a, K: Ord>(
    harms: impl Iterator<Item = &'a Harm>,
    key: impl Fn(&Harm) -> Option<K>,
) -> Option<(K, Harm)> {
    let mut sums = BTreeMap::<K, Harm>::new();
    for (key, harm) in harms.filter_map(|harm| Some((key(harm)?, harm))) {
        sums.entry(key).and_modify(|sum| sum.add(harm)).or_insert_with(|| harm.clone());
    }
    sums.into_iter().max_by_key(|(_, sum)| (sum.blocked_ns as i64, sum.total_ns as i64))
}

/// The most important first.
pub fn incidents(
    mut observed: Observed,
    stacks: &Stacks,
    window_ns: i64,
    is_chosen: impl Fn(&Owner) -> bool,
) -> Vec<Incident> {
    let mut subjects = Vec::from_iter(std::mem::take(&mut observed.harms));
    // A volume can show a symptom of whatever is wrong beneath it.
    subjects
        .sort_by_cached_key(|(subject, _)| (stacks.beneath(&subject.disk).len(), subject.cause));
    let mut incidents: Vec<Incident> = Vec::new();
    for (subject, mut harms) in subjects {
        let beneath = stacks.beneath(&subject.disk);
        let mut has_other_cause = false;
        for root in incidents.iter_mut().filter(|root| beneath.contains(&root.subject.disk)) {
            if produces(&root.subject, &subject) {
                has_other_cause |= root.blocked_ns() >= LEAST_LOST_NS;
                absorb(root, subject.cause, &mut harms);
            }
        }
        harms.sort_by_key(|harm| harm.since_ns);
        let mut episodes = episodes(harms, subject.cause);
        episodes.retain(|harms| {
            matters(subject.cause, harms, window_ns)
                && compares(&subject, harms, &observed, has_other_cause)
        });
        let spans = episodes.iter().flatten().map(|harm| {
            (harm.since_ns.saturating_sub(window_ns), harm.until_ns.saturating_add(window_ns))
        });
        let (covered, symptoms, consequences) = (spans.collect(), BTreeSet::new(), Vec::new());
        if !episodes.is_empty() {
            incidents.push(Incident { subject, episodes, symptoms, consequences, covered });
        }
    }
    incidents.retain_mut(|incident| {
        incident.consequences.retain(|harm| is_chosen(&harm.victim));
        if incident.consequences.is_empty() {
            incident
                .episodes
                .iter_mut()
                .for_each(|harms| harms.retain(|harm| is_chosen(&harm.victim)));
            incident.episodes.retain(|harms| !harms.is_empty());
        }
        let cause = incident.subject.cause;
        let is_always_told = cause.is_fault() || cause == Cause::Misaligned;
        !incident.episodes.is_empty() && (is_always_told || incident.blocked_ns() >= LEAST_LOST_NS)
    });
    rank(&mut incidents);
    incidents
}

/// Whether the root, on the same disk or one beneath, can be the reason for the other.
fn produces(root: &Subject, other: &Subject) -> bool {
    use Cause::*;
    let is_beneath = root.disk != other.disk;
    match (root.cause, other.cause) {
        (IoErrors | StuckIo, same) if same == root.cause => is_beneath,
        (IoErrors | Misaligned | CacheMiss | FilesystemWait, _)
        | (_, IoErrors | StuckIo | Misaligned) => false,
        (_, CgroupLimit | HeldByQos) => false,
        // A volume's own time grows when the disk beneath it pushes back.
        (_, SlowDevice | SlowFlush | NoisyNeighbour | WritebackBurst | FewRequests | QueueWait)
            if is_beneath =>
        {
            root.cause < DirtyThrottle
        }
        (StuckIo | SlowDevice, SlowDevice | SlowFlush | FewRequests | QueueWait) => true,
        (SlowFlush | NoisyNeighbour | WritebackBurst, QueueWait) => true,
        (_, SlowDevice | SlowFlush | NoisyNeighbour | WritebackBurst | FewRequests | QueueWait) => {
            false
        }
        (CgroupLimit, DirtyThrottle) => {
            let cgroup =
                |subject: &Subject| subject.culprit.as_ref().map(|owner| owner.cgroup.clone());
            cgroup(root) == cgroup(other)
        }
        (NoisyNeighbour, DirtyThrottle) => root.culprit != other.culprit,
        (cause, DirtyThrottle) => matches!(cause, StuckIo | SlowDevice),
        (CgroupLimit | DirtyThrottle | SlowJournal, CacheMiss) => false,
        (cause, SlowJournal | CacheMiss | FilesystemWait) => cause != other.cause,
    }
}

fn absorb(root: &mut Incident, cause: Cause, harms: &mut Vec<Harm>) {
    let is_covered = |harm: &mut Harm| {
        let until_ns = harm.until_ns.max(harm.since_ns + 1);
        root.covered.within(harm.since_ns, until_ns) * 2 >= until_ns - harm.since_ns
    };
    let absorbed: Vec<_> = harms.extract_if(.., is_covered).collect();
    if total(&absorbed).blocked_ns >= LEAST_LOST_NS && cause.name() != root.subject.cause.name() {
        root.symptoms.insert(cause);
    }
    // The others are waits for I/O, which the root has counted.
    if matches!(cause, Cause::DirtyThrottle | Cause::FilesystemWait) {
        root.consequences.extend(absorbed);
    }
}

fn episodes(harms: Vec<Harm>, cause: Cause) -> Vec<Vec<Harm>> {
    let (mut episodes, mut until_ns) = (Vec::<Vec<Harm>>::new(), i64::MIN);
    for harm in harms {
        let is_apart = harm.since_ns > until_ns.saturating_add(APART_NS);
        until_ns = until_ns.max(harm.until_ns);
        match episodes.last_mut() {
            Some(episode) if !is_apart => episode.push(harm),
            _ => episodes.push(vec![harm]),
        }
    }
    if !cause.is_fault() && cause != Cause::Misaligned {
        episodes.iter_mut().for_each(drop_strays);
    }
    episodes
}

/// A hiccup some time before or after an incident must not stretch its period.
fn drop_strays(harms: &mut Vec<Harm>) {
    const GAP_NS: i64 = 1_000_000_000;
    let lost_ns = |harms: &[Harm]| harms.iter().map(|harm| harm.lost_ns).sum::<f64>();
    let (all_ns, mut until_ns) = (lost_ns(harms), i64::MAX);
    let (mut first, mut end, mut before_ns) = (0, harms.len(), 0.0);
    for (index, harm) in harms.iter().enumerate() {
        if harm.since_ns.saturating_sub(until_ns) > GAP_NS {
            if before_ns * 20.0 < all_ns {
                first = index;
            } else if (all_ns - before_ns) * 20.0 < all_ns {
                end = end.min(index);
            }
        }
        until_ns = if index == 0 { harm.until_ns } else { until_ns.max(harm.until_ns) };
        before_ns += harm.lost_ns;
    }
    harms.truncate(end);
    harms.drain(..first);
}

fn matters(cause: Cause, harms: &[Harm], window_ns: i64) -> bool {
    // One pause that many victims sat through is still one pause.
    let window = |harm: &Harm| harm.since_ns.div_euclid(window_ns);
    let longest = |harms: &[Harm]| total(harms).lost_ns.min(by_one_victim(harms));
    let lost_ns: f64 = harms.chunk_by(|a, b| window(a) == window(b)).map(longest).sum();
    let sum = total(harms);
    let windows = harms.chunk_by(|a, b| window(a) == window(b)).count() as i64;
    let is_steady = windows >= 3 && windows * window_ns * 3 >= (sum.until_ns - sum.since_ns) * 2;
    let has_long_pause = harms.iter().any(|harm| harm.lost_ns >= LEAST_SCATTERED_NS / 2.0);
    let is_scattered = !is_steady && !has_long_pause && lost_ns < LEAST_SCATTERED_NS;
    match cause {
        _ if cause.is_fault() => true,
        Cause::Misaligned => sum.count >= LEAST_MISALIGNED,
        // With no culprit to point at, a few scattered pauses could be the host's own.
        Cause::SlowDevice | Cause::SlowFlush | Cause::QueueWait if is_scattered => false,
        _ => lost_ns >= LEAST_LOST_NS.max(LEAST_SHARE * (sum.until_ns - sum.since_ns) as f64),
    }
}

fn by_one_victim(harms: &[Harm]) -> f64 {
    let of = |victim| harms.iter().filter(move |harm| &harm.victim == victim);
    harms.iter().map(|harm| of(&harm.victim).map(|harm| harm.lost_ns).sum()).fold(0.0, f64::max)
}

/// Whether the victim's other times bear the cause out.
fn compares(subject: &Subject, harms: &[Harm], observed: &Observed, has_other_cause: bool) -> bool {
    let Some((victim, sum)) = heaviest(harms.iter(), |harm| Some(harm.victim.group())) else {
        return false;
    };
    match subject.cause {
        cause if cause.is_contention() => {
            let calm_ns = observed.calm_ns.get(&(subject.disk.clone(), victim));
            calm_ns.is_none_or(|calm_ns| sum.total_ns / sum.count >= 1.5 * calm_ns)
        }
        Cause::CacheMiss => {
            let reader = (subject.disk.clone(), victim.cgroup);
            let is_busy =
                sum.blocked_ns >= LEAST_SHARE_OF_MISSES * (sum.until_ns - sum.since_ns) as f64;
            observed.cache.get(&reader).is_some_and(|range| range.has_changed())
                || (is_busy && !has_other_cause && observed.scattered.contains(&reader))
        }
        _ => true,
    }
}

fn rank(incidents: &mut [Incident]) {
    let contended = incidents.iter().filter(|incident| incident.subject.cause.is_contention());
    let aggressors: BTreeSet<_> =
        contended.filter_map(|incident| Some(incident.subject.culprit.as_ref()?.group())).collect();
    incidents.sort_by_cached_key(|incident| {
        let Subject { cause, culprit, .. } = &incident.subject;
        // What an aggressor suffers from its own writing is second to what it does to others.
        let is_own = |harm: &&Harm| {
            let victim = Some(harm.victim.group()).filter(|victim| aggressors.contains(victim));
            *cause == Cause::DirtyThrottle && victim.is_some() && victim == *culprit
        };
        let blocked_ns: f64 =
            incident.harms().filter(|harm| !is_own(harm)).map(|harm| harm.blocked_ns).sum();
        (!cause.is_fault(), -blocked_ns as i64, *cause)
    });
}
