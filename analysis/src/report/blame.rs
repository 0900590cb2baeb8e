//! Who waited for whom, in steps of time, so that the page can sum those in view.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};

use super::disks::Disks;
use super::owners::{Owners, Who};
use super::source::Queries;
use crate::diagnosis::Diagnosis;
use crate::engine::Engine;
use crate::error::Error;
use crate::model::filter::Filter;
use crate::model::owner::Owner;
use crate::sql::fill;
use crate::time::Period;

/// Those shown for each disk.
const MAX_VICTIMS: usize = 10;
const MAX_STEPS: i64 = 240;
/// Of all pairs together. They take about a tenth of the page.
const MAX_SUMS: usize = 20_000;

#[derive(Deserialize)]
struct Share {
    host: String,
    device: String,
    step: i64,
    #[serde(flatten)]
    victim: Who,
    kind: String,
    for_cgroup: Option<String>,
    for_comm: Option<String>,
    for_pid: Option<i64>,
    wait_ns: i64,
    blocked_ns: i64,
}

pub async fn read(
    engine: &Engine,
    (filter, period): (&Filter, Period),
    (disks, diagnosis): (&Disks, &Diagnosis),
    owners: &mut Owners,
    queries: &mut Queries,
) -> Result<Value, Error> {
    let window_ns = engine.baselines.get()?.window_ns.max(1);
    let step_ns = window_ns * (period.length_ns() / window_ns / MAX_STEPS + 1);
    // The other victims' shares are most of the work.
    let narrower = (!owners.is_by_process).then(|| filter.among(&likely_victims(disks, diagnosis)));
    let [cgroup, comm, pid] = owners.parts(["aggressor", "aggressor_comm", "aggressor_pid"]);
    let who = narrower.as_ref().unwrap_or(filter).on_who();
    let terms = [
        ("step_ns", &*step_ns.to_string()),
        ("victim", &owners.columns(["victim", "victim_comm", "victim_pid"]).join(", ")),
        ("aggressor", &format!("{cgroup} AS for_cgroup, {comm} AS for_comm, {pid} AS for_pid")),
        ("filter", &format!("{} AND {who}", disks.condition())),
        ("victims", &MAX_VICTIMS.to_string()),
    ];
    let sql = fill(include_str!("blame.sql"), &terms);
    let shares: Vec<Share> = engine.answer(&sql).await?.parse()?;
    queries.push(("Who waited for whom", sql));

    let mut pairs = BTreeMap::<_, Vec<_>>::new();
    for Share {
        host,
        device,
        step,
        victim,
        kind,
        for_cgroup,
        for_comm,
        for_pid,
        wait_ns,
        blocked_ns,
    } in shares
    {
        let aggressor = Owner { cgroup: for_cgroup, comm: for_comm, pid: for_pid };
        let sums = pairs.entry((host, device, victim.owner(), kind, aggressor)).or_default();
        sums.push((step, wait_ns, blocked_ns));
    }
    let mut steps_in_one = 1;
    while pairs.values().map(Vec::len).sum::<usize>() > MAX_SUMS.max(2 * pairs.len()) {
        steps_in_one *= 2;
        pairs.values_mut().for_each(|sums| *sums = halved(sums));
    }
    let step_ns = step_ns * steps_in_one;
    let first = period.start_ns / step_ns;
    let pairs = pairs.into_iter().map(|((host, device, victim, kind, aggressor), sums)| {
        let sums =
            sums.into_iter().map(|(step, wait_ns, blocked_ns)| [step - first, wait_ns, blocked_ns]);
        json!({
            "host": host,
            "device": device,
            "victim": owners.number(victim),
            "aggressor": (kind == "neighbour").then(|| owners.number(aggressor)),
            "kind": kind,
            "sums": Vec::from_iter(sums.flatten()),
        })
    });
    Ok(json!({
        "start_us": first * step_ns / 1000,
        "step_us": step_ns / 1000,
        "most_victims": MAX_VICTIMS,
        "pairs": Vec::from_iter(pairs),
    }))
}

/// The same sums, which are in order, in steps of twice the length.
fn halved(sums: &[(i64, i64, i64)]) -> Vec<(i64, i64, i64)> {
    let join = |both: &[(i64, i64, i64)]| {
        both.iter().fold((both[0].0 / 2, 0, 0), |all, one| (all.0, all.1 + one.1, all.2 + one.2))
    };
    sums.chunk_by(|a, b| a.0 / 2 == b.0 / 2).map(join).collect()
}

/// The cgroups that waited longest at each disk, and the findings' victims.
fn likely_victims<'a>(disks: &Disks, diagnosis: &'a Diagnosis) -> BTreeSet<Option<&'a str>> {
    let longest = disks.shown.iter().flat_map(|disk| {
        let own = diagnosis.waited_ns.iter().filter(|((of, _), _)| *of == disk.name);
        let mut own = Vec::from_iter(own);
        own.sort_by_key(|&(_, ns)| Reverse(ns));
        own.into_iter().take(2 * MAX_VICTIMS).map(|((_, cgroup), _)| cgroup.as_deref())
    });
    let found = diagnosis.findings.iter().filter_map(|finding| finding.victim.as_ref());
    longest.chain(found.map(|victim| victim.cgroup.as_deref())).collect()
}
