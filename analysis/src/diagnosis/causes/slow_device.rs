//! A disk that was slower than its load explains.

use super::dirty_throttle::DirtyThrottle;
use super::journal_wait::JournalWait;
use super::queue_wait::QueueWait;
use super::slow_flush::SlowFlush;
use super::too_few_requests::TooFewRequests;
use crate::diagnosis::advice::{Advice, check_device};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::figures::{its_latency, was_faster_at_another_time};
use crate::diagnosis::evidence::{EvidenceQuery, shared};
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::DiskWaits;
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::thresholds::{LASTING_DISK_FACTOR, SLOW_DISK_FACTOR};

#[derive(Default)]
pub struct SlowDevice;

impl Cause for SlowDevice {
    fn profile(&self) -> Profile {
        Profile {
            name: "slow_device",
            class: Class::DiskDelay,
            blames: Blames::Scope,
            needs: &[Need::BLOCK],
            is_wait_for_io: true,
        }
    }

    fn claim_disk_waits(&mut self, at_disk: &DiskWaits, harms: &mut Harms) -> bool {
        let (lost, to_flushes) = (at_disk.waits.to_slow_disk, at_disk.waits.to_slow_flushes);
        let slows = |factor| {
            at_disk.slows(lost.total_ns + to_flushes.total_ns, factor)
                && lost.total_ns >= to_flushes.total_ns
        };
        // A smaller slowdown leaves room for another cause, so it claims nothing.
        let is_slow = slows(SLOW_DISK_FACTOR);
        if is_slow || (at_disk.waits.is_slow_for_long && slows(LASTING_DISK_FACTOR)) {
            let harm = Harm { blocked_ns: lost.blocked_ns, ..at_disk.harm(lost.total_ns) };
            harms.add(at_disk.scope(), None, harm);
        }
        is_slow
    }

    fn is_significant(&self, episode: &Episode) -> bool {
        episode.is_costly() && !episode.is_sporadic() && !episode.is_wandering()
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        symptom.follows_from_slow_io()
            || symptom.is::<JournalWait>()
            || symptom.is::<SlowFlush>()
            || symptom.is::<TooFewRequests>()
            || symptom.is::<QueueWait>()
            || symptom.is::<DirtyThrottle>()
    }

    fn evidence(&self, _: &Case) -> Vec<EvidenceQuery> {
        vec![shared::disks_periods("The device's load and latency"), shared::device("The device")]
    }

    /// A disk that was never seen at its best may be as quick as it gets.
    fn confidence(&self, case: &Case) -> Confidence {
        Confidence::high_if(was_faster_at_another_time(case))
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { place, victim, .. } = case.phrases();
        let latency = its_latency(case);
        format!("{place} was slower than its load explains.{latency} It cost {victim} most.")
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        check_device(case)
    }
}
