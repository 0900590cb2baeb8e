//! The queries about what went on during the sleep at a chain's root, and their rows.

use serde::Deserialize;

use super::lookup::{Span, Who, during, span_columns};
use super::surroundings::LEAD_NS;
use crate::model::owner::sql::{self as owner, Field};
use crate::sql::literal;

/// No reading of `pressure` is meant to be longer.
const LONGEST_READING_NS: i64 = 10_000_000_000;

#[derive(Deserialize)]
pub struct State {
    /// Its `what` is the state's name.
    #[serde(flatten)]
    pub span: Span,
    #[serde(flatten)]
    pub who: Who,
    pub value: String,
    pub mount_point: Option<String>,
    pub source: Option<String>,
}

#[derive(Deserialize)]
pub struct Limit {
    pub cgroup: Option<String>,
    pub amount: i64,
    pub ceiling: Option<i64>,
    pub period_ns: i64,
}

#[derive(Deserialize)]
pub struct Disk {
    pub device: String,
}

#[derive(Deserialize)]
pub struct Hold {
    pub device: String,
    pub cgroup: Option<String>,
    pub ios: i64,
    pub longest_ns: i64,
}

/// All but `outstanding_ns` is of the I/Os or requests that completed during the sleep.
#[derive(Deserialize)]
pub struct Load {
    pub device: String,
    pub ios: i64,
    pub bytes: i64,
    pub mean_ns: Option<f64>,
    pub outstanding_ns: f64,
}

/// Those that held during the span.
pub fn states(span: &Span, condition: &str) -> String {
    format!(
        "SELECT {},\n       value, mount_point, source, cgroup, comm, pid\nFROM device_state\n\
         WHERE host = {} AND ts_ns <= {} AND ts_ns + coalesce(dur_ns, open_ns) >= {} AND {condition}\n\
         ORDER BY ts_ns, device, name, mount_point",
        span_columns("name", "coalesce(dur_ns, open_ns)", "dur_ns IS NULL"),
        literal(&span.host),
        span.end_ns(),
        span.ts_ns
    )
}

/// The message is the `what`.
pub fn log(span: &Span, condition: &str, limit: usize) -> String {
    format!(
        "SELECT {}\nFROM kernel_log WHERE {} AND {condition}\nORDER BY ts_ns, message LIMIT {limit}",
        span_columns("message", "CAST(NULL AS BIGINT)", "false"),
        during(span, 0)
    )
}

/// The task's cgroup, those above it and the host, as far as they have some of the `amount`.
pub fn limits(span: &Span, who: &Who, amount: &str, ceiling: &str) -> String {
    let path = literal(&format!("{}/", who.cgroup.as_deref().unwrap_or_default()));
    format!(
        "SELECT cgroup, sum({amount}) AS amount, min({ceiling}) AS ceiling, sum(dur_ns) AS period_ns\nFROM pressure\n\
         WHERE {} AND ts_ns + dur_ns > {}\n  AND (cgroup IS NULL OR starts_with({path}, cgroup || '/') \
         OR strpos(' ' || pids || ' ', ' {} ') > 0)\n\
         GROUP BY cgroup HAVING sum({amount}) > 0 ORDER BY cgroup DESC NULLS LAST",
        during(span, LONGEST_READING_NS),
        span.ts_ns,
        who.pid.unwrap_or(-1)
    )
}

/// Matches the I/O that was outstanding at some time in the span. `latency` is a column.
fn outstanding(span: &Span, latency: &str) -> String {
    let (around, start_ns) = (during(span, LEAD_NS), span.ts_ns);
    format!("{around} AND (ts_ns + {latency} > {start_ns} OR state = 'in_flight')")
}

/// The one on which the thread had most of its own I/O outstanding.
pub fn disk_of_thread(span: &Span, latency: &str, tid: i64) -> String {
    format!(
        "SELECT device FROM io WHERE {} AND tid = {tid} AND is_top_layer\n\
         GROUP BY device ORDER BY count(*) DESC, device LIMIT 1",
        outstanding(span, latency)
    )
}

/// An I/O that io.max holds has not been queued, and so is not outstanding.
pub fn holds(span: &Span, on_disks: &str, limit: usize) -> String {
    format!(
        "SELECT device, cgroup, count(*) AS ios, max(coalesce(dur_ns, open_ns)) AS longest_ns\nFROM throttle\n\
         WHERE {} AND ts_ns + coalesce(dur_ns, open_ns) > {} AND kind = 'io_max' AND {on_disks}\n\
         GROUP BY 1, 2 ORDER BY longest_ns DESC, 1, 2 LIMIT {limit}",
        during(span, LEAD_NS),
        span.ts_ns
    )
}

/// `table` is `io` or `requests`.
pub fn loads(span: &Span, table: &str, latency: &str, on_disks: &str, limit: usize) -> String {
    let (start_ns, end_ns) = (span.ts_ns, span.end_ns());
    let done = format!("FILTER (WHERE ts_ns + {latency} <= {end_ns})");
    format!(
        "SELECT device, count(*) {done} AS ios,\n       coalesce(sum(bytes) {done}, 0) AS bytes,\n       \
         avg({latency}) {done} AS mean_ns,\n       \
         sum(CAST(least(coalesce(ts_ns + {latency}, {end_ns}), {end_ns}) - greatest(ts_ns, {start_ns}) AS DOUBLE)) AS outstanding_ns\n\
         FROM {table} WHERE {} AND {on_disks}\nGROUP BY device ORDER BY outstanding_ns DESC, device LIMIT {limit}",
        outstanding(span, latency)
    )
}

/// As [`super::lookup::Other`].
pub fn owners(span: &Span, latency: &str, disk: &str, limit: usize) -> String {
    let [comm, pid] = [Field::Comm, Field::Pid].map(owner::label);
    format!(
        "SELECT 'during' AS place, cgroup, {comm} AS comm, {pid} AS pid,\n       \
         CASE WHEN op = 'write' AND content = 'cached' THEN 'writeback' \
         WHEN content IN ('journal', 'swap') THEN content || ' ' || op ELSE op END AS op,\n       \
         count(*) AS ios, sum(bytes) AS bytes\nFROM io WHERE {} AND device = {}\n\
         GROUP BY 1, 2, 3, 4, 5 ORDER BY bytes DESC, ios DESC, 2, 3, 4, 5 LIMIT {limit}",
        outstanding(span, latency),
        literal(disk)
    )
}
