//! I/O that was delayed by a RAID array's check, resync or recovery.

use std::collections::BTreeMap;

use iorec_segment::ReadError;
use serde_json::Value;

use super::device_limit::DeviceLimit;
use super::journal_wait::JournalWait;
use super::queue_wait::QueueWait;
use super::slow_device::SlowDevice;
use super::slow_flush::SlowFlush;
use super::too_few_requests::TooFewRequests;
use crate::diagnosis::advice::{Advice, command, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::figures::{its_latency, setter};
use crate::diagnosis::evidence::{EvidenceQuery, shared};
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::{Array, DiskWaits, SegmentData, arrays};
use crate::diagnosis::interference::Interference;
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::scope::Scope;
use crate::diagnosis::symptom::Symptom;
use crate::model::owner::Owner;
use crate::text::{shell_word, size};

const OWN_IO: &str = "\
SELECT device, count(*) AS ios, sum(bytes) AS bytes,
       CAST(sum(bytes) * 1e9 / nullif(max(ts_ns + {latency}) - min(ts_ns), 0) AS BIGINT) AS bytes_per_s
FROM io
WHERE {beneath} AND NOT ({scope}) AND comm LIKE 'md%' AND owner_comm IS NULL AND {during}
GROUP BY 1 ORDER BY bytes DESC, 1 LIMIT 5";

const THINNED_OWN_IO: &str = "\
SELECT device, sum(count) AS ios, sum(bytes) AS bytes,
       CAST(sum(bytes) * 1e9 / nullif(max(ts_ns + dur_ns) - min(ts_ns), 0) AS BIGINT) AS bytes_per_s
FROM thinned.io_totals
WHERE {beneath} AND NOT ({scope}) AND comm LIKE 'md%' AND owner_comm IS NULL AND {during}
GROUP BY 1 ORDER BY bytes DESC, 1 LIMIT 5";

const STATES: &str = "\
SELECT name, value, min(ts) AS since, comm, pid, cgroup
FROM {thinned}device_state
WHERE {scope} AND name IN ('sync_action', 'degraded', 'sync_speed_min', 'sync_speed_max')
  AND value NOT IN ('idle', 'frozen', '0') AND {state_then}
GROUP BY 1, 2, 4, 5, 6 ORDER BY 1, since DESC LIMIT 8";

#[derive(Default)]
pub struct Rebuild {
    /// Those of the segment.
    arrays: Vec<Array>,
    /// By array, window and victim, as each of its I/Os can wait at the array and at every member.
    found: BTreeMap<(usize, i64, Owner), Found>,
    interference: Interference,
}

#[derive(Default)]
struct Found {
    harms: Vec<Harm>,
    /// How long the victim was blocked at the array.
    blocked_ns: Option<f64>,
}

impl Cause for Rebuild {
    fn profile(&self) -> Profile {
        Profile {
            name: "rebuild",
            class: Class::DiskDelay,
            blames: Blames::Scope,
            needs: &[Need::BLOCK],
            is_wait_for_io: true,
        }
    }

    fn prepare(&mut self, segment: &SegmentData) {
        self.arrays = arrays(segment);
    }

    /// It claims nothing, so that a wait still has a cause if the sync was only a coincidence.
    fn claim_disk_waits(&mut self, at_disk: &DiskWaits, _: &mut Harms) -> bool {
        let waits = at_disk.waits;
        for (number, array) in self.arrays.iter().enumerate() {
            if waits.blocked_ns == 0 || !array.stack.contains(&at_disk.disk.name.device) {
                continue;
            }
            let scope = || Scope::Disk(array.name.clone());
            if array.syncing.within(waits.since_ns, waits.until_ns) == 0 {
                self.interference.without_work(scope, at_disk);
                continue;
            }
            let key = (number, at_disk.window_start_ns, at_disk.victim().owner.clone());
            let found = self.found.entry(key).or_default();
            found.harms.extend(self.interference.with_work(scope(), at_disk, at_disk.array_ns));
            if at_disk.disk.name == array.name {
                *found.blocked_ns.get_or_insert(0.0) += waits.blocked_ns as f64;
            }
        }
        false
    }

    fn detect(&mut self, _: &SegmentData, harms: &mut Harms) -> Result<(), ReadError> {
        for ((number, ..), found) in std::mem::take(&mut self.found) {
            let all_ns: f64 = found.harms.iter().map(|harm| harm.blocked_ns).sum();
            let part = found.blocked_ns.map_or(1.0, |ns| (ns / all_ns).min(1.0));
            for harm in found.harms {
                let harm = Harm { blocked_ns: part * harm.blocked_ns, ..harm };
                harms.add(Scope::Disk(self.arrays[number].name.clone()), None, harm);
            }
        }
        Ok(())
    }

    fn merge(&mut self, next: Self) {
        self.interference.merge(next.interference);
    }

    fn is_significant(&self, episode: &Episode) -> bool {
        self.interference.is_significant(episode)
    }

    fn acts_beneath(&self) -> bool {
        true
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        symptom.class == Class::CallDelay
            || symptom.is::<JournalWait>()
            || symptom.is::<SlowDevice>()
            || symptom.is::<SlowFlush>()
            || symptom.is::<DeviceLimit>()
            || symptom.is::<TooFewRequests>()
            || symptom.is::<QueueWait>()
    }

    fn evidence(&self, _: &Case) -> Vec<EvidenceQuery> {
        vec![
            shared::victims_periods("The victim's latency with the sync and without"),
            EvidenceQuery::new("What the array's own threads sent to its members", OWN_IO)
                .or_thinned(THINNED_OWN_IO),
            EvidenceQuery::new("The array's state", STATES),
        ]
    }

    fn confidence(&self, case: &Case) -> Confidence {
        Confidence::high_if(self.interference.is_outright(case))
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { place, victim, .. } = case.phrases();
        let action = state(case, "sync_action");
        let what = match action.and_then(|row| row["value"].as_str()) {
            Some("recover") => "recovery",
            action => action.unwrap_or("check, resync or recovery"),
        };
        let rate = case.figure(OWN_IO, "bytes_per_s").map(size);
        let rate = rate.map(|rate| format!(", which moved {rate} a second on a member"));
        let began =
            action.and_then(setter).map(|who| format!(" It was begun by {}.", case.name(&who)));
        format!(
            "{victim} was held up by a {what} of {place}{}.{}{}",
            rate.unwrap_or_default(),
            its_latency(case),
            began.unwrap_or_default()
        )
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let mut advice = Vec::new();
        match state(case, "sync_action").and_then(|row| row["value"].as_str()) {
            Some("check" | "repair") => advice.push(text("Run the check at a quieter time.")),
            _ => advice.push(text(
                "Until a resync or recovery ends, the data has less redundancy, so slow it no more \
                 than you must.",
            )),
        }
        let Some(rate) = case.figure(OWN_IO, "bytes_per_s") else { return advice };
        let kib_per_s = (rate as i64 / 4096).max(1);
        if case.device.mapper_name.is_some() || case.device.size_bytes.is_none() {
            advice.push(text(format!(
                "A rate of {kib_per_s} KiB/s is a quarter of what it took. Set that as its minimum \
                 and maximum: under LVM, with lvchange --minrecoveryrate and --maxrecoveryrate."
            )));
            return advice;
        }
        // md heeds its maximum only while it is above its minimum.
        let files =
            ["min", "max"].map(|end| format!("/sys/block/{}/md/sync_speed_{end}", case.scope));
        advice.push(text("This holds it to a quarter of what it took:"));
        let values = [(kib_per_s / 2).clamp(1, 1000), kib_per_s];
        let set =
            |(file, value): (&String, i64)| command(format!("echo {value} >{}", shell_word(file)));
        advice.extend(files.iter().zip(values).map(set));
        advice
    }
}

fn state<'a>(case: &'a Case, name: &str) -> Option<&'a Value> {
    case.rows(STATES).iter().find(|row| row["name"] == name)
}
