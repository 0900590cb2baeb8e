//! I/O that waited before the driver, with no one neighbour to blame.

use crate::diagnosis::advice::{Advice, queue_state, set_queue_attribute, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::{EvidenceQuery, shared};
use crate::diagnosis::harm::Harms;
use crate::diagnosis::inputs::DiskWaits;
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::thresholds::{SHALLOW_DEPTH, SHARED_QUEUE_FACTOR};

#[derive(Default)]
pub struct QueueWait;

impl Cause for QueueWait {
    fn profile(&self) -> Profile {
        Profile {
            name: "queue_wait",
            class: Class::DiskDelay,
            blames: Blames::Scope,
            needs: &[Need::BLOCK],
            is_wait_for_io: true,
        }
    }

    fn claim_disk_waits(&mut self, at_disk: &DiskWaits, harms: &mut Harms) -> bool {
        // A thread with one I/O at a time waits for the other threads, and not for itself.
        let waits = at_disk.waits;
        let is_shallow = waits.blocked_ns as f64 * SHALLOW_DEPTH >= waits.latency_ns as f64;
        let queued_ns = at_disk.equals_ns + if is_shallow { at_disk.siblings_ns } else { 0.0 };
        let is_slow = at_disk.slows(queued_ns, SHARED_QUEUE_FACTOR);
        if is_slow {
            harms.add(at_disk.scope(), None, at_disk.harm(queued_ns));
        }
        is_slow
    }

    fn is_significant(&self, episode: &Episode) -> bool {
        episode.is_costly() && !episode.is_sporadic()
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        symptom.follows_from_slow_io()
    }

    fn evidence(&self, _: &Case) -> Vec<EvidenceQuery> {
        shared::queue()
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { ios_took, place, excess, .. } = case.phrases();
        format!(
            "{ios_took} on {place}, and waited {excess} of that before they reached the driver. \
             No one neighbour stands out."
        )
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let (what, scheduler) = match case.device.scheduler.as_deref() {
            Some("none") => (
                "Raise nr_requests if it was lowered. If the disk takes no more, spread the load, \
                 or let a scheduler decide who waits:",
                "mq-deadline",
            ),
            _ => (
                "If that is all that the disk takes, spread the load. Otherwise the scheduler is \
                 holding I/O back; try:",
                "none",
            ),
        };
        vec![
            text(format!("{} {what}", queue_state(case))),
            set_queue_attribute(case, "scheduler", scheduler),
        ]
    }
}
