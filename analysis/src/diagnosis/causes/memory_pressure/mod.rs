//! Tasks that waited for memory: to reclaim it, to swap in, or to read again what was evicted.

mod growth;
mod shortage;
mod words;

use std::collections::BTreeMap;

use iorec_schema::readings::Pressure;
use iorec_schema::subject;
use iorec_segment::ReadError;

use self::shortage::{Shortage, Shortages};
use super::cache_miss::CacheMiss;
use super::filesystem_wait::FilesystemWait;
use super::noisy_neighbour::NoisyNeighbour;
use super::qos_throttle::QosThrottle;
use super::queue_wait::QueueWait;
use super::too_few_requests::TooFewRequests;
use crate::diagnosis::advice::Advice;
use crate::diagnosis::case::Case;
use crate::diagnosis::cause::Cause;
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::EvidenceQuery;
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::{SegmentData, Stall};
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::scope::Scope;
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::thresholds::LEAST_SHARE_THROTTLED;
use crate::model::owner::Owner;
use crate::model::periods::Periods;
use crate::model::waits::Kind;

pub type MemoryLimit = MemoryPressure<false>;
pub type FullHost = MemoryPressure<true>;

/// Its state is that of one segment.
#[derive(Default)]
pub struct MemoryPressure<const OF_HOST: bool> {
    shortages: Shortages,
    /// By cgroup, the time that sleeps account for.
    slept: BTreeMap<Option<String>, Vec<(i64, i64)>>,
}

impl<const OF_HOST: bool> MemoryPressure<OF_HOST> {
    /// Adds the harm if the shortage is of this cause's sort.
    fn add(&self, shortage: Shortage, host: &str, harm: Harm, harms: &mut Harms) -> bool {
        let of_cgroup = |path| Owner { cgroup: Some(path), ..Owner::default() };
        let (scope, culprit) = match shortage {
            Shortage::Limit(path) if !OF_HOST => {
                (Scope::Cgroup { host: host.into(), path: path.clone() }, Some(path))
            }
            Shortage::Host { grower } if OF_HOST => (Scope::Host(host.into()), grower),
            _ => return false,
        };
        harms.add(scope, culprit.map(of_cgroup), harm);
        true
    }
}

impl<const OF_HOST: bool> Cause for MemoryPressure<OF_HOST> {
    fn profile(&self) -> Profile {
        const NEEDS: &[Need] = &[
            Need::to_find(subject::WAITS, "memory_pressure"),
            Need::or_else(subject::PRESSURE, "memory_pressure lacks its culprit"),
        ];
        Profile {
            name: "memory_pressure",
            class: Class::Throttle,
            blames: if OF_HOST { Blames::HeaviestUser } else { Blames::VictimsCgroup },
            needs: NEEDS,
            is_wait_for_io: false,
        }
    }

    fn claim_stall(&mut self, stall: &Stall, harms: &mut Harms) -> bool {
        let sleep = stall.find(|kind| kind.is_for_memory() || kind == Kind::Read);
        let shortage = sleep.and_then(|sleep| self.shortages.behind(sleep, stall.segment));
        let Some(shortage) = shortage else { return false };
        let harm = stall.harm();
        self.slept
            .entry(harm.victim.cgroup.clone())
            .or_default()
            .push((harm.since_ns, harm.until_ns));
        self.add(shortage, stall.host(), harm, harms)
    }

    /// Reclaim, and swap to compressed memory, take a task's time without its sleeping. Only the
    /// kernel's count of stalls shows that.
    fn detect(&mut self, segment: &SegmentData, harms: &mut Harms) -> Result<(), ReadError> {
        let own = segment.unit.segment.period().within(segment.period);
        let is_own = |row: &&Pressure| own.contains(row.ts_ns.saturating_add(row.dur_ns) - 1);
        let is_much =
            |ns: i64, row: &Pressure| ns as f64 >= LEAST_SHARE_THROTTLED * row.dur_ns as f64;
        let rows = segment.readings.pressure.iter().filter(is_own);
        let stalled = Vec::from_iter(
            rows.filter(|row| row.memory_some_ns.is_some_and(|ns| is_much(ns, row))),
        );
        for row in stalled.iter().filter(|row| growth::is_thrashing(row)) {
            let victim = Owner {
                cgroup: Some(row.cgroup.clone().unwrap_or("/".into())),
                ..Owner::default()
            };
            let is_within = |cgroup: &Option<String>| {
                Owner { cgroup: cgroup.clone(), ..Owner::default() }
                    .is_in_cgroup(row.cgroup.as_deref().unwrap_or("/"))
            };
            let period = (row.ts_ns, row.ts_ns + row.dur_ns);
            let is_below = |other: &&Pressure| {
                other.cgroup != row.cgroup
                    && is_within(&other.cgroup)
                    && other.ts_ns < period.1
                    && other.ts_ns + other.dur_ns > period.0
            };
            let slept = self.slept.iter().filter(|(cgroup, _)| is_within(cgroup));
            let slept = Periods::from_iter(slept.flat_map(|(_, periods)| periods.iter().copied()));
            let awake_ns = row.memory_some_ns.unwrap_or(0) - slept.within(period.0, period.1);
            if is_much(awake_ns, row)
                && !stalled.iter().any(is_below)
                && let Some(shortage) = self.shortages.of(&victim, period, segment)
            {
                let harm =
                    Harm { until_ns: period.1, ..Harm::of_wait(victim, row.ts_ns, awake_ns) };
                self.add(shortage, &segment.traffic.names.host, harm, harms);
            }
        }
        *self = Self::default();
        Ok(())
    }

    /// Any host swaps a page in now and then.
    fn is_significant(&self, episode: &Episode) -> bool {
        episode.is_costly()
            && (!episode.is_sporadic() || episode.share_lost() >= LEAST_SHARE_THROTTLED)
    }

    fn counts_sleeps(&self) -> bool {
        true
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        symptom.is::<CacheMiss>()
            || symptom.is::<FilesystemWait>()
            || symptom.is::<QosThrottle>()
            || symptom.is::<QueueWait>()
            || symptom.is::<TooFewRequests>()
            || self.reaches_others(symptom)
    }

    /// A cgroup that thrashes keeps the disk from its neighbours.
    fn reaches_others(&self, symptom: &Symptom) -> bool {
        let path = symptom.roots_culprit.and_then(|root| root.cgroup.as_deref());
        let is_same = path.zip(symptom.culprit).is_some_and(|(path, one)| one.is_in_cgroup(path));
        symptom.is::<NoisyNeighbour>() && is_same
    }

    fn evidence(&self, case: &Case) -> Vec<EvidenceQuery> {
        words::evidence(case, OF_HOST)
    }

    fn confidence(&self, case: &Case) -> Confidence {
        words::confidence(case, OF_HOST)
    }

    fn summary(&self, case: &Case) -> String {
        words::summary(case, OF_HOST)
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        words::advice(case, OF_HOST)
    }
}
