//! The recorded names that are most like one that was mistyped.

use std::collections::{BTreeMap, BTreeSet};

use strsim::{damerau_levenshtein, normalized_damerau_levenshtein};

use crate::model::owner::Owner;
use crate::model::selection::{cgroup_path, cut_comm};
use crate::text::shell_word;

const MOST: usize = 3;
/// If some names are this alike, the others are left out.
const ALIKE: f64 = 0.6;

pub fn comms<'a>(given: &str, owners: impl Iterator<Item = &'a Owner>) -> Vec<String> {
    let (names, cut) = (owners.filter_map(|owner| owner.comm.as_deref()), cut_comm(given));
    best(names.filter(|&name| name != given).collect(), |name| likeness(&cut, name))
}

/// A cgroup above a recorded one would match too. People often give only the last part.
pub fn cgroups<'a>(given: &str, owners: impl Iterator<Item = &'a Owner>) -> Vec<String> {
    let recorded: BTreeSet<_> = owners.filter_map(|owner| owner.cgroup.as_deref()).collect();
    let with_parents = recorded.into_iter().flat_map(|path| {
        path.match_indices('/').skip(1).map(|(end, _)| &path[..end]).chain([path])
    });
    let given = cgroup_path(given);
    let others = with_parents.filter(|path| cgroup_path(path) != given);
    best(others.collect(), |path| {
        let whole = normalized_damerau_levenshtein(given, cgroup_path(path));
        (3.0 * likeness(last_part(given), last_part(path)).max(whole) + whole) / 4.0
    })
}

/// A pod is mostly given without its namespace.
pub fn workloads(given: &str, names: &BTreeSet<String>) -> Vec<String> {
    best(names.iter().map(String::as_str).collect(), |name| {
        likeness(last_part(given).trim_end_matches('*'), last_part(name))
    })
}

/// By their digits, and then by value.
pub fn pids<'a>(given: u32, owners: impl Iterator<Item = &'a Owner>) -> Vec<String> {
    let named: BTreeMap<_, _> =
        owners.filter_map(|owner| Some((owner.pid?, owner.comm.as_deref()?))).collect();
    let mut named: Vec<_> = named.into_iter().filter(|&(pid, _)| pid != i64::from(given)).collect();
    named.sort_by_cached_key(|(pid, _)| {
        (damerau_levenshtein(&given.to_string(), &pid.to_string()), pid.abs_diff(given.into()))
    });
    named
        .into_iter()
        .take(MOST)
        .map(|(pid, comm)| format!("{pid} ({})", shell_word(comm)))
        .collect()
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// From 0 to 1. Letter case is ignored, and a name that holds the other is alike.
fn likeness(given: &str, name: &str) -> f64 {
    let (given, name) = (given.to_lowercase(), name.to_lowercase());
    let by_edits = normalized_damerau_levenshtein(&given, &name);
    let holds = |whole: &str, part: &str| part.len() >= 3 && whole.contains(part);
    if holds(&name, &given) || holds(&given, &name) { 0.8 + 0.2 * by_edits } else { by_edits }
}

fn best(names: BTreeSet<&str>, likeness: impl Fn(&str) -> f64) -> Vec<String> {
    let mut scored: Vec<_> = names.into_iter().map(|name| (likeness(name), name)).collect();
    scored.sort_by(|one, other| other.0.total_cmp(&one.0));
    if scored.first().is_some_and(|&(score, _)| score >= ALIKE) {
        scored.retain(|&(score, _)| score >= ALIKE);
    }
    scored.into_iter().take(MOST).map(|(_, name)| shell_word(name)).collect()
}
