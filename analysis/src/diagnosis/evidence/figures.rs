//! Figures for a summary. They come from the evidence and from nowhere else, so the two agree.

use serde_json::Value;

use super::shared::{PERIODS, SHARES, THROTTLES};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::thresholds::SLOWER_THAN_ALONE_FACTOR;
use crate::model::owner::Owner;
use crate::text::duration;

/// A column of nanoseconds, in words.
pub fn time(row: &Value, column: &str) -> Option<String> {
    row[column].as_f64().map(duration)
}

/// One operation's row of [`PERIODS`] for the incident, and that of a better time.
struct Latency<'a> {
    op: &'a str,
    during: &'a Value,
    other: Option<&'a Value>,
}

impl<'a> Latency<'a> {
    /// That of the reads if most of the harm was to those, or else of what lost most time.
    fn of(case: &'a Case) -> Option<Self> {
        let is_of_reads = case.suffered.reads_ns * 2.0 >= case.suffered.total_ns;
        Self::preferring(case, |row| (row["op"] == "read") == is_of_reads)
    }

    fn preferring(case: &'a Case, is_preferred: impl Fn(&Value) -> bool) -> Option<Self> {
        let measured = case.rows(PERIODS).iter().filter(|row| row["mean_ns"].is_number());
        let are_alike = |row: &Value, other: &Value| {
            ["op", "is_durable"].iter().all(|key| row[key] == other[key])
        };
        let mean_ns = |row: &Value| row["mean_ns"].as_f64().unwrap_or(0.0);
        let lost_ns = |row: &Value| {
            let others = measured
                .clone()
                .filter(|other| are_alike(row, other) && other["period"] != "during");
            let best_ns = others.map(mean_ns).reduce(f64::min).unwrap_or(0.0);
            (row["ios"].as_f64().unwrap_or(0.0) * (mean_ns(row) - best_ns)) as i64
        };
        let during = measured.clone().filter(|row| row["period"] == "during");
        let during = during.max_by_key(|row| (is_preferred(row), lost_ns(row)))?;
        let of = |period: &&str| {
            measured.clone().find(|row| are_alike(row, during) && row["period"] == *period)
        };
        let is_faster = |row: &&Value| mean_ns(row) * SLOWER_THAN_ALONE_FACTOR <= mean_ns(during);
        let other = ["before", "between", "after"].iter().filter_map(of).find(is_faster);
        Some(Self { op: during["op"].as_str()?, during, other })
    }

    /// Such as "reads took 50.1 ms on average, against 2.69 ms before".
    fn change(&self) -> String {
        let other = self.other.and_then(|row| {
            let when = row["period"].as_str()?.replace("between", "between the bursts");
            Some(format!(", against {} {when}", time(row, "mean_ns")?))
        });
        format!("{}{}", self.took(), other.unwrap_or_default())
    }

    /// Such as "reads took 50.1 ms on average, and waited 47 ms of that", by a column of the row.
    fn waited(&self, column: &str) -> Option<String> {
        Some(format!("{}, and waited {} of that", self.took(), time(self.during, column)?))
    }

    fn took(&self) -> String {
        let ops = match self.op {
            "flush" => "flushes".to_owned(),
            _ if self.during["is_durable"] == true => "durable writes".to_owned(),
            "read" | "write" | "discard" => format!("{}s", self.op),
            other => format!("{other} requests"),
        };
        format!("{ops} took {} on average", time(self.during, "mean_ns").unwrap_or_default())
    }
}

/// A sentence that begins with a space, for a finding whose evidence has [`PERIODS`].
pub fn its_latency(case: &Case) -> String {
    Latency::of(case).map(|latency| format!(" Its {}.", latency.change())).unwrap_or_default()
}

/// The same for flushes or durable writes.
pub fn its_flushes(case: &Case) -> String {
    let latency =
        Latency::preferring(case, |row| row["op"] == "flush" || row["is_durable"] == true);
    latency.map(|latency| format!(" Its {}.", latency.took())).unwrap_or_default()
}

/// How long the victim was blocked behind the culprit, by [`SHARES`].
pub fn blocked_by_culprit_ns(case: &Case) -> Option<f64> {
    let culprits = case.rows(SHARES).iter().filter(|row| row["is_culprit"] == true);
    culprits.filter_map(|row| row["blocked_ns"].as_f64()).reduce(f64::max)
}

/// What the victim suffered behind `whose` I/O, by [`PERIODS`] and [`SHARES`].
pub fn behind(case: &Case, whose: &str) -> String {
    let Phrases { victim, place, .. } = case.phrases();
    let blocked = blocked_by_culprit_ns(case).filter(|&ns| ns > 0.0);
    let waited = blocked.map_or("waited".into(), |ns| format!("was blocked for {}", duration(ns)));
    format!("On {place}, {victim} {waited} behind {whose}.{}", its_latency(case))
}

/// That the victim's I/O waited for something, by a column of [`PERIODS`].
pub fn waited(case: &Case, column: &str, for_what: &str) -> String {
    let Phrases { victim, place, .. } = case.phrases();
    let figures = Latency::of(case).and_then(|latency| latency.waited(column));
    let figures = figures.unwrap_or("I/Os waited".into());
    format!("On {place}, {victim} was held up: its {figures} {for_what}.")
}

/// The number of the victim's waits in [`THROTTLES`] and, if they were measured, their mean.
pub fn throttled(case: &Case) -> Option<(u64, Option<String>)> {
    let victims = case.rows(THROTTLES).iter().filter(|row| row["is_victim"] == true);
    let row = victims.min_by_key(|row| row["device"] != case.scope.name())?;
    Some((row["waits"].as_u64()?, time(row, "mean_ns")))
}

/// Who set a value, from its row of `device_state`.
pub fn setter(row: &Value) -> Option<Owner> {
    let [cgroup, comm] = ["cgroup", "comm"].map(|column| row[column].as_str().map(str::to_owned));
    Some(Owner { cgroup, comm, pid: row["pid"].as_i64() }).filter(Owner::is_known)
}

/// Whether [`PERIODS`] has another time at which the same I/O was clearly faster.
pub fn was_faster_at_another_time(case: &Case) -> bool {
    Latency::of(case).is_some_and(|latency| latency.other.is_some())
}
