//! The placeholders that any evidence may use.

use crate::diagnosis::case::Case;
use crate::diagnosis::harm::Harm;
use crate::diagnosis::scope::Scope;
use crate::model::filter::cgroup_condition;
use crate::model::owner::sql::{Field, label};
use crate::model::owner::{Owner, Relation};
use crate::model::recording::DiskName;
use crate::model::recording::stack::Stacks;
use crate::sql::{literal, timestamp};

/// Evidence covers this much of an incident, and as much on either side, so that it stays quick.
const EVIDENCE_NS: i64 = 60_000_000_000;

pub fn placeholders(case: &Case, stacks: &Stacks, window_ns: i64) -> Vec<(&'static str, String)> {
    let (since_ns, until_ns) = period_shown(case);
    let between = |since_ns, until_ns| {
        format!("ts BETWEEN {} AND {}", timestamp(since_ns), timestamp(until_ns))
    };
    let host = format!("host = {}", literal(case.scope.host()));
    let scope = match case.scope {
        Scope::Disk(name) | Scope::FileSystem(name) => {
            format!("{host} AND device = {}", literal(&name.device))
        }
        Scope::Cgroup { path, .. } => format!("{host} AND ({})", cgroup_condition(path)),
        Scope::Host(_) => host.clone(),
    };
    let stack = match case.scope.device() {
        Some(disk) => format!("{host} AND device IN ({})", devices_on(disk, stacks)),
        None => scope.clone(),
    };
    let [comm, pid] = [Field::Comm, Field::Pid].map(label);
    let (victim, of_io) = (&case.victim, ["cgroup", &comm, &pid]);
    let culprit = case.incident.suspect.culprit.as_ref().unwrap_or(victim);
    vec![
        // The edges of the worst episode, and conditions on `ts`.
        ("since", format!("TIMESTAMPTZ {}", timestamp(since_ns))),
        ("until", format!("TIMESTAMPTZ {}", timestamp(until_ns))),
        ("during", between(since_ns, until_ns)),
        ("windows", between(since_ns - since_ns.rem_euclid(window_ns), until_ns)),
        ("around", between(since_ns - EVIDENCE_NS, until_ns + EVIDENCE_NS)),
        ("whole", between(case.all.since_ns, case.all.until_ns)),
        // Conditions on the place. The stack is the scope with whatever rests on it.
        ("host", host),
        ("scope", scope),
        ("stack", stack),
        // Conditions on the owner in `io`, and on the victim in `blame`.
        ("victim", is_owner(victim, of_io)),
        ("victim_cgroup", is_owner(&victim.at(Relation::Cgroup), of_io)),
        ("culprit", is_owner(culprit, of_io)),
        ("blame_victim", is_owner(victim, ["victim", "victim_comm", "victim_pid"])),
        // The column of `io` that holds the longest stage measured.
        ("latency", case.recording.whole_stage().column().to_owned()),
    ]
}

/// The worst episode or, of a long one, the part around its peak.
fn period_shown(case: &Case) -> (i64, i64) {
    let Harm { mut since_ns, mut until_ns, .. } = case.worst;
    if until_ns - since_ns > EVIDENCE_NS {
        let peak = case.incident.worst_episode().iter().max_by_key(|harm| harm.excess_ns as i64);
        since_ns = since_ns.max(peak.map_or(since_ns, |harm| harm.since_ns) - EVIDENCE_NS / 2);
        until_ns = until_ns.min(since_ns + EVIDENCE_NS);
    }
    (since_ns, until_ns)
}

/// The disk and all that rests on it, as a list in SQL.
fn devices_on(disk: &DiskName, stacks: &Stacks) -> String {
    let all = stacks.on(&disk.host).iter();
    let all = all.map(|device| DiskName { host: disk.host.clone(), device: device.device.clone() });
    let above = all.filter(|other| stacks.beneath(other).contains(disk)).chain([disk.clone()]);
    let mut names: Vec<_> = above.map(|other| literal(&other.device)).collect();
    names.sort();
    names.dedup();
    names.join(", ")
}

/// The columns are those of the cgroup, name and process id.
fn is_owner(owner: &Owner, columns: [&str; 3]) -> String {
    let values = [
        owner.cgroup.as_deref().map(literal),
        owner.comm.as_deref().map(literal),
        owner.pid.map(|pid| pid.to_string()),
    ];
    let known = columns
        .iter()
        .zip(values)
        .filter_map(|(column, value)| Some(format!("{column} = {}", value?)));
    let known: Vec<_> = known.collect();
    if known.is_empty() { "true".into() } else { known.join(" AND ") }
}
