//! I/O that a cgroup's io.max held.

use iorec_schema::activity::throttle_kind;
use iorec_schema::subject;
use serde_json::Value;

use super::cache_miss::CacheMiss;
use super::dirty_throttle::DirtyThrottle;
use crate::diagnosis::advice::{Advice, lift_limits, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::evidence::figures::throttled;
use crate::diagnosis::evidence::{EvidenceQuery, shared};
use crate::diagnosis::harm::Harms;
use crate::diagnosis::inputs::Hold;
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::symptom::Symptom;
use crate::model::owner::Relation;
use crate::text::size;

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

    fn confidence(&self, case: &Case) -> Confidence {
        Confidence::high_if(!case.suffered.is_estimate)
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { place, whole_culprit, .. } = case.phrases();
        let (ios, mean) =
            throttled(case).map_or(("the".into(), None), |(n, mean)| (n.to_string(), mean));
        let held = format!("On {place}, io.max held {ios} I/Os of {whole_culprit}");
        match mean {
            _ if case.suffered.is_estimate => {
                format!("{held}. This kernel shows only their release, so the time is an estimate.")
            }
            Some(mean) => format!("{held}, for {mean} on average."),
            None => format!("{held}."),
        }
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let what = format!(
            "{}{} Raise it, unless it is meant to bind.",
            let_through(case),
            demand(case).unwrap_or_default()
        );
        let cgroup = case.culprit.as_ref().filter(|owner| owner.has_own_cgroup());
        let lift = cgroup.and_then(|owner| Some(lift_limits(case, owner.cgroup.as_deref()?)));
        [vec![text(what)], lift.unwrap_or_default()].concat()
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
fn demand(case: &Case) -> Option<String> {
    let held_ns = case.figure(shared::THROTTLES, "total_ns")?;
    let total_ns = |row: &Value| Some(row["ios"].as_f64()? * row["mean_ns"].as_f64()?);
    let unheld_ns: f64 = case.rows(shared::LOAD).iter().filter_map(total_ns).sum();
    (!case.worst.is_estimate && unheld_ns > 0.0 && case.worst.blocked_ns > 0.0).then(|| {
        format!(" The demand is up to {:.0} times that.", (held_ns + unheld_ns) / unheld_ns)
    })
}
