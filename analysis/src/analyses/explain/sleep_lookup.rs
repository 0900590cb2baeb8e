//! The queries about sleeps in the kernel, and their rows.

use serde::Deserialize;

use super::lookup::{Span, Who, span_columns};
use crate::model::waits::Kind;
use crate::sql::literal;

#[derive(Deserialize)]
pub struct Wait {
    /// Its `what` is the kind.
    #[serde(flatten)]
    pub span: Span,
    #[serde(flatten)]
    pub who: Who,
    pub wait_id: i64,
    pub behind_id: Option<i64>,
    pub vfs_id: Option<i64>,
    pub tid: Option<i64>,
    pub is_short: bool,
    pub began_earlier: bool,
    pub runqueue_ns: Option<i64>,
    pub site: Option<String>,
    pub stack: Option<String>,
    pub op: Option<String>,
    pub file: Option<String>,
    waker_cgroup: Option<String>,
    waker_comm: Option<String>,
    waker_pid: Option<i64>,
    holder_cgroup: Option<String>,
    holder_comm: Option<String>,
    holder_pid: Option<i64>,
    /// How many sleeps it was chosen from, and their time.
    pub matches: Option<i64>,
    pub matched_ns: Option<i64>,
}

impl Wait {
    pub fn kind(&self) -> Kind {
        Kind::named(&self.span.what).unwrap_or(Kind::Unknown)
    }

    pub fn waker(&self) -> Option<String> {
        let (cgroup, comm) = (self.waker_cgroup.clone(), self.waker_comm.clone());
        Who { cgroup, comm, pid: self.waker_pid }.name()
    }

    pub fn holder(&self) -> Option<String> {
        let (cgroup, comm) = (self.holder_cgroup.clone(), self.holder_comm.clone());
        Who { cgroup, comm, pid: self.holder_pid }.name()
    }
}

#[derive(Deserialize)]
pub struct Link {
    pub wait_id: i64,
    pub behind_id: i64,
}

#[derive(Deserialize)]
pub struct CpuWait {
    #[serde(flatten)]
    pub span: Span,
    /// The rival.
    #[serde(flatten)]
    pub who: Who,
    pub matches: i64,
    pub matched_ns: i64,
}

fn columns() -> String {
    let span =
        span_columns("coalesce(kind, 'unknown')", "coalesce(dur_ns, open_ns)", "dur_ns IS NULL");
    format!(
        "{span},\n       cgroup, comm, pid, tid, wait_id, behind_id, vfs_id, is_short, began_earlier, runqueue_ns, site, stack, \
         op, file,\n       waker_cgroup, waker_comm, waker_pid, holder_cgroup, holder_comm, holder_pid"
    )
}

fn long_and_short(condition: &str) -> String {
    format!(
        "(SELECT *, false AS is_short FROM waits WHERE {condition}\n      \
         UNION ALL SELECT *, true AS is_short FROM short_waits WHERE {condition})"
    )
}

pub fn waits(condition: &str) -> String {
    format!("SELECT {}\nFROM {}", columns(), long_and_short(condition))
}

/// Of those that no call stands for. A kernel thread's sleep matters only if a task waits behind it.
pub fn longest_outside_calls(condition: &str) -> String {
    format!(
        "SELECT {}\nFROM (SELECT *, false AS is_short FROM waits)\n\
         WHERE {condition} AND vfs_id IS NULL AND NOT is_kernel_thread AND kind IS DISTINCT FROM 'other'\n\
         ORDER BY length_ns DESC, wait_id LIMIT 1",
        columns()
    )
}

/// The longest of each kind, with the kind that took most first. One sample may stand for
/// sleeps in other calls, so it counts only with its own length.
pub fn longest_of_each_kind(condition: &str, limit: usize) -> String {
    format!(
        "SELECT * FROM (\nSELECT {},\n       count(*) OVER alike AS matches,\n       \
         sum(blocked_ns) OVER alike - max(blocked_ns - coalesce(dur_ns, open_ns)) OVER alike AS matched_ns,\n       \
         row_number() OVER (PARTITION BY kind, is_short ORDER BY coalesce(dur_ns, open_ns) DESC, wait_id) AS place\n\
         FROM {}\nWINDOW alike AS (PARTITION BY kind, is_short))\n\
         WHERE place = 1 ORDER BY matched_ns DESC, wait_id LIMIT {limit}",
        columns(),
        long_and_short(condition)
    )
}

/// Of all the sleeps that were under way during the span, or shortly before.
pub fn links(span: &Span, lead_ns: i64) -> String {
    let condition = format!(
        "host = {} AND behind_id IS NOT NULL AND ts_ns <= {} AND ts_ns + coalesce(dur_ns, open_ns) >= {}",
        literal(&span.host),
        span.end_ns(),
        span.ts_ns - lead_ns
    );
    format!("SELECT wait_id, behind_id\nFROM {}", long_and_short(&condition))
}

pub fn longest_cpu_wait(condition: &str) -> String {
    format!(
        "SELECT {},\n       rival_cgroup AS cgroup, rival_comm AS comm, rival_pid AS pid, \
         count(*) OVER () AS matches, sum(dur_ns) OVER () AS matched_ns\n\
         FROM (SELECT *, CAST(NULL AS VARCHAR) AS device FROM cpu_waits WHERE {condition})\n\
         ORDER BY length_ns DESC, ts_ns LIMIT 1",
        span_columns("'CPU'", "dur_ns", "false")
    )
}
