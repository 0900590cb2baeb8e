//! I/O that waited for a free request, as the scheduler has fewer than the driver would take.
//!
//! `blk_mq_sched_alloc_map_and_rqs` gives a scheduler `nr_requests` of them:
//! <https://github.com/gregkh/linux/blob/v6.12.122/block/blk-mq-sched.c#L389-L390>

use crate::diagnosis::advice::{Advice, queue_state, set_queue_attribute, text};
use crate::diagnosis::case::Case;
use crate::diagnosis::cause::Cause;
use crate::diagnosis::evidence::figures::waited;
use crate::diagnosis::evidence::{EvidenceQuery, shared};
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::DiskWaits;
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::thresholds::REQUEST_WAIT_SHARE;

#[derive(Default)]
pub struct TooFewRequests;

impl Cause for TooFewRequests {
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
        let waits = at_disk.waits;
        let (wait_ns, blocked_ns) = (waits.request_wait_ns as f64, waits.blocked_ns as f64);
        let is_limit = blocked_ns > 0.0
            && wait_ns >= REQUEST_WAIT_SHARE * blocked_ns
            && were_all_in_driver(at_disk);
        if is_limit {
            let blocked_ns = wait_ns.min(blocked_ns);
            let lost_ns = blocked_ns.min((waits.until_ns - waits.since_ns) as f64);
            harms.add(at_disk.scope(), None, Harm { blocked_ns, lost_ns, ..at_disk.harm(wait_ns) });
        }
        is_limit
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        symptom.follows_from_slow_io()
    }

    fn evidence(&self, case: &Case) -> Vec<EvidenceQuery> {
        shared::queue(case)
    }

    fn summary(&self, case: &Case) -> String {
        waited(case, "q2g_ns", "for a request, as all of the scheduler's were in the driver")
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let more = (case.device.nr_requests.unwrap_or(0) * 4).max(256);
        vec![
            text(format!("{} Allow more:", queue_state(case))),
            set_queue_attribute(case, "nr_requests", &more.to_string()),
        ]
    }
}

/// If all of the scheduler's requests were in the driver, it was the limit and the disk was not.
fn were_all_in_driver(at_disk: &DiskWaits) -> bool {
    let device = &at_disk.disk.device;
    device.scheduler.as_deref().is_some_and(|name| name != "none")
        && device.nr_requests.is_some_and(|limit| i64::from(at_disk.most_in_driver) >= limit)
}
