//! What must be true once advice has been taken, by fio's logs and the kernel's counters. Each
//! function gets the incident as it was, and as it went after the advice.

use std::collections::BTreeMap;

use iorec_tests::{Scenario, assert_on_time, assert_time_within, note};
use serde_json::Value;

const SECOND_NS: f64 = 1e9;

pub fn backup(before: &Scenario, after: &Scenario) {
    assert_recovers("database", before, after);
    assert_keeps(0.5, [before, after].map(|run| bytes_per_s(run, "backup")));
}

pub fn bulk_writer(before: &Scenario, after: &Scenario) {
    assert_recovers("database", before, after);
    // Linux 5.10 gets a limit on bytes. Each write waits twice its time for that, and then takes its time.
    let share = if before.kernel.is_5_10() { 1.0 / 3.0 } else { 0.5 };
    assert_keeps(share, [before, after].map(|run| bytes_per_s(run, "import")));
}

pub fn flusher(before: &Scenario, after: &Scenario) {
    assert_recovers("database", before, after);
    let written_per_s = |run: &Scenario| {
        let [[start, first], [end, last]] = ["at_16", "at_48"].map(|name| {
            let fact = run.fact(name);
            <[&str; 2]>::from(fact.split_once(' ').unwrap())
                .map(|word| word.parse::<f64>().unwrap())
        });
        512.0 * (last - first) / (end - start)
    };
    assert_keeps(0.25, [before, after].map(written_per_s));
}

pub fn queue(before: &Scenario, after: &Scenario) {
    assert_recovers("database", before, after);
}

pub fn limit(before: &Scenario, after: &Scenario) {
    assert_recovers("report", before, after);
    assert_keeps(1.0, [before, after].map(|run| bytes_per_s(run, "database")));
}

pub fn dirty_pages(before: &Scenario, after: &Scenario) {
    assert_recovers("logger", before, after);
}

/// The job's mean latency in each of its seconds, from best to worst.
fn latencies_ns(scenario: &Scenario, job: &str) -> Vec<f64> {
    let mut seconds = BTreeMap::<i64, (f64, f64)>::new();
    for line in scenario.read(&format!("{job}_lat.log")).lines() {
        let mut fields = line.split(", ").map(|field| field.parse::<f64>().unwrap());
        let (count, sum_ns) = seconds.entry(fields.next().unwrap() as i64 / 1000).or_default();
        (*count, *sum_ns) = (*count + 1.0, *sum_ns + fields.next().unwrap());
    }
    let mut means = Vec::from_iter(seconds.into_values().map(|(count, sum_ns)| sum_ns / count));
    means.sort_by(f64::total_cmp);
    means
}

/// In its three worst seconds, the victim loses at most two thirds of what it did. A neighbour that is held
/// to half is in its way half of the time, so no more than a half can be asked.
fn assert_recovers(victim: &str, before: &Scenario, after: &Scenario) {
    let [before, after] = [before, after].map(|run| latencies_ns(run, victim));
    let best_ns = before[0].min(after[0]);
    let [was_ns, is_ns] =
        [&before, &after].map(|means| means.iter().rev().take(3).sum::<f64>() / 3.0);
    let [best, was, is] = [best_ns, was_ns, is_ns].map(|ns| ns / 1e6);
    let figures =
        format!("{victim}'s worst seconds went from {was:.1} to {is:.1} ms; its best is {best:.1}");
    note(&figures);
    // If it was bad throughout and stayed so, its best is no measure.
    let allowed_ns = (best_ns + (was_ns - best_ns) * 2.0 / 3.0).min(0.8 * was_ns);
    assert_on_time(((is_ns - allowed_ns) / is_ns * SECOND_NS) as i64, &figures);
}

/// Compares the time that the other party needs for a second's worth of what it was promised.
fn assert_keeps(share: f64, [before, after]: [f64; 2]) {
    let what =
        format!("the time for {share} of a second's bytes, at {after:.0} of {before:.0} a second");
    assert_time_within(25, (SECOND_NS * share * before / after) as i64, SECOND_NS as i64, &what);
}

fn bytes_per_s(scenario: &Scenario, job: &str) -> f64 {
    let results: Value = serde_json::from_str(&scenario.read(&format!("{job}.json"))).unwrap();
    ["read", "write"].iter().map(|op| results["jobs"][0][op]["bw_bytes"].as_f64().unwrap()).sum()
}
