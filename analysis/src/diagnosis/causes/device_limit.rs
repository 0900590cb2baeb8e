//! A disk whose rate sat on a ceiling while more was asked of it, as a cloud volume's does.

use std::collections::BTreeMap;

use iorec_segment::ReadError;
use serde_json::Value;

use super::queue_wait::QueueWait;
use super::too_few_requests::TooFewRequests;
use crate::contention::thresholds::{ENOUGH_REQUESTS, SHORTEST_WINDOW_NS};
use crate::contention::{Ceiling, Disk};
use crate::diagnosis::advice::{Advice, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::figures::its_latency;
use crate::diagnosis::evidence::{EvidenceQuery, shared};
use crate::diagnosis::harm::{Harms, total};
use crate::diagnosis::inputs::{DiskWaits, SegmentData};
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::scope::Scope;
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::thresholds::{AT_CEILING_FACTOR, KEPT_UP_WINDOWS};
use crate::model::owner::Owner;
use crate::model::recording::DiskName;
use crate::text::size;

const RATES: &str = include_str!("../evidence/rates.sql");

const DEMAND: &str = "\
SELECT cgroup, coalesce(owner_comm, comm) AS comm, count(*) AS ios, sum(bytes) AS bytes,
       round(100.0 * count(*) / sum(count(*)) OVER (), 1) AS ios_pct
FROM io
WHERE {scope} AND op IN ('read', 'write') AND {during}
GROUP BY 1, 2 ORDER BY ios DESC, 1, 2 LIMIT 5";

const THINNED_DEMAND: &str = "\
SELECT cgroup, coalesce(owner_comm, comm) AS comm, sum(count) AS ios, sum(bytes) AS bytes,
       round(100.0 * sum(count) / sum(sum(count)) OVER (), 1) AS ios_pct
FROM thinned.io_totals
WHERE {scope} AND op IN ('read', 'write') AND count > 0 AND {during}
GROUP BY 1, 2 ORDER BY ios DESC, 1, 2 LIMIT 5";

/// Only disks that met a ceiling are in it.
#[derive(Default)]
pub struct DeviceLimit {
    /// By the start of their window.
    ceilings: BTreeMap<(Scope, i64), Ceiling>,
    best_windows: BTreeMap<(Scope, Owner), BestWindows>,
    /// The same by disk and party, until the segment's waits have all been offered.
    by_party: Vec<(DiskName, Vec<BestWindows>)>,
}

/// The lowest mean latencies that a group of owners had, each with the start of its window.
struct BestWindows([(f64, i64); KEPT_UP_WINDOWS]);

impl Default for BestWindows {
    fn default() -> Self {
        Self([(f64::INFINITY, i64::MIN); KEPT_UP_WINDOWS])
    }
}

impl BestWindows {
    fn add(&mut self, (mean_ns, start_ns): (f64, i64)) {
        let same = self.0.iter().position(|known| known.1 == start_ns);
        let replaced = &mut self.0[same.unwrap_or(KEPT_UP_WINDOWS - 1)];
        if mean_ns < replaced.0 {
            *replaced = (mean_ns, start_ns);
            self.0.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
    }

    fn kept_up_ns(&self) -> Option<f64> {
        Some(self.0[KEPT_UP_WINDOWS - 1].0).filter(|ns| ns.is_finite())
    }
}

impl Cause for DeviceLimit {
    fn profile(&self) -> Profile {
        Profile {
            name: "device_limit",
            class: Class::DiskDelay,
            blames: Blames::Scope,
            needs: &[Need::BLOCK],
            is_wait_for_io: true,
        }
    }

    /// It claims nothing, so that a wait still has a cause if nobody turns out to be worse off.
    fn claim_disk_waits(&mut self, at_disk: &DiskWaits, harms: &mut Harms) -> bool {
        let waits = at_disk.waits;
        if !at_disk.baseline.has_a_ceiling() || waits.blocked_ns == 0 {
            return false;
        }
        let (latency_ns, ios) = (waits.latency_ns as f64, waits.ios as f64);
        let Disk { name, parties, .. } = at_disk.disk;
        if self.by_party.last().is_none_or(|(last, _)| last != name) {
            let none = parties.all.iter().map(|_| BestWindows::default());
            self.by_party.push((name.clone(), none.collect()));
        }
        let last = self.by_party.len() - 1;
        let best = &mut self.by_party[last].1[waits.victim];
        // A window of the thinned past lasts as long as several. But a few I/Os may all have come in its
        // last moment, as the first of a job that has yet to fill the queue.
        let repeats = if waits.is_spread && ios >= ENOUGH_REQUESTS { KEPT_UP_WINDOWS } else { 1 };
        (0..repeats as i64)
            .for_each(|turn| best.add((latency_ns / ios, at_disk.window_start_ns + turn)));
        if let Some(ceiling) = at_disk.ceiling {
            let excess_ns = latency_ns - ios * ceiling.best_ns;
            if at_disk.slows(excess_ns, AT_CEILING_FACTOR) {
                self.ceilings.insert((at_disk.scope(), at_disk.window_start_ns), ceiling);
                harms.add(at_disk.scope(), None, at_disk.harm(excess_ns));
            }
        }
        false
    }

    fn detect(&mut self, segment: &SegmentData, _: &mut Harms) -> Result<(), ReadError> {
        for (name, all) in std::mem::take(&mut self.by_party) {
            let disk = segment.traffic.disks.iter().filter(|disk| disk.name == name);
            for (party, windows) in disk.flat_map(|disk| &disk.parties.all).zip(all) {
                let key = (Scope::Disk(name.clone()), party.owner.group());
                let best = self.best_windows.entry(key).or_default();
                windows.0.into_iter().for_each(|window| best.add(window));
            }
        }
        Ok(())
    }

    fn merge(&mut self, next: Self) {
        self.ceilings.extend(next.ceilings);
        for (key, windows) in next.best_windows {
            let best = self.best_windows.entry(key).or_default();
            windows.0.into_iter().for_each(|window| best.add(window));
        }
    }

    /// Whoever runs flat out from start to end has lost nothing.
    fn is_significant(&self, episode: &Episode) -> bool {
        let mut on_disk = self.best_windows.iter().filter(|((scope, _), _)| scope == episode.scope);
        let is_worse_off = |((_, group), best): (&(Scope, Owner), &BestWindows)| {
            let own = total(episode.harms.iter().filter(|harm| harm.victim.group() == *group));
            own.count > 0.0
                && best
                    .kept_up_ns()
                    .is_some_and(|ns| own.total_ns >= AT_CEILING_FACTOR * ns * own.count)
        };
        episode.is_costly() && !episode.is_sporadic() && on_disk.any(is_worse_off)
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        symptom.follows_from_slow_io()
            || symptom.is::<TooFewRequests>()
            || symptom.is::<QueueWait>()
    }

    fn evidence(&self, case: &Case) -> Vec<EvidenceQuery> {
        let longest = case.stretches.iter().max_by_key(|one| one.until_ns - one.since_ns);
        let longest = longest.unwrap_or(&case.stretches[0]);
        let caption = match case.recording.is_thinned {
            true => "What the device completed in a second, on average",
            false => "What the device completed in a second, as a median and at most",
        };
        vec![
            EvidenceQuery::new(caption, RATES)
                .or_thinned(include_str!("../evidence/thinned/rates.sql"))
                .with("since_ns", longest.since_ns)
                .with("length_ns", longest.until_ns - longest.since_ns),
            shared::disks_periods("Its latency at the ceiling and off it"),
            EvidenceQuery::new("Who used it", DEMAND).or_thinned(THINNED_DEMAND),
            shared::device("The device"),
        ]
    }

    fn confidence(&self, case: &Case) -> Confidence {
        Confidence::high_if(self.mostly(case, |ceiling| ceiling.is_enforced))
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { place, victim, .. } = case.phrases();
        let rate = self.rate(case).map(|rate| format!(" of {rate}")).unwrap_or_default();
        let when = match self.mostly(case, |ceiling| ceiling.is_below_burst) {
            true => ", far below what it did at another time, as when burst credits have run out",
            false => " while more was asked of it",
        };
        format!(
            "{place} stayed at a ceiling{rate}{when}.{} It cost {victim} most.",
            its_latency(case)
        )
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let rate = self.rate(case).unwrap_or("its rate".into());
        let heaviest = case.rows(DEMAND).first().and_then(|row| {
            let cgroup = row["cgroup"].as_str().filter(|&path| path != "/");
            let cgroup = cgroup.map(|path| case.cgroup_name(path));
            let (who, share) =
                (cgroup.as_deref().or(row["comm"].as_str())?, row["ios_pct"].as_f64()?);
            Some(format!(" {who} sent {share:.0}% of the I/Os."))
        });
        vec![
            text(format!(
                "Compare {rate} with the limits and burst credits of the volume, and of the machine \
                 that it is attached to. Raise the one that binds, or spread the load over more \
                 devices. A deeper queue only adds latency."
            )),
            text(format!("Or ask less of it, as by caching more.{}", heaviest.unwrap_or_default())),
        ]
    }
}

impl DeviceLimit {
    /// Whether it holds for most of the worst episode's windows.
    fn mostly(&self, case: &Case, holds: impl Fn(&Ceiling) -> bool) -> bool {
        let since_ns = if case.recording.is_thinned {
            case.worst.since_ns - SHORTEST_WINDOW_NS
        } else {
            case.worst.since_ns
        };
        let [since, until] = [since_ns, case.worst.until_ns].map(|ns| (case.scope.clone(), ns));
        let all = self.ceilings.range(since..=until);
        all.clone().filter(|(_, ceiling)| holds(ceiling)).count() * 2 > all.count()
    }

    /// Such as "3000 I/Os a second".
    fn rate(&self, case: &Case) -> Option<String> {
        let row: &Value = case.rows(RATES).iter().find(|row| row["period"] == "during")?;
        let (ios, bytes) = (row["iops"].as_i64()?, size(row["bytes_per_s"].as_f64()?));
        let on_requests = self.mostly(case, |ceiling| ceiling.is_on_requests);
        Some(match (on_requests, self.mostly(case, |ceiling| ceiling.is_on_bytes)) {
            (true, false) => format!("{ios} I/Os a second"),
            (false, true) => format!("{bytes} a second"),
            _ => format!("{ios} I/Os or {bytes} a second"),
        })
    }
}
