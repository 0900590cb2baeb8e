//! I/O that a cgroup's io.max held.

use iorec_schema::activity::throttle_kind;
use iorec_schema::subject;

use super::cache_miss::CacheMiss;
use super::dirty_throttle::DirtyThrottle;
use crate::diagnosis::advice::{Advice, set_io_max, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::evidence::{EvidenceQuery, shared};
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::Hold;
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::symptom::Symptom;
use crate::model::owner::Relation;
use crate::text::{duration, size};

#[derive(Default)]
pub struct CgroupLimit;

impl Cause for CgroupLimit {
    fn profile(&self) -> Profile {
        const NEEDS: &[Need] =
            &[Need::or_else(subject::IO_MAX, "cgroup_limit is estimated, or cannot be found")];
        Profile {
            name: "cgroup_limit",
            class: Class::Throttle,
            blames: Blames::VictimsCgroup,
            needs: NEEDS,
            is_wait_for_io: true,
        }
    }

    fn claim_hold(&mut self, hold: &mut Hold, harms: &mut Harms) -> bool {
        let is_limit = hold.kind == throttle_kind::IO_MAX;
        if is_limit {
            let harm = hold.take();
            harms.add(hold.scope(), Some(harm.victim.at(Relation::Cgroup)), harm);
        }
        is_limit
    }

    /// A limit holds up its own cgroup's writeback. It does not make reads miss the cache.
    fn explains(&self, symptom: &Symptom) -> bool {
        let [own, other] =
            [symptom.roots_culprit, symptom.culprit].map(|culprit| culprit.map(|one| &one.cgroup));
        (symptom.follows_from_slow_io() && !symptom.is::<CacheMiss>())
            || (symptom.is::<DirtyThrottle>() && own == other)
    }

    fn evidence(&self, _: &Case) -> Vec<EvidenceQuery> {
        shared::holds(throttle_kind::IO_MAX)
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { place, culprit, excess, .. } = case.phrases();
        let held = format!("io.max held {} I/Os of {culprit} on {place}", case.all.count);
        if case.suffered.is_estimate {
            format!("{held}. This kernel shows only their release, so the time is an estimate.")
        } else {
            format!("{held}, for {excess} on average.")
        }
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let cgroup = case.culprit.as_ref().and_then(|owner| owner.cgroup.as_deref());
        vec![
            text(format!(
                "{}{} Raise it, here or on a parent, unless it is meant to bind. This lifts it \
                 (cgroup v2):",
                let_through(case),
                demand(&case.worst).unwrap_or_default()
            )),
            set_io_max(case, cgroup.unwrap_or_default(), "rbps=max wbps=max riops=max wiops=max"),
        ]
    }
}

fn let_through(case: &Case) -> String {
    let rates = case.rows(shared::LOAD).iter().filter_map(|row| {
        let (op, bytes) = (row["op"].as_str()?, size(row["bytes_per_s"].as_f64()?));
        Some(format!("{} {op}s and {bytes}/s", row["iops"]))
    });
    let rates: Vec<_> = rates.collect();
    if rates.is_empty() {
        "The limit let nothing through.".into()
    } else {
        format!("Each second the limit let through {}.", rates.join(", "))
    }
}

/// A further sentence, if the holds were measured and a task waited for them.
fn demand(sum: &Harm) -> Option<String> {
    let (held_ns, unheld_ns) = (sum.total_ns, sum.total_ns - sum.excess_ns);
    (!sum.is_estimate && unheld_ns > 0.0 && sum.blocked_ns > 0.0).then(|| {
        let [held, unheld] = [held_ns, unheld_ns].map(|ns| duration(ns / sum.count));
        format!(
            " An I/O took {held} where the disk needed {unheld}, so the demand is up to {:.0} \
             times the limit.",
            held_ns / unheld_ns
        )
    })
}
