//! Who waited for whom, in steps of time, so that the page can sum those in view.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::charged::Question;
use super::disks::Disks;
use super::owners::{Owners, Who};
use super::victims::{self, Victim};
use crate::diagnosis::Diagnosis;
use crate::engine::Engine;
use crate::error::Error;
use crate::model::filter::Filter;
use crate::model::owner::Owner;
use crate::model::selection::Selection;
use crate::sql::fill;
use crate::time::Period;

const MAX_STEPS: i64 = 240;
/// Of all pairs together. They take about a tenth of the page.
const MAX_SUMS: usize = 20_000;

/// With the query that answers it. The other victims' shares would be most of the work.
pub async fn question<'a>(
    engine: &Engine,
    (selection, filter, period): (&'a Selection, &Filter, Period),
    (disks, waited): (&'a Disks, BTreeSet<Option<&str>>),
    owners: &Owners,
) -> Result<(Question<'a>, String), Error> {
    let window_ns = engine.baselines.get()?.window_ns.max(1);
    let step_ns = window_ns * (period.length_ns() / window_ns / MAX_STEPS + 1);
    let shares = |filter: &Filter| {
        shares_sql(owners, &format!("{} AND {}", disks.condition(), filter.on_who()))
    };
    let harmed = match owners.is_by_process {
        true => Some(harmed_processes(engine, &shares(filter)).await?),
        false => None,
    };
    let cgroups = match &harmed {
        Some(all) => all.iter().map(|owner| owner.cgroup.as_deref()).collect(),
        None => waited,
    };
    let pids = harmed.as_ref().map(|all| all.iter().map(|owner| owner.pid).chain([None]));
    let (pids, mut narrower) = (pids.map(BTreeSet::from_iter), filter.among(&cgroups));
    if let Some(pids) = &pids {
        let pids = Vec::from_iter(pids.iter().map(|pid| pid.unwrap_or(-1).to_string()));
        narrower = narrower.and_who(format!("coalesce(pid, -1) IN ({})", pids.join(", ")));
    }
    let cgroups = cgroups.into_iter().map(|path| path.map(str::to_owned)).collect();
    let sql = steps_sql(&shares(&narrower), step_ns);
    Ok((Question { selection, cgroups, pids, disks, step_ns }, sql))
}

pub fn for_page(victims: &[Victim], step_ns: i64, period: Period, owners: &mut Owners) -> Value {
    let pairs = victims.iter().flat_map(|victim| {
        victim.shares.iter().map(move |(charged, sums)| (victim, charged, sums.clone()))
    });
    let (mut pairs, mut steps_in_one) = (Vec::from_iter(pairs), 1);
    while pairs.iter().map(|pair| pair.2.len()).sum::<usize>() > MAX_SUMS.max(2 * pairs.len()) {
        steps_in_one *= 2;
        pairs.iter_mut().for_each(|(.., sums)| *sums = victims::joined(sums, 2));
    }
    let step_ns = step_ns * steps_in_one;
    let first = period.start_ns / step_ns;
    let pairs = pairs.into_iter().map(|(Victim { disk, owner, .. }, (kind, neighbour), sums)| {
        let sums =
            sums.into_iter().map(|(step, wait_ns, blocked_ns)| [step - first, wait_ns, blocked_ns]);
        json!({
            "host": disk.host,
            "device": disk.device,
            "victim": owners.number(owner.clone()),
            "aggressor": neighbour.clone().map(|neighbour| owners.number(neighbour)),
            "kind": kind,
            "sums": Vec::from_iter(sums.flatten()),
        })
    });
    json!({
        "start_us": first * step_ns / 1000,
        "step_us": step_ns / 1000,
        "most_victims": victims::MOST,
        "pairs": Vec::from_iter(pairs),
    })
}

fn shares_sql(owners: &Owners, filter: &str) -> String {
    let [cgroup, comm, pid] = owners.parts(["aggressor", "aggressor_comm", "aggressor_pid"]);
    let terms = [
        ("victim", &*owners.columns(["victim", "victim_comm", "victim_pid"]).join(", ")),
        ("aggressor", &format!("{cgroup} AS for_cgroup, {comm} AS for_comm, {pid} AS for_pid")),
        ("filter", filter),
    ];
    fill(include_str!("shares.sql").trim_end(), &terms)
}

fn steps_sql(shares: &str, step_ns: i64) -> String {
    fill(include_str!("share_steps.sql"), &[("shares", shares), ("step_ns", &step_ns.to_string())])
}

/// The diagnosis has sums only for cgroups, so this takes a pass of its own.
async fn harmed_processes(engine: &Engine, shares: &str) -> Result<Vec<Owner>, Error> {
    let terms = [("shares", shares), ("victims", &victims::MOST.to_string())];
    let sql = fill(include_str!("share_victims.sql"), &terms);
    Ok(engine.answer(&sql).await?.parse()?.iter().map(Who::owner).collect())
}

/// The cgroups that waited longest at each disk, and the findings' victims.
pub fn likely_victims<'a>(disks: &Disks, diagnosis: &'a Diagnosis) -> BTreeSet<Option<&'a str>> {
    let longest = disks.shown.iter().flat_map(|disk| {
        let own = diagnosis.waited_ns.iter().filter(|((of, _), _)| *of == disk.name);
        let mut own = Vec::from_iter(own);
        own.sort_by_key(|&(_, ns)| Reverse(ns));
        own.into_iter().take(2 * victims::MOST).map(|((_, cgroup), _)| cgroup.as_deref())
    });
    let found = diagnosis.findings.iter().filter_map(|finding| finding.victim.as_ref());
    longest.chain(found.map(|victim| victim.cgroup.as_deref())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Synthetic: victim `v` waits `v + n` for neighbour `n` in each step, and once long for the first.
    #[tokio::test(flavor = "multi_thread")]
    async fn a_crowded_disk_keeps_its_largest_shares_in_little_memory() {
        let sql = "WITH blame AS (
            SELECT 'h' AS host, 'd' AS device, s.value AS ts, 'neighbour' AS source,
                   '/v' || v.value AS victim, 'v' AS victim_comm, 1 AS victim_pid,
                   '/n' || n.value AS aggressor, 'n' AS aggressor_comm, 2 AS aggressor_pid,
                   v.value + n.value + CASE WHEN n.value + s.value = 0 THEN 1000 ELSE 0 END AS wait_ns,
                   v.value AS blocked_ns
            FROM range(12) v, range(200) n, range(100) s)\n";
        let sql = sql.to_owned() + &steps_sql(&shares_sql(&Owners::new(&[]), "true"), 1000);
        let victims = victims::read(&super::super::tests::small_engine(), &sql).await.unwrap();

        let shown = victims.iter().map(|victim| victim.owner.cgroup.clone().unwrap());
        assert_eq!(Vec::from_iter(shown), Vec::from_iter((2..12).rev().map(|v| format!("/v{v}"))));
        let shares = &victims[0].shares;
        let named = shares.keys().filter_map(|(_, who)| who.as_ref()?.cgroup.as_deref());
        assert_eq!(Vec::from_iter(named), ["/n0", "/n196", "/n197", "/n198", "/n199"]);
        let others = (0..100).map(|step| (step, (1..196).map(|n| 11 + n).sum(), 195 * 11));
        assert_eq!(shares[&("others".to_owned(), None)], Vec::from_iter(others));
    }
}
