//! I/O that made no progress.
//!
//! Being old is not being stuck, as a deep queue takes long. Being the oldest for long is.

use iorec_segment::ReadError;

use super::dirty_throttle::DirtyThrottle;
use super::queue_wait::QueueWait;
use super::slow_device::SlowDevice;
use super::slow_flush::SlowFlush;
use super::too_few_requests::TooFewRequests;
use crate::contention::{Disk, IntervalUnion, Io};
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
SELECT ts, op, sector, bytes, state, q2d_ns, q2c_ns, comm, file
FROM io
WHERE {scope} AND (state = 'in_flight' OR q2c_ns >= {stuck}) AND {during}
ORDER BY ts_ns LIMIT 5";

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
            for io in stuck_in_driver(disk).chain(stuck_in_queue(disk)) {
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

    fn evidence(&self, _: &Case) -> Vec<EvidenceQuery> {
        vec![
            EvidenceQuery::new("The oldest I/Os that were outstanding", OLDEST)
                .with("stuck", STUCK_NS),
            shared::device("The device"),
        ]
    }

    fn summary(&self, case: &Case) -> String {
        let longest_ns = case.incident.worst_episode().iter().map(Harm::length_ns).max();
        format!(
            "I/O to {} was outstanding for {}, and no queue ahead of it explains that.",
            case.phrases().place,
            duration(longest_ns.unwrap_or(0) as f64)
        )
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let place = case.figure(OLDEST, "sector").map(|sector| format!("at sector {sector}"));
        let (disk, place) = (case.scope, place.unwrap_or("a flush".into()));
        let what = format!(
            "The oldest I/O to {disk} is {place}. Look for timeouts, resets, a lost path or a \
             suspended volume."
        );
        [vec![text(what)], check_device(case)].concat()
    }
}

fn stuck_in_driver(disk: &Disk) -> impl Iterator<Item = &Io> {
    let mut dispatched: Vec<_> = disk.ios.iter().filter(|io| io.data_ns > 0).collect();
    dispatched.sort_by_key(|io| io.dispatch_ns);
    let mut earlier = IntervalUnion::default();
    dispatched
        .into_iter()
        .filter(move |io| earlier.add(io.dispatch_ns, io.dispatch_ns + io.data_ns) >= STUCK_NS)
}

fn stuck_in_queue(disk: &Disk) -> impl Iterator<Item = &Io> {
    let mut earlier = IntervalUnion::default();
    disk.ios.iter().filter(move |io| {
        io.data_ns < STUCK_NS
            && earlier.add(io.queue_ns, io.end_ns) >= STUCK_NS
            && disk.device.nr_requests.is_some()
            && !makes_progress(disk, io)
    })
}

/// Whether the disk went on taking requests, with no long pause, while this one waited.
fn makes_progress(disk: &Disk, io: &Io) -> bool {
    let first = disk.requests.partition_point(|request| request.start_ns < io.queue_ns);
    let starts = disk.requests[first..].iter().map(|request| request.start_ns);
    let mut last_ns = io.queue_ns;
    let mut moments = starts.take_while(|&ns| ns < io.end_ns).chain([io.end_ns]);
    moments.all(|ns| ns - std::mem::replace(&mut last_ns, ns) < STUCK_NS)
}
