//! Writes that a thin pool held or failed, as it had no block to give them.

use std::collections::BTreeSet;

use iorec_schema::readings::state;
use iorec_schema::rows::{Device, words};
use iorec_schema::{errno, subject};
use iorec_segment::ReadError;

use super::dirty_throttle::DirtyThrottle;
use crate::contention::{Io, Op};
use crate::diagnosis::advice::{Advice, command, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::EvidenceQuery;
use crate::diagnosis::evidence::figures::time;
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::SegmentData;
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::scope::Scope;
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::thresholds::{FULL_PCT, LEAST_LOST_NS, SAMPLE_LAG_NS};
use crate::model::log_kind::LogKind;
use crate::model::periods::Periods;
use crate::model::recording::DiskName;
use crate::text::shell_word;

const WRITES: &str = "\
SELECT device, mapper_name, count(*) FILTER (WHERE error <> 0) AS failed, count(*) FILTER (WHERE error = 0 OR error IS NULL) AS held,
       max(waited_ns) AS longest_ns
FROM (SELECT *, CASE state WHEN 'in_flight' THEN (SELECT max(ts_ns + dur_ns) FROM segments WHERE {host}) - ts_ns
                           ELSE {latency} END AS waited_ns
      FROM io WHERE {stack} AND op <> 'read' AND {during})
WHERE error <> 0 OR waited_ns >= {long}
GROUP BY 1, 2 ORDER BY count(*) DESC, 1 LIMIT 5";

const THINNED_WRITES: &str = "\
SELECT device, mapper_name, sum(failed) AS failed, max(max_ns) AS longest_ns
FROM thinned.io_totals
WHERE {stack} AND op <> 'read' AND {during} AND (failed > 0 OR max_ns >= {long})
GROUP BY 1, 2 ORDER BY failed DESC, longest_ns DESC, 1 LIMIT 5";

const STATES: &str = "\
SELECT name, value, min(ts) AS since
FROM {thinned}device_state
WHERE {scope} AND name IN ('pool_mode', 'used_pct', 'metadata_used_pct') AND {state_then}
GROUP BY 1, 2 ORDER BY since DESC, 1 LIMIT 8";

const LOG: &str = "\
SELECT ts, message FROM {thinned}kernel_log WHERE {scope} AND kind = 'no_space' AND {around} ORDER BY ts LIMIT 3";

#[derive(Default)]
pub struct FullPool;

impl Cause for FullPool {
    fn profile(&self) -> Profile {
        const NEEDS: &[Need] =
            &[Need::or_else(subject::DEVICE_STATE, "a full thin pool may look like stuck I/O")];
        Profile {
            name: "no_space",
            class: Class::Fault,
            blames: Blames::Scope,
            needs: NEEDS,
            is_wait_for_io: true,
        }
    }

    fn detect(&mut self, segment: &SegmentData, harms: &mut Harms) -> Result<(), ReadError> {
        let (devices, names) = (&segment.unit.segment.devices, &segment.traffic.names);
        for disk in &segment.traffic.disks {
            let Some(pool) = pool_of(&disk.device, devices) else { continue };
            let full = full_times(segment, &pool.device);
            let is_refused = |io: &&Io| {
                let is_harmed = io.error != 0 || io.latency_ns() as f64 >= LEAST_LOST_NS;
                // A pool that fails writes at once says why. One that has given up waiting does too.
                let says_so = i64::from(io.error) == errno::ENOSPC && io.data_ns == io.latency_ns();
                is_harmed
                    && Op::of(&names.context(io.context).row) != Op::Read
                    && (says_so || full.within(io.queue_ns, io.end_ns + 1) > 0)
                    && segment.period.touches(io.queue_ns, io.end_ns)
            };
            let scope =
                Scope::Disk(DiskName { host: names.host.clone(), device: pool.device.clone() });
            for io in disk.ios.iter().filter(is_refused) {
                harms.add(scope.clone(), None, Harm::of_io(disk, io));
            }
        }
        Ok(())
    }

    fn is_significant(&self, _: &Episode) -> bool {
        true
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        symptom.follows_from_slow_io()
            || (symptom.class == Class::Fault && symptom.is_above)
            || symptom.is::<DirtyThrottle>()
    }

    fn evidence(&self, _: &Case) -> Vec<EvidenceQuery> {
        vec![
            EvidenceQuery::new("The writes that failed or were held", WRITES)
                .or_thinned(THINNED_WRITES)
                .with("long", LEAST_LOST_NS),
            EvidenceQuery::new("The pool's state", STATES),
            EvidenceQuery::new("What the kernel logged", LOG),
        ]
    }

    fn confidence(&self, case: &Case) -> Confidence {
        Confidence::high_if(!case.rows(STATES).is_empty() || !case.rows(LOG).is_empty())
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { place, .. } = case.phrases();
        let writes = case.rows(WRITES).first().and_then(|row| {
            let (volume, longest) = (row["device"].as_str()?, time(row, "longest_ns")?);
            Some(match row["failed"].as_i64()? {
                0 => format!(" It held writes to {volume} for up to {longest}."),
                failed => {
                    format!(" It failed {failed} of the writes to {volume}, after up to {longest}.")
                }
            })
        });
        format!("The thin pool {place} ran out of {}.{}", lacking(case), writes.unwrap_or_default())
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let how = if lacks_metadata(case) { "lvextend --poolmetadatasize" } else { "lvextend" };
        let mut advice = vec![text(format!(
            "Give the pool more {} (under LVM, with {how}), or remove snapshots and trim its \
             volumes. If writes failed, check the file systems on it.",
            lacking(case)
        ))];
        if let Some(name) = &case.device.mapper_name {
            advice.push(text("This shows the blocks in use, of metadata and then of data:"));
            advice.push(command(format!("dmsetup status {}", shell_word(name))));
        }
        advice
    }
}

/// A thin volume rests on a volume that rests on two devices, and perhaps on an external origin.
fn pool_of<'a>(volume: &Device, devices: &'a [Device]) -> Option<&'a Device> {
    let lower = BTreeSet::from_iter(words(&volume.lower).filter(|_| volume.mapper_name.is_some()));
    devices.iter().find(|device| {
        lower.contains(device.device.as_str())
            && device.mapper_name.is_some()
            && words(&device.lower).count() == 2
    })
}

/// With room for the time until a sample showed it.
fn full_times(segment: &SegmentData, pool: &str) -> Periods {
    let states = segment.readings.states.iter().filter(|row| row.device == pool);
    let is_nearly_full = |name| {
        states
            .clone()
            .any(|row| row.name == name && row.value.parse().is_ok_and(|pct: i64| pct >= FULL_PCT))
    };
    let lacks_metadata = is_nearly_full(state::METADATA_USED_PCT);
    let full = states.clone().filter(|row| {
        row.name == state::POOL_MODE
            && (row.value == "out_of_data_space" || (row.value == "ro" && lacks_metadata))
    });
    let logged = segment.readings.log.iter().filter(|line| {
        line.device.as_deref() == Some(pool) && LogKind::of(&line.message) == Some(LogKind::NoSpace)
    });
    let full = full.map(|row| (row.ts_ns - SAMPLE_LAG_NS, row.end_ns()));
    full.chain(logged.map(|line| (line.ts_ns, line.ts_ns + SAMPLE_LAG_NS))).collect()
}

fn lacks_metadata(case: &Case) -> bool {
    case.rows(STATES).iter().any(|row| row["name"] == state::POOL_MODE && row["value"] == "ro")
}

fn lacking(case: &Case) -> &'static str {
    if lacks_metadata(case) { "space for metadata" } else { "space" }
}
