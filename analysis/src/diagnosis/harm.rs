//! Time that someone lost to one cause in one window.

use std::collections::BTreeMap;

use iorec_schema::thinned::Sample;

use super::scope::Scope;
use crate::contention::{Disk, Io, Sum};
use crate::model::owner::Owner;
use crate::model::sampled::span;
use crate::time::Period;

/// Victims named in each window. The rest are added up.
const MAX_VICTIMS: usize = 8;

/// The place and the culprit, which tell one cause's incidents apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Suspect {
    pub scope: Scope,
    /// Only as exact as it must be to tell it from the victim.
    pub culprit: Option<Owner>,
}

#[derive(Clone, Debug, Default)]
pub struct Harm {
    pub victim: Owner,
    /// The culprit's heaviest process.
    pub process: Option<Owner>,
    pub file: Option<String>,
    pub since_ns: i64,
    pub until_ns: i64,
    /// Summed over threads.
    pub blocked_ns: f64,
    /// By the clock, whether or not anyone waited.
    pub lost_ns: f64,
    /// The I/Os or calls affected, their whole time, and the part due to the cause.
    pub count: f64,
    pub total_ns: f64,
    pub excess_ns: f64,
    /// Of the whole time of waits at a disk, what was in reads.
    pub reads_ns: f64,
    /// Of the part due to the cause, what came after its burst of writes was over.
    pub after_burst_ns: f64,
    /// Of the time blocked, what a cause at a disk found in calls and not in their I/O.
    pub in_calls_ns: f64,
    /// Of the time blocked, what was joined from another way in which the culprit held the victim up.
    pub joined_ns: f64,
    /// The time is inferred, as the kernel showed only the ends of the waits.
    pub is_estimate: bool,
    /// A driver handed one of its I/Os back after as long as a timeout.
    pub was_given_up: bool,
    /// It is from the thinned past, and its waits lie anywhere in its time.
    pub is_spread: bool,
}

impl Harm {
    /// One wait, all of it due to the cause.
    pub fn of_wait(victim: Owner, since_ns: i64, length_ns: i64) -> Self {
        let ns = length_ns as f64;
        Self {
            victim,
            since_ns,
            until_ns: since_ns.saturating_add(length_ns),
            blocked_ns: ns,
            lost_ns: ns,
            count: 1.0,
            total_ns: ns,
            excess_ns: ns,
            ..Self::default()
        }
    }

    /// The whole life of one I/O.
    pub fn of_io(disk: &Disk, io: &Io) -> Self {
        let whole = Self::of_wait(disk.party_of(io).owner.clone(), io.queue_ns, io.latency_ns());
        Self { blocked_ns: io.blocked_ns as f64, was_given_up: io.was_given_up, ..whole }
    }

    /// The whole lives of the I/Os that ended in a window.
    pub fn of_sum(disk: &Disk, Sum { window, total, waiter, .. }: &Sum) -> Self {
        let victim = disk.parties.all[*waiter as usize].owner.clone();
        Self {
            blocked_ns: total.blocked_ns as f64,
            lost_ns: total.total_ns.min(window.length_ns()) as f64,
            count: total.count as f64,
            total_ns: total.total_ns as f64,
            excess_ns: total.total_ns as f64,
            is_spread: true,
            ..Self::of_wait(victim, window.start_ns, window.length_ns())
        }
    }

    /// For all that a row of the thinned past stands for, where this is the harm of the row itself.
    pub fn standing_for(self, sample: Option<&Sample>) -> Self {
        let Some(sample) = sample else { return self };
        let Period { start_ns, end_ns } = span(sample, self.since_ns);
        let times = sample.total_ns as f64 / self.length_ns().max(1) as f64;
        Self {
            since_ns: start_ns,
            until_ns: end_ns,
            blocked_ns: times * self.blocked_ns,
            lost_ns: (times * self.lost_ns).min(sample.span_ns as f64),
            count: (times * self.count).max(sample.count as f64),
            total_ns: times * self.total_ns,
            excess_ns: times * self.excess_ns,
            is_spread: true,
            ..self
        }
    }

    /// How many windows of that length have some of it.
    pub fn windows(&self, window_ns: i64) -> i64 {
        if self.is_spread {
            (self.length_ns() / window_ns).min(self.count as i64).max(1)
        } else {
            1
        }
    }

    pub fn period(&self) -> Period {
        Period { start_ns: self.since_ns, end_ns: self.until_ns }
    }

    /// Taking its time blocked to be spread evenly.
    pub fn blocked_in(&self, period: Period) -> f64 {
        self.blocked_ns * self.period().within(period).length_ns() as f64
            / self.length_ns().max(1) as f64
    }

    pub fn length_ns(&self) -> i64 {
        self.until_ns - self.since_ns
    }

    /// With its names.
    pub fn bytes_held(&self) -> u64 {
        let owners = [&self.victim].into_iter().chain(&self.process);
        let names = owners.flat_map(|owner| [&owner.cgroup, &owner.comm]).chain([&self.file]);
        (size_of::<Self>() + names.flatten().map(String::len).sum::<usize>()) as u64
    }

    pub fn add(&mut self, other: &Self) {
        self.since_ns = self.since_ns.min(other.since_ns);
        self.until_ns = self.until_ns.max(other.until_ns);
        self.blocked_ns += other.blocked_ns;
        self.lost_ns = (self.lost_ns + other.lost_ns).min(self.length_ns() as f64);
        self.count += other.count;
        self.total_ns += other.total_ns;
        self.excess_ns += other.excess_ns;
        self.reads_ns += other.reads_ns;
        self.after_burst_ns += other.after_burst_ns;
        self.in_calls_ns += other.in_calls_ns;
        self.joined_ns += other.joined_ns;
        self.was_given_up |= other.was_given_up;
        self.is_estimate |= other.is_estimate;
        self.is_spread |= other.is_spread;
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

type ByVictimAndFile = BTreeMap<(Owner, Option<String>), Harm>;

/// Those of one cause in one segment, by window.
pub struct Harms {
    window_ns: i64,
    all: BTreeMap<(Suspect, i64), ByVictimAndFile>,
}

impl Harms {
    pub fn new(window_ns: i64) -> Self {
        Self { window_ns, all: BTreeMap::new() }
    }

    pub fn add(&mut self, scope: Scope, culprit: Option<Owner>, harm: Harm) {
        let suspect = Suspect { scope, culprit };
        let window = self.all.entry((suspect, harm.since_ns.div_euclid(self.window_ns)));
        let key = (harm.victim.clone(), harm.file.clone());
        window.or_default().entry(key).and_modify(|known| known.add(&harm)).or_insert(harm);
    }

    /// `is_chosen` victims are the last to be added up.
    pub fn finish(self, is_chosen: impl Fn(&Owner) -> bool) -> Vec<(Suspect, Vec<Harm>)> {
        let shorten = |((suspect, _), harms): ((Suspect, i64), BTreeMap<_, Harm>)| {
            let mut harms: Vec<_> = harms.into_values().collect();
            harms.sort_by_key(|harm| (!is_chosen(&harm.victim), -harm.blocked_ns as i64));
            if harms.len() > MAX_VICTIMS + 1 {
                let rest = harms.split_off(MAX_VICTIMS + 1);
                let sum = &mut harms[MAX_VICTIMS];
                let is_wanted = is_chosen(&sum.victim);
                let alike = rest.iter().filter(|harm| is_chosen(&harm.victim) == is_wanted);
                alike.for_each(|harm| sum.add(harm));
                sum.file = None;
            }
            (suspect, harms)
        };
        self.all.into_iter().map(shorten).collect()
    }
}
