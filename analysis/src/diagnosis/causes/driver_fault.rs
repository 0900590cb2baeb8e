//! I/O that was stuck until its driver gave up on it or a path came back, however it ended.
//!
//! A command that is sent again looks as if it had waited in the queue, and one that fails looks
//! like any error. Its words are those of other stuck I/O.

use iorec_schema::errno;
use iorec_segment::ReadError;

use super::io_errors::IoErrors;
use super::stuck_io::StuckIo;
use crate::contention::{Disk, IntervalUnion, Io};
use crate::diagnosis::advice::Advice;
use crate::diagnosis::case::Case;
use crate::diagnosis::cause::Cause;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::EvidenceQuery;
use crate::diagnosis::evidence::stuck_reason::CONTROLLERS;
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::SegmentData;
use crate::diagnosis::profile::Profile;
use crate::diagnosis::scope::Scope;
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::thresholds::{LOG_LAG_NS, STUCK_WITH_REASON_NS};
use crate::model::log_kind::LogKind;
use crate::model::periods::Periods;

#[derive(Default)]
pub struct DriverFault;

impl Cause for DriverFault {
    fn profile(&self) -> Profile {
        StuckIo.profile()
    }

    fn detect(&mut self, segment: &SegmentData, harms: &mut Harms) -> Result<(), ReadError> {
        let is_old = |io: &Io| io.latency_ns() >= STUCK_WITH_REASON_NS;
        for disk in segment.traffic.disks_with_io_of(STUCK_WITH_REASON_NS) {
            let (logged, mut earlier) = (logged_faults(segment, disk), IntervalUnion::default());
            let is_stuck = |io: &&Io| {
                let is_oldest = earlier.add(io.queue_ns, io.end_ns) >= STUCK_WITH_REASON_NS;
                let has_timed_out = io.was_given_up
                    || (i64::from(io.error) == errno::ETIMEDOUT && disk.device.lower.is_none());
                // A drive takes long over a bad sector, and that is still an error.
                is_old(io)
                    && !errno::is_of_bad_data(io.error.into())
                    && (has_timed_out || (is_oldest && logged.within(io.queue_ns, io.end_ns) > 0))
            };
            for io in disk.ios.iter().filter(is_stuck) {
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

    /// The errors of a volume's paths are how it lost them.
    fn acts_beneath(&self) -> bool {
        true
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        (symptom.is::<Self>() && symptom.is_above)
            || symptom.is::<IoErrors>()
            || symptom.is::<StuckIo>()
            || StuckIo.explains(symptom)
    }

    fn evidence(&self, case: &Case) -> Vec<EvidenceQuery> {
        super::stuck_io::evidence(case, STUCK_WITH_REASON_NS)
    }

    fn summary(&self, case: &Case) -> String {
        StuckIo.summary(case)
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        StuckIo.advice(case)
    }
}

/// The times around the kernel's lines about a timeout, a reset or a path of the disk.
fn logged_faults(segment: &SegmentData, disk: &Disk) -> Periods {
    let lines = segment.readings.log.iter().filter(|line| {
        let is_about_it = match &line.device {
            Some(device) => *device == disk.name.device,
            None => CONTROLLERS.iter().any(|(of_line, of_disk)| {
                line.message.starts_with(of_line) && disk.name.device.starts_with(of_disk)
            }),
        };
        let kind = LogKind::of(&line.message);
        is_about_it
            && matches!(kind, Some(LogKind::Timeout | LogKind::Reset | LogKind::PathFailure))
    });
    lines.map(|line| (line.ts_ns - LOG_LAG_NS, line.ts_ns + LOG_LAG_NS)).collect()
}
