//! The evidence, summary and advice of a shortage of memory.

use serde_json::Value;

use crate::diagnosis::advice::{Advice, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::evidence::figures::time;
use crate::diagnosis::evidence::{EvidenceQuery, sleeps};
use crate::model::waits::Kind;
use crate::sql::literal;
use crate::text::size;

const PERIODS: &str = "\
SELECT CASE WHEN ts < {since} - INTERVAL '1 second' THEN 'before' WHEN ts <= {until} THEN 'during' ELSE 'after' END AS period,
       sum(dur_ns) AS dur_ns, max(memory_bytes) AS memory_bytes, min(memory_limit_bytes) AS limit_bytes,
       max(anon_bytes) AS anon_bytes, sum(limit_hits) AS limit_hits, sum(refaulted_bytes) AS refaulted_bytes,
       sum(swapped_in_bytes) AS swapped_in_bytes, sum(swapped_out_bytes) AS swapped_out_bytes,
       sum(memory_some_ns) AS stalled_ns, nullif(sum(oom_kills), 0) AS oom_kills
FROM {thinned}pressure
WHERE {host} AND {whose} AND {around}
GROUP BY 1 ORDER BY min(ts_ns)";

const USERS: &str = "\
SELECT cgroup, nullif(cgroup = {grower}, false) AS is_culprit,
       min(anon_bytes + coalesce(swap_bytes, 0)) AS least_own_bytes, max(anon_bytes + coalesce(swap_bytes, 0)) AS most_own_bytes,
       min(cache_bytes) AS least_cache_bytes, max(cache_bytes) AS most_cache_bytes, min(memory_limit_bytes) AS limit_bytes
FROM {thinned}pressure
WHERE {host} AND {among} AND memory_bytes IS NOT NULL AND {around}
GROUP BY cgroup ORDER BY is_culprit NULLS LAST, most_own_bytes DESC, cgroup LIMIT 5";

pub fn evidence(case: &Case, of_host: bool) -> Vec<EvidenceQuery> {
    let culprit = case.incident.suspect.culprit.as_ref().and_then(|owner| owner.cgroup.as_deref());
    let (path, culprit) = (culprit.unwrap_or_default(), literal(culprit.unwrap_or_default()));
    let (periods, whose, among, grower) = match of_host {
        true => ("The host's memory", "cgroup IS NULL".into(), "true".into(), culprit),
        false => {
            let below = format!("starts_with(cgroup, {})", literal(&format!("{path}/")));
            ("The cgroup's memory", format!("cgroup = {culprit}"), below, "''".into())
        }
    };
    let mut all = vec![
        EvidenceQuery::new(periods, PERIODS).with("whose", whose),
        EvidenceQuery::new("Who held it, in memory or in swap", USERS)
            .with("among", among)
            .with("grower", grower),
    ];
    all.extend(sleeps::sleeps(&sleeps::of_kinds(&[
        Kind::Reclaim,
        Kind::SwapIn,
        Kind::Refault,
        Kind::Read,
    ])));
    all
}

fn during<'a>(case: &'a Case) -> &'a Value {
    case.rows(PERIODS).iter().find(|row| row["period"] == "during").unwrap_or(&Value::Null)
}

fn bytes(row: &Value, column: &str) -> Option<String> {
    row[column].as_f64().filter(|&bytes| bytes > 0.0).map(size)
}

fn grower<'a>(case: &'a Case) -> Option<&'a Value> {
    case.rows(USERS).iter().find(|row| row["is_culprit"] == true)
}

fn has_grown(row: &Value) -> bool {
    row["most_own_bytes"].as_f64() > row["least_own_bytes"].as_f64().map(|least| 2.0 * least)
}

pub fn confidence(case: &Case, of_host: bool) -> Confidence {
    let was_hit = during(case)["limit_hits"].as_i64() > Some(0);
    Confidence::high_if(was_hit && (!of_host || grower(case).is_some_and(has_grown)))
}

