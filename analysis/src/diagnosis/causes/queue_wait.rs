//! I/O that waited before the driver, with no one neighbour to blame.

use crate::diagnosis::advice::{Advice, queue_state, set_queue_attribute, text};
use crate::diagnosis::case::Case;
use crate::diagnosis::cause::Cause;
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::figures::waited;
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

    fn evidence(&self, case: &Case) -> Vec<EvidenceQuery> {
        shared::queue(case)
    }

    /// The wait is measured, but not why the queue was slow.
    fn confidence(&self, _: &Case) -> Confidence {
        Confidence::Medium
    }

    fn summary(&self, case: &Case) -> String {
        waited(case, "q2d_ns", "before they reached the driver") + " No one neighbour stands out."
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let state = queue_state(case);
        // Only these keep requests from a driver that has room for them.
        if !matches!(case.device.scheduler.as_deref(), Some("bfq" | "kyber")) {
            return vec![text(format!(
                "{state} Raise nr_requests if it was lowered. If the disk takes no more at once, \
                 spread the load."
            ))];
        }
        vec![
            text(format!(
                "{state} If that is all that the disk takes, spread the load. Otherwise the \
                 scheduler is holding I/O back. This does without it, and so without its priorities:"
            )),
            set_queue_attribute(case, "scheduler", "none"),
        ]
    }
}
