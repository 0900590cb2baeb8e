//! The small queries that an explanation is made of, and their rows.

use serde::Deserialize;

use crate::model::owner::Owner;
use crate::model::owner::sql::{self as owner, Field};
use crate::model::recording::{DiskName, Recording};
use crate::sql::{fill, literal};

/// The columns that calls, waits, commits and I/Os share.
#[derive(Clone, Deserialize)]
pub struct Span {
    pub host: String,
    /// A call or a commit may be on a file system that has no disk.
    pub device: Option<String>,
    pub what: String,
    pub ts_ns: i64,
    pub wall_us: i64,
    pub length_ns: Option<i64>,
    pub is_open: bool,
}

impl Span {
    /// As far as it is known.
    pub fn end_ns(&self) -> i64 {
        self.ts_ns + self.length_ns.unwrap_or(0)
    }
}

#[derive(Clone, Deserialize)]
pub struct Who {
    pub cgroup: Option<String>,
    pub comm: Option<String>,
    pub pid: Option<i64>,
}

impl Who {
    pub fn name(&self) -> Option<String> {
        let owner = Owner { cgroup: self.cgroup.clone(), comm: self.comm.clone(), pid: self.pid };
        owner.is_known().then(|| owner.to_string())
    }
}

#[derive(Deserialize)]
pub struct Call {
    #[serde(flatten)]
    pub span: Span,
    #[serde(flatten)]
    pub who: Who,
    pub vfs_id: i64,
    pub tid: Option<i64>,
    pub file: Option<String>,
    pub bytes: Option<i64>,
    pub result: Option<i64>,
    pub io_wait_ns: Option<i64>,
    pub journal_ns: Option<i64>,
    pub throttled_ns: Option<i64>,
    pub journal_id: Option<i64>,
}

#[derive(Deserialize)]
pub struct Io {
    #[serde(flatten)]
    pub span: Span,
    #[serde(flatten)]
    pub who: Who,
    pub io_id: i64,
    pub vfs_id: Option<i64>,
    /// How many the query matched.
    pub matches: i64,
    pub bytes: Option<i64>,
    pub sector: Option<i64>,
    pub content: Option<String>,
    pub error: Option<i64>,
    pub q2g_ns: Option<i64>,
    pub q2d_ns: Option<i64>,
    pub d2c_ns: Option<i64>,
    pub flush_ns: Option<i64>,
}

#[derive(Deserialize)]
pub struct Other {
    pub place: String,
    #[serde(flatten)]
    pub who: Who,
    pub op: Option<String>,
    pub ios: i64,
    pub bytes: Option<i64>,
}

pub fn span_columns(what: &str, length: &str, is_open: &str) -> String {
    format!(
        "host, device, {what} AS what, ts_ns, CAST(ts AS BIGINT) AS wall_us,\n       {length} AS length_ns, {is_open} AS is_open"
    )
}

/// Matches what began on the span's host while it lasted, or shortly before.
pub fn during(span: &Span, lead_ns: i64) -> String {
    let end_ns = span.end_ns();
    format!(
        "host = {} AND ts_ns BETWEEN {} AND {end_ns}",
        literal(&span.host),
        span.ts_ns - lead_ns
    )
}

pub fn slowest_call(condition: &str) -> String {
    let span = span_columns("op", "coalesce(dur_ns, open_ns)", "dur_ns IS NULL");
    format!(
        "SELECT {span},\n       cgroup, comm, pid, tid, vfs_id, file, bytes, result, io_wait_ns, journal_ns, throttled_ns, journal_id\n\
         FROM vfs WHERE {condition}\nORDER BY length_ns DESC NULLS LAST, vfs_id LIMIT 1"
    )
}

pub fn slowest_ios(recording: &Recording, condition: &str, limit: usize) -> String {
    let coverage = recording.coverage();
    let ends = coverage
        .iter()
        .map(|(host, covered)| format!(" WHEN {} THEN {}", literal(host), covered.end_ns));
    let age = format!("CASE host{} END - CAST(ts AS BIGINT) * 1000", ends.collect::<String>());
    let latency = recording.whole_stage().column();
    let length = format!("CASE WHEN state = 'in_flight' THEN {age} ELSE {latency} END");
    let span = span_columns("coalesce(op, 'block')", &length, "state = 'in_flight'");
    let matches = if limit > 1 { "count(*) OVER ()" } else { "1" };
    let [comm, pid] = [Field::Comm, Field::Pid].map(owner::label);
    format!(
        "SELECT {span},\n       cgroup, {comm} AS comm, {pid} AS pid, io_id, vfs_id, \
         {matches} AS matches,\n       bytes, sector, content, error, q2g_ns, q2d_ns, d2c_ns, flush_ns\n\
         FROM io WHERE {condition}\nORDER BY length_ns DESC NULLS LAST, io_id LIMIT {limit}"
    )
}

pub fn commits(condition: &str) -> String {
    format!("SELECT {}\nFROM journal WHERE {condition}", span_columns("kind", "dur_ns", "false"))
}

pub fn longest_throttles(condition: &str, limit: usize) -> String {
    let columns = span_columns("kind", "coalesce(dur_ns, open_ns)", "open_ns IS NOT NULL");
    format!(
        "SELECT {columns}\nFROM throttle WHERE {condition}\nORDER BY length_ns DESC NULLS LAST, ts_ns LIMIT {limit}"
    )
}

/// The other I/O on the device while this one was there.
pub fn others(recording: &Recording, io: &Io) -> String {
    let Span { host, device, ts_ns, length_ns, .. } = &io.span;
    let end_ns = ts_ns + length_ns.unwrap_or(0);
    let disk = DiskName { host: host.clone(), device: device.clone().unwrap_or_default() };
    let dispatch_ns = ts_ns + io.q2d_ns.unwrap_or(0);
    fill(
        include_str!("ahead.sql"),
        &[
            ("disk", &disk.condition()),
            ("comm", &owner::label(Field::Comm)),
            ("pid", &owner::label(Field::Pid)),
            ("latency", recording.whole_stage().column()),
            ("id", &io.io_id.to_string()),
            ("queued", &ts_ns.to_string()),
            ("dispatch", &dispatch_ns.to_string()),
            ("ended", &end_ns.to_string()),
        ],
    )
}
