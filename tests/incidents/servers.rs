//! PostgreSQL, etcd and RocksDB, in a guest and on this machine's own disk. The truth is what the
//! script planted, and what the client's own log says that it lost.

use iorec_tests::{
    Check, HOST, Kernel, LINUX_6_1, Scenario, assert_on_time, assert_time_within_factor,
};

use super::past::CONTENTION;
use super::{control, findings, past};

const KERNELS: &[Kernel] = &[HOST, LINUX_6_1];
/// Less is no incident. A busy host can hide a loss, by slowing the quiet time too.
const LEAST_LOST_NS: i64 = 500_000_000;

pub fn checks() -> Vec<Check> {
    let checks = [
        // There these two cost the client about the least that is an incident, or less.
        contention("postgres_checkpoint").only_where(|kernel| !kernel.is_5_10()),
        contention("postgres_backup").only_where(|kernel| !kernel.is_5_10()),
        contention("etcd_copies"),
        contention("rocksdb_compaction"),
        control("postgres_healthy"),
        control("etcd_healthy"),
        control("rocksdb_healthy"),
    ];
    checks.map(|check| check.in_turn_on(KERNELS)).into()
}

fn contention(script: &'static str) -> Check {
    let verify = move |scenario: &Scenario| {
        let lost_ns: i64 = scenario.fact("lost_ns").parse().unwrap();
        assert_on_time(LEAST_LOST_NS - lost_ns, &format!("the client lost only {lost_ns} ns"));

        let findings = findings(&scenario.recording(script));
        let context = format!("{findings:#?}\nThe client's facts:\n{}", scenario.read("facts"));
        let first = findings.first().unwrap_or_else(|| panic!("no finding: {context}"));
        let text = |key: &str| first[key].as_str().unwrap_or_default();
        let names = |key: &str, fact: &str| text(key).contains(&scenario.fact(fact));

        assert!(CONTENTION.contains(&text("cause")), "{context}");
        assert!(names("culprit", "culprit") || names("process", "culprit"), "{context}");
        assert!(names("victim", "victim"), "{context}");
        let blocked_ns = first["blocked_ns"].as_i64().unwrap();
        assert_time_within_factor(
            2,
            blocked_ns,
            lost_ns,
            "the time lost, against the client's log",
        );
        past::assert_pinned(&scenario.recording(script), &findings[..1]);
        let recording = scenario.recording(script);
        past::assert_only_true_causes_once_thinned(&recording, &findings[..1], &CONTENTION);
    };
    Check::new(script, script, verify)
}