pub fn summary(case: &Case, of_host: bool) -> String {
    let (Phrases { victim, place, .. }, row) = (case.phrases(), during(case));
    let what = match (of_host, bytes(row, "limit_bytes")) {
        (false, Some(limit)) => {
            let largest = case
                .rows(USERS)
                .first()
                .filter(|row| has_grown(row))
                .and_then(|row| growth(case, row));
            format!(
                "{place} was short of memory under its limit of {limit}{}.",
                largest.unwrap_or_default()
            )
        }
        (false, None) => format!("{place} was short of memory under its limit."),
        (true, _) => format!(
            "{place} was short of memory{}.",
            grower(case).and_then(|row| growth(case, row)).unwrap_or_default()
        ),
    };
    let moved = [
        ("refaulted_bytes", "of evicted files were read again"),
        ("swapped_in_bytes", "came back from swap"),
    ];
    let moved =
        moved.iter().filter_map(|(column, what)| Some(format!("{} {what}", bytes(row, column)?)));
    let moved = Some(Vec::from_iter(moved).join(", and ")).filter(|moved| !moved.is_empty());
    let waited = match (sleeps::waited(case), time(row, "stalled_ns")) {
        (waited, Some(stalled)) if waited == "waited" => {
            format!("was stalled, by the kernel's count, for {stalled}")
        }
        (waited, _) => waited,
    };
    format!(
        "{what}{} As a result {victim} {waited}.{}",
        moved.map(|moved| format!(" Meanwhile {moved}.")).unwrap_or_default(),
        sleeps::still_waiting(case)
    )
}

/// The end of a sentence, by whichever of its own memory and its cache was larger.
fn growth(case: &Case, row: &Value) -> Option<String> {
    let [own, cache] = ["own", "cache"].map(|part| {
        ["least", "most"].map(|end| row[format!("{end}_{part}_bytes")].as_f64().unwrap_or(0.0))
    });
    let (what, [least, most]) =
        if own[1] >= cache[1] - cache[0] { ("memory", own) } else { ("cache", cache) };
    let cgroup = case.cgroup_name(row["cgroup"].as_str()?);
    Some(match most > 2.0 * least {
        true => format!(", as the {what} of {cgroup} went from {} to {}", size(least), size(most)),
        false => format!(", while {cgroup} held {}", size(most)),
    })
}

pub fn advice(case: &Case, of_host: bool) -> Vec<Advice> {
    let row = during(case);
    if of_host {
        let holder = grower(case).and_then(|row| {
            Some((case.cgroup_name(row["cgroup"].as_str()?), bytes(row, "most_own_bytes")?))
        });
        let limit = match holder {
            Some((cgroup, held)) => format!(
                "{cgroup} came to hold {held}: look for a leak, and give it a memory limit."
            ),
            None => {
                "No recorded cgroup stands out. Look for the largest process, or add memory.".into()
            }
        };
        return vec![text(format!(
            "{limit} memory.low on a victim's cgroup keeps its cache from reclaim."
        ))];
    }
    let before = case.rows(PERIODS).iter().find(|row| row["period"] == "before");
    let had = before.filter(|before| {
        before["memory_bytes"].as_f64() > row["limit_bytes"].as_f64() && before["limit_hits"] == 0
    });
    let had = had.and_then(|before| {
        Some(format!(" It did well with {} before.", bytes(before, "memory_bytes")?))
    });
    let split = bytes(row, "limit_bytes").zip(bytes(row, "anon_bytes"));
    let split = split.map(|(limit, anon)| {
        format!("Of the limit of {limit}, its processes took {anon} before any cache.")
    });
    vec![text(format!(
        "{}{} Raise the limit until it stops reading the same pages again, or make it use less. A faster disk would only hide this.",
        split.unwrap_or_default(),
        had.unwrap_or_default()
    ).trim_start())]
}
