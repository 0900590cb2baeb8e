//! I/O that iocost or iolatency held.

use iorec_schema::activity::throttle_kind;
use iorec_schema::subject;

use crate::contention::Role;
use crate::diagnosis::advice::{Advice, command, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::evidence::figures::throttled;
use crate::diagnosis::evidence::{EvidenceQuery, shared};
use crate::diagnosis::harm::Harms;
use crate::diagnosis::inputs::Hold;
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::symptom::Symptom;

#[derive(Default)]
pub struct QosThrottle;

impl Cause for QosThrottle {
    fn profile(&self) -> Profile {
        const NEEDS: &[Need] =
            &[Need::or_else(subject::QOS, "such waits look like any other before the driver")];
        Profile {
            name: "queue_wait",
            class: Class::Throttle,
            blames: Blames::Scope,
            needs: NEEDS,
            is_wait_for_io: true,
        }
    }

    fn claim_hold(&mut self, hold: &mut Hold, harms: &mut Harms) -> bool {
        // A hold of other I/O may be wbt's, which is the writer's own queueing. wbt holds no reads
        // and no direct writes (`wbt_should_throttle`):
        // https://github.com/gregkh/linux/blob/v6.12.122/block/blk-wbt.c#L597-L613
        let is_held =
            hold.kind == throttle_kind::QOS && hold.role == Role::Data && !hold.is_of_plain_write();
        if is_held {
            harms.add(hold.scope(), None, hold.take());
        }
        is_held
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        symptom.follows_from_slow_io()
    }

    fn evidence(&self, _: &Case) -> Vec<EvidenceQuery> {
        shared::holds(throttle_kind::QOS)
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { victim, place, .. } = case.phrases();
        let (ios, mean) =
            throttled(case).map_or(("the".into(), None), |(n, mean)| (n.to_string(), mean));
        let mean = mean.map(|mean| format!(", for {mean} on average")).unwrap_or_default();
        format!("iocost or iolatency held {ios} I/Os of {victim} on {place}{mean}.")
    }

    fn advice(&self, _: &Case) -> Vec<Advice> {
        vec![
            text(
                "Raise this cgroup's io.weight, loosen its siblings' io.latency, or check that \
                 the cost model fits the disk:",
            ),
            command("grep -r . /sys/fs/cgroup --include 'io.cost.*' --include io.latency"),
        ]
    }
}
