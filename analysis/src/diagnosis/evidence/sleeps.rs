//! Evidence from the tables of waits, and the figures that summaries take from it.

use iorec_schema::subject;

use super::figures::time;
use super::query::EvidenceQuery;
use crate::diagnosis::case::Case;
use crate::model::waits::Kind;
use crate::sql::literal;

pub const SLEEPS: &str = include_str!("sleeps.sql");
const SLEEPERS: &str = include_str!("sleepers.sql");

const STACKS: &str = "\
SELECT ts, comm, pid, dur_ns, open_ns, kind, site, waker_comm, stack
FROM {thinned}waits
WHERE {host} AND {task} AND {during}
ORDER BY coalesce(dur_ns, open_ns) DESC, ts LIMIT 2";

const STATES: &str = "\
SELECT ts, device, name, value, dur_ns, open_ns, mount_point, source, comm, pid, cgroup
FROM {thinned}device_state
WHERE {place} AND {states} AND ts <= {until}
  AND CAST(ts AS BIGINT) * 1000 + coalesce(dur_ns, open_ns) >= {since_ns}
ORDER BY coalesce(dur_ns, open_ns) DESC, ts, device LIMIT 5";

/// A condition on waits: that they, or the roots of their chains, are of one of these kinds.
pub fn of_kinds(kinds: &[Kind]) -> String {
    let names = Vec::from_iter(kinds.iter().map(|kind| literal(kind.name()))).join(", ");
    format!("(kind IN ({names}) OR root_kind IN ({names}))")
}

/// Who slept, and where the victim did, among the waits that meet the condition.
pub fn sleeps(condition: &str) -> Vec<EvidenceQuery> {
    vec![
        EvidenceQuery::new("Who waited", SLEEPERS).with("sleeps", condition),
        EvidenceQuery::new("Where the victim slept", SLEEPS).with("sleeps", condition),
    ]
}

/// For a cause that does not rest on waits, if they were recorded.
pub fn longest_stacks(case: &Case) -> Option<EvidenceQuery> {
    let query = EvidenceQuery::new("The victim's longest sleeps", STACKS);
    case.recording.has_any(subject::WAITS).then_some(query)
}

/// A sentence that begins with a space, from the first row of that.
pub fn where_it_slept(case: &Case) -> String {
    let sentence = case.rows(STACKS).first().and_then(|row| {
        let length = time(row, "dur_ns").or(time(row, "open_ns"))?;
        Some(format!(" Its longest sleep, of {length}, was in {}.", row["site"].as_str()?))
    });
    sentence.unwrap_or_default()
}

/// The values in `device_state` that meet the condition and held during the episode, in the stack.
pub fn states(case: &Case, caption: &'static str, condition: &str) -> EvidenceQuery {
    let query = EvidenceQuery::new(caption, STATES).with("states", condition);
    query.with("since_ns", case.stretches[0].since_ns).alias("place", "stack")
}

/// The one of those that held longest.
pub fn longest_state<'a>(case: &'a Case) -> Option<&'a serde_json::Value> {
    case.rows(STATES).first()
}

/// The victim's time in those sleeps.
pub fn blocked_ns(case: &Case) -> Option<f64> {
    victims(case)?["blocked_ns"].as_f64()
}

/// The longest of them.
pub fn longest_ns(case: &Case) -> Option<f64> {
    victims(case)?["longest_ns"].as_f64()
}

fn victims<'a>(case: &'a Case) -> Option<&'a serde_json::Value> {
    case.rows(SLEEPERS).iter().find(|row| row["is_victim"] == true)
}

/// Such as "waited 3.1 s in all, and up to 400 ms at a time".
pub fn waited(case: &Case) -> String {
    let figures =
        victims(case).and_then(|row| Some((time(row, "blocked_ns")?, time(row, "longest_ns")?)));
    match figures {
        None => "waited".into(),
        Some((all, longest)) if all == longest => format!("waited {all}"),
        Some((all, longest)) => format!("waited {all} in all, and up to {longest} at a time"),
    }
}

/// A sentence that begins with a space, if a task was asleep to the end.
pub fn still_waiting(case: &Case) -> &'static str {
    let is_open = case.rows(SLEEPERS).iter().any(|row| row["still_asleep"].is_number());
    if is_open { " It was still waiting when the recording ended." } else { "" }
}
