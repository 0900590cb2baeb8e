//! I/O that made no progress.
//!
//! Being old is not being stuck, as a deep queue takes long. Being the oldest for long is.

use iorec_schema::errno;
use iorec_segment::ReadError;

use super::device_limit::DeviceLimit;
use super::dirty_throttle::DirtyThrottle;
use super::queue_wait::QueueWait;
use super::slow_device::SlowDevice;
use super::slow_flush::SlowFlush;
use super::too_few_requests::TooFewRequests;
use crate::contention::{IntervalUnion, Io};
use crate::diagnosis::advice::{Advice, check_device, command, text};
use crate::diagnosis::case::Case;
use crate::diagnosis::cause::Cause;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::stuck_reason::{self, Reason};
use crate::diagnosis::evidence::{EvidenceQuery, shared};
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::SegmentData;
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::scope::Scope;
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::thresholds::STUCK_NS;
use crate::text::{duration, shell_word};

const OLDEST: &str = "\
SELECT * FROM (
  SELECT ts, op, sector, bytes, state, q2d_ns, q2c_ns, nullif(error, 0) AS errno, nullif(requeues, 0) AS requeues,
         CASE state WHEN 'in_flight' THEN (SELECT max(ts_ns + dur_ns) FROM segments WHERE {host}) - ts_ns
                    ELSE {latency} END AS outstanding_ns, comm, file
  FROM io WHERE {scope} AND {during})
WHERE outstanding_ns >= {stuck}
ORDER BY ts, sector LIMIT 5";

const THINNED_OLDEST: &str = "\
SELECT ts, op, sector, bytes, queue_ns, nullif(error, 0) AS errno, coalesce(dur_ns, open_ns) AS outstanding_ns, comm, file
FROM thinned.slow_io
WHERE {scope} AND {during} AND coalesce(dur_ns, open_ns) >= {stuck}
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
        for disk in segment.traffic.disks_with_io_of(STUCK_NS) {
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
            || symptom.is::<DeviceLimit>()
            || symptom.is::<TooFewRequests>()
            || symptom.is::<QueueWait>()
            || symptom.is::<DirtyThrottle>()
    }

    fn rests_on_load(&self) -> bool {
        true
    }

    fn evidence(&self, case: &Case) -> Vec<EvidenceQuery> {
        evidence(case, STUCK_NS)
    }

    fn summary(&self, case: &Case) -> String {
        let length = case.figure(OLDEST, "outstanding_ns").map_or("seconds".into(), duration);
        let why = match reason(case) {
            Some(Reason::LostPaths) => "as it had lost its paths",
            Some(Reason::Timeout) => "and met the driver's timeout",
            Some(Reason::Reset) => "and the driver reset the device or its controller",
            Some(Reason::OutOfService) => "as the driver had taken it out of service",
            None => "and no queue ahead of it explains that",
        };
        let end = match case.figure(OLDEST, "errno") {
            Some(errno) => format!(" In the end it failed, with errno {errno}."),
            None if was_sent_again(case) && reason(case) != Some(Reason::LostPaths) => {
                " It was sent again.".into()
            }
            None => String::new(),
        };
        let (place, states) = (case.phrases().place, stuck_reason::states(case));
        format!("I/O to {place} was outstanding for {length}, {why}.{end}{states}")
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let oldest = case.rows(OLDEST).first().map(|row| match row["sector"].as_i64() {
            Some(sector) => format!("The oldest I/O to {} is at sector {sector}. ", case.scope),
            None => format!("The oldest I/O to {} is a flush. ", case.scope),
        });
        let what = match reason(case) {
            Some(Reason::LostPaths) => return restore_paths(case),
            Some(Reason::Timeout | Reason::Reset) => {
                "The device did not answer in time. Suspect its firmware, its power saving, its \
                 link or the storage behind it. A longer timeout only makes the stall longer."
            }
            Some(Reason::OutOfService) => "Check its link, and the storage behind it.",
            None => "Look for timeouts, resets, a lost path or a suspended volume.",
        };
        [vec![text(oldest.unwrap_or_default() + what)], check_device(case)].concat()
    }
}

/// For I/O that was outstanding for at least that long.
pub fn evidence(case: &Case, least_ns: i64) -> Vec<EvidenceQuery> {
    let oldest = EvidenceQuery::new("The oldest I/Os that were outstanding", OLDEST)
        .or_thinned(THINNED_OLDEST);
    let mut all = vec![oldest.with("stuck", least_ns), shared::device("The device")];
    all.extend(stuck_reason::evidence(case));
    all
}

/// The SCSI layer logs nothing when it aborts a command and sends it again.
fn reason(case: &Case) -> Option<Reason> {
    let has_timed_out = case.figure(OLDEST, "errno") == Some(errno::ETIMEDOUT as f64)
        || case.incident.own_harms().any(|harm| harm.was_given_up);
    match stuck_reason::reason(case) {
        Some(Reason::LostPaths) => Some(Reason::LostPaths),
        _ if has_timed_out => Some(Reason::Timeout),
        logged => logged,
    }
}

fn was_sent_again(case: &Case) -> bool {
    case.figure(OLDEST, "requeues").is_some()
}

fn restore_paths(case: &Case) -> Vec<Advice> {
    let paths = case.device.lower.as_ref().map(|paths| format!(" ({paths})")).unwrap_or_default();
    let mut advice = vec![text(format!(
        "Check the links, switches and target ports of its paths{paths}. With none left, I/O is \
         queued until one returns, or until no_path_retry or ctrl_loss_tmo has it fail."
    ))];
    if let Some(name) = &case.device.mapper_name {
        advice.push(text("This shows each path as active (A) or failed (F):"));
        advice.push(command(format!("dmsetup status {}", shell_word(name))));
    }
    advice
}
