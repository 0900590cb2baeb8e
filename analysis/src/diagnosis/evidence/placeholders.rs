//! The placeholders that any evidence may use.

use std::collections::{BTreeMap, BTreeSet};

use crate::diagnosis::case::Case;
use crate::diagnosis::profile::Class;
use crate::diagnosis::scope::Scope;
use crate::diagnosis::stretches::{EVIDENCE_NS, Stretch};
use crate::diagnosis::thresholds::SAMPLE_LAG_NS;
use crate::model::filter::cgroup_condition;
use crate::model::owner::sql::{Field, label};
use crate::model::owner::{Owner, Relation};
use crate::model::recording::DiskName;
use crate::model::recording::stack::Stacks;
use crate::sql::{literal, timestamp};

/// Its windows can be minutes long, and the good time must be among them.
const THINNED_EVIDENCE_NS: i64 = 30 * EVIDENCE_NS;
const OF_TASK: [&str; 3] = ["cgroup", "comm", "pid"];
const OF_AGGRESSOR: [&str; 3] = ["aggressor", "aggressor_comm", "aggressor_pid"];

pub fn placeholders(case: &Case, stacks: &Stacks, window_ns: i64) -> Vec<(&'static str, String)> {
    let exact = Vec::from_iter(case.stretches.iter().map(|one| (one.since_ns, one.until_ns)));
    // Waits at a disk are judged by the window in which they began.
    let is_by_window = case.incident.profile.class == Class::DiskDelay;
    let in_windows = |&Stretch { since_ns, last_ns, until_ns }: &Stretch| {
        let last_ns = if is_by_window { last_ns } else { until_ns };
        let floor = |ns: i64| ns - ns.rem_euclid(window_ns);
        (floor(since_ns), floor(last_ns) + window_ns - 1)
    };
    let is_thinned = case.recording.is_thinned;
    let either =
        |of_events: &str, thinned: &str| if is_thinned { thinned } else { of_events }.to_owned();
    let windows = Vec::from_iter(case.stretches.iter().map(in_windows));
    let (windows, reach_ns) =
        if is_thinned { (exact.clone(), THINNED_EVIDENCE_NS) } else { (windows, EVIDENCE_NS) };
    let (since_ns, until_ns) = (exact[0].0, exact[exact.len() - 1].1);
    let quiet_ns: i64 = exact.windows(2).map(|pair| pair[1].0 - pair[0].1).sum();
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
    let beneath = case.scope.device().map(|disk| stacks.beneath(disk)).unwrap_or_default();
    let beneath = Vec::from_iter(beneath.iter().map(|disk| literal(&disk.device)));
    let beneath = match beneath.is_empty() {
        true => scope.clone(),
        false => format!("{host} AND device IN ({})", beneath.join(", ")),
    };
    let [comm, pid] = [Field::Comm, Field::Pid].map(label);
    let (cast, of_io) = (&case.cast, ["cgroup", &comm, &pid]);
    let victim = |columns| {
        let but = is_any(&cast.not_victims, columns).map(|any| format!(" AND ({any}) IS NOT TRUE"));
        is_owner(&cast.victim, columns) + &but.unwrap_or_default()
    };
    let members = case.incident.members();
    let culprit = |columns| is_any(&members, columns).unwrap_or_else(|| victim(columns));
    let is_blamed = members.iter().any(Owner::is_known);
    vec![
        // The edges of the worst episode, and conditions on `ts`.
        ("since", format!("TIMESTAMPTZ {}", timestamp(since_ns))),
        ("until", format!("TIMESTAMPTZ {}", timestamp(until_ns))),
        ("during", within(&exact)),
        ("windows", within(&windows)),
        // The time between its stretches.
        ("quiet_ns", quiet_ns.to_string()),
        ("around", between(since_ns - reach_ns, until_ns + reach_ns)),
        ("whole", between(case.all.since_ns, case.all.until_ns)),
        // A condition on `device_state`: the value held during the worst episode, or just after.
        (
            "state_then",
            format!(
                "ts_ns <= {} AND ts_ns + coalesce(dur_ns, open_ns, 0) >= {since_ns}",
                until_ns + SAMPLE_LAG_NS
            ),
        ),
        // Conditions on the place: the scope with whatever it rests on, and with what rests on it.
        ("beneath", beneath),
        ("host", host),
        ("scope", scope),
        ("stack", stack),
        // Conditions on the owner in `io`, on the task in `vfs` and `throttle`, and in `blame`.
        ("victim", victim(of_io)),
        ("victim_cgroup", is_owner(&case.victim.at(Relation::Cgroup), of_io)),
        ("culprit", culprit(of_io)),
        ("task", victim(OF_TASK)),
        ("culprit_task", culprit(OF_TASK)),
        ("blame_culprit", if is_blamed { culprit(OF_AGGRESSOR) } else { "false".into() }),
        ("blamed_io", if is_blamed { culprit(of_io) } else { "false".into() }),
        ("blame_victim", victim(["victim", "victim_comm", "victim_pid"])),
        // The column of `io` that holds the longest stage measured.
        ("latency", case.recording.whole_stage().column().to_owned()),
        // For evidence that holds in the thinned past too: its schema, and sums over its rows.
        ("thinned", either("", "thinned.")),
        ("count", either("count(*)", "sum(stands_for)")),
        ("mean_ns", either("avg(dur_ns)", "sum(total_ns) / sum(stands_for)")),
        ("total_ns", either("sum(coalesce(dur_ns, open_ns))", "sum(total_ns)")),
    ]
}

/// A condition on `ts`. The outer bounds spare reading the segments beyond them.
fn within(periods: &[(i64, i64)]) -> String {
    let whole = between(periods[0].0, periods[periods.len() - 1].1);
    let each = Vec::from_iter(periods.iter().map(|&(start_ns, end_ns)| between(start_ns, end_ns)));
    if each.len() == 1 { whole } else { format!("{whole} AND ({})", each.join(" OR ")) }
}

fn between(since_ns: i64, until_ns: i64) -> String {
    format!("ts BETWEEN {} AND {}", timestamp(since_ns), timestamp(until_ns))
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

/// `None` if there are none. Processes of one name make one list, however many they are.
fn is_any(owners: &BTreeSet<Owner>, columns: [&str; 3]) -> Option<String> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for owner in owners {
        by_name.entry(owner.at(Relation::Name)).or_default().push(owner);
    }
    let conditions = Vec::from_iter(by_name.iter().map(|(name, owners)| {
        let pids = owners.iter().map(|owner| owner.pid.map(|pid| pid.to_string()));
        match (&owners[..], pids.collect::<Option<Vec<_>>>()) {
            ([only], _) => is_owner(only, columns),
            (_, Some(pids)) => {
                format!("{} AND {} IN ({})", is_owner(name, columns), columns[2], pids.join(", "))
            }
            (_, None) => is_owner(name, columns),
        }
    }));
    match &conditions[..] {
        [] => None,
        [only] => Some(only.clone()),
        all => Some(format!("({})", all.join(" OR "))),
    }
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
