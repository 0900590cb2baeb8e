//! The flushers' passes, and whom each throttle held.

use serde::Deserialize;
use serde_json::Value;

use super::disks::Disks;
use super::owners::{OTHERS, Owners, Who, name_of};
use super::source::{Queries, Source};
use super::spread::{self, Spread};
use crate::diagnosis::Finding;
use crate::error::Error;
use crate::sql::{fill, literal};
use crate::time::Bins;

/// Of one kind of throttle at one disk.
const MAX_NAMED: usize = 5;

const SPAN: &str =
    "CAST(ts AS BIGINT) * 1000 AS begin_ns, coalesce(dur_ns, open_ns) AS length_ns, 1e0 AS weight";
const THINNED_SPAN: &str = "CAST(span_ts AS BIGINT) * 1000 AS begin_ns, span_ns AS length_ns, \
    1e0 * total_ns / greatest(span_ns, 1) AS weight";

#[derive(Deserialize)]
struct Row {
    host: String,
    device: Option<String>,
    kind: String,
    is_named: bool,
    #[serde(flatten)]
    who: Who,
    #[serde(flatten)]
    spread: Spread,
}

pub async fn read(
    source: &Source<'_>,
    (disks, findings): (&Disks, &[Finding]),
    bins: Bins,
    owners: &mut Owners,
    queries: &mut Queries,
) -> Result<Vec<Value>, Error> {
    // A finding's file system may have no disk, and its disk no I/O that was let through.
    let found = findings.iter().map(|finding| {
        let own = finding.scope.device().map(|it| format!(" OR device = {}", literal(&it.device)));
        let host = literal(finding.scope.host());
        format!(" OR host = {host} AND (device IS NULL{})", own.unwrap_or_default())
    });
    let places = format!("({}{})", disks.condition(), String::from_iter(found));
    let ([_, comm, pid], who) = (owners.parts(["cgroup", "comm", "pid"]), source.filter.on_who());
    let spans = |schema, span, places: &str| {
        let own = [("schema", schema), ("span", span), ("places", places)];
        let terms = [("comm", &*comm), ("pid", &pid), ("who", &who)];
        fill(include_str!("lane_spans.sql"), &[own, terms].concat())
    };
    let spans = match source.timeline.as_ref().map(|all| all.holds("ts_ns")) {
        None => spans("", SPAN, &places),
        Some(is_thinned) => format!(
            "{}  UNION ALL\n{}",
            spans("", SPAN, &format!("{places} AND NOT {is_thinned}")),
            spans("thinned.", THINNED_SPAN, &format!("{places} AND {is_thinned}")),
        ),
    };
    let sql = query(&spans, bins);
    let rows: Vec<Row> = source.engine.answer(&sql).await?.parse()?;
    queries.push(("Writeback and throttling", sql));
    let keyed = rows.iter().map(|row| {
        let owner = (row.is_named && row.kind != "writeback").then(|| row.who.owner());
        ((&row.host, &row.device, &row.kind, owner), &row.spread)
    });
    let directory = source.engine.recording.directory();
    let lanes = spread::lanes(keyed, bins).map(|((host, device, kind, owner), mut lane)| {
        (lane["host"], lane["device"]) = (host.as_str().into(), device.as_deref().into());
        lane["name"] = kind.as_str().into();
        lane["who"] = owner.as_ref().map(|owner| name_of(owner, directory)).into();
        let owner = owner.map(|owner| if owners.is_by_process { owner } else { owner.group() });
        lane["owner"] = owner.map_or(OTHERS, |owner| owners.number(owner)).into();
        lane
    });
    Ok(lanes.collect())
}

fn query(spans: &str, bins: Bins) -> String {
    let spread = spread::query(spans, "host, device, kind, who_cgroup, who_comm, who_pid", bins);
    let terms = [("spread", spread.trim_end()), ("most", &MAX_NAMED.to_string())];
    fill(include_str!("lanes.sql"), &terms)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// Synthetic: in each bin, cgroup `c` is held for `c` ns.
    #[tokio::test(flavor = "multi_thread")]
    async fn a_crowd_that_is_always_held_fits_in_little_memory() {
        let spans = "SELECT 'h' AS host, CAST(NULL AS VARCHAR) AS device, 'tag' AS kind,
                '/' || c.value AS who_cgroup, CAST(NULL AS VARCHAR) AS who_comm, CAST(NULL AS BIGINT) AS who_pid,
                1000 * b.value AS begin_ns, c.value AS length_ns, 1e0 AS weight
            FROM range(1, 801) c, range(300) b";
        let sql = query(spans, Bins { start_ns: 0, bin_ns: 1000, count: 300 });
        let answer = super::super::tests::small_engine().answer(&sql).await.unwrap();
        let mut held = BTreeMap::new();
        for row in answer.rows().unwrap() {
            let cgroup = row["who_cgroup"].as_str().map(str::to_owned);
            *held.entry(cgroup).or_default() += row["first_ns"].as_f64().unwrap() as i64;
        }
        let named = (796..=800).map(|c| (Some(format!("/{c}")), 300 * c));
        assert_eq!(held, BTreeMap::from_iter(named.chain([(None, 300 * (1..796).sum::<i64>())])));
    }
}
