//! I/O that made no progress.
//!
//! Being old is not being stuck, as a deep queue takes long. Being the oldest for long is.

use iorec_segment::ReadError;

use super::dirty_throttle::DirtyThrottle;
use super::queue_wait::QueueWait;
use super::slow_device::SlowDevice;
use super::slow_flush::SlowFlush;
use super::too_few_requests::TooFewRequests;
use crate::contention::{IntervalUnion, Io};
use crate::diagnosis::advice::{Advice, check_device, text};
use crate::diagnosis::case::Case;
use crate::diagnosis::cause::Cause;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::{EvidenceQuery, shared};
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::SegmentData;
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::scope::Scope;
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::thresholds::STUCK_NS;
use crate::text::duration;

const OLDEST: &str = "\
SELECT * FROM (
  SELECT ts, op, sector, bytes, state, q2d_ns, q2c_ns,
         CASE state WHEN 'in_flight' THEN (SELECT max(ts_ns + dur_ns) FROM segments WHERE {host}) - ts_ns
                    ELSE {latency} END AS outstanding_ns, comm, file
  FROM io WHERE {scope} AND {during})
WHERE outstanding_ns >= {stuck}
ORDER BY ts, sector LIMIT 5";

#[derive(Default)]
pub struct StuckIo;

impl Cause for StuckIo {
    fn profile(&self) -> Profile {
        Profile {
            name: "stuck_io",
            class: Class::Fault,
            blames: Blames::Scope,
            needs: &[Need::BLOCK],
            is_wait_for_io: true,
        }
    }

    fn detect(&mut self, segment: &SegmentData, harms: &mut Harms) -> Result<(), ReadError> {
        let is_old = |io: &Io| io.latency_ns().max(io.data_ns) >= STUCK_NS;
        for disk in segment.traffic.disks.iter().filter(|disk| disk.ios.iter().any(is_old)) {
            let progress = &segment.baselines.disk(&disk.name).progress;
            let (has_queue, mut earlier) =
                (disk.device.nr_requests.is_some(), IntervalUnion::default());
            let is_stuck = |io: &&Io| {
                let is_oldest = earlier.add(io.queue_ns, io.end_ns) >= STUCK_NS;
                (is_old(io) && progress.is_stuck_in_driver(io))
                    || (is_oldest && has_queue && progress.sat_through_a_pause(io))
            };
            for io in disk.ios.iter().filter(is_stuck) {
                // One that began before the period still counts in it.
                if segment.period.touches(io.queue_ns, io.end_ns) {
                    harms.add(Scope::Disk(disk.name.clone()), None, Harm::of_io(disk, io));
                }
            }
        }
        Ok(())
    }

    fn is_significant(&self, _: &Episode) -> bool {
        true
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        (symptom.is::<Self>() && symptom.is_above)
            || symptom.follows_from_slow_io()
            || symptom.is::<SlowDevice>()
            || symptom.is::<SlowFlush>()
            || symptom.is::<TooFewRequests>()
            || symptom.is::<QueueWait>()
            || symptom.is::<DirtyThrottle>()
    }

    fn rests_on_load(&self) -> bool {
        true
    }

    fn evidence(&self, _: &Case) -> Vec<EvidenceQuery> {
        vec![
            EvidenceQuery::new("The oldest I/Os that were outstanding", OLDEST)
                .with("stuck", STUCK_NS),
            shared::device("The device"),
        ]
    }

    fn summary(&self, case: &Case) -> String {
        let length = case.figure(OLDEST, "outstanding_ns").map_or("seconds".into(), duration);
        format!(
            "I/O to {} was outstanding for {length}, and no queue ahead of it explains that.",
            case.phrases().place
        )
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let oldest = case.rows(OLDEST).first().map(|row| match row["sector"].as_i64() {
            Some(sector) => format!("The oldest I/O to {} is at sector {sector}. ", case.scope),
            None => format!("The oldest I/O to {} is a flush. ", case.scope),
        });
        let what = oldest.unwrap_or_default()
            + "Look for timeouts, resets, a lost path or a suspended volume.";
        [vec![text(what)], check_device(case)].concat()
    }
}
