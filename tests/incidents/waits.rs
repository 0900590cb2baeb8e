//! The causes that are found from sleeps in the kernel. Each is staged in two ways or more, and has a control.

use iorec_tests::{Check, LINUX_6_1, LINUX_6_12, Scenario, check};

use super::{assert_first, control, findings, incident, past};

pub fn checks() -> Vec<Check> {
    let on_6_12 = |check: Check| check.in_turn_on(&[LINUX_6_12]);
    vec![
        incident("memory_limit", "memory_pressure", "/database.service"),
        on_6_12(incident("memory_host", "memory_pressure", "/leak.service")),
        control("memory_stream"),
        incident("frozen_filesystem", "frozen", "/snapshot.service"),
        check!(a_suspended_volume_is_not_stuck, "suspended_volume").in_turn_on(&[LINUX_6_12]),
        incident("frozen_queue", "frozen", "/tuner.service"),
        control("frozen_unused"),
        incident("file_lock", "lock_wait", "/import.service"),
        on_6_12(incident("shared_lock", "lock_wait", "/backup.service")),
        on_6_12(incident("mapping_lock", "lock_wait", "/profiler.service")),
        control("own_files"),
        incident("journal_data", "journal_wait", "/import.service"),
        on_6_12(incident("journal_btrfs", "journal_wait", "/import.service")),
        control("own_journal"),
        incident("nfs_gone", "remote_filesystem", "/srv (127.0.0.1:/)"),
        on_6_12(incident("fuse_slow", "remote_filesystem", "/srv (/mnt, served by bindfs)")),
        control("nfs_busy"),
        incident("cpu_quota", "cpu_starved", "/database.service"),
        on_6_12(incident("cpu_rival", "cpu_starved", "/build.service")),
        control("cpu_elsewhere"),
        check!(two_faults_are_two_findings, "two_faults").in_turn_on(&[LINUX_6_1]),
    ]
}

fn a_suspended_volume_is_not_stuck(scenario: &Scenario) {
    let findings =
        assert_first(&scenario.recording("suspended_volume"), "frozen", "/snapshot.service");
    assert_eq!(findings[0]["device"], "dm-0");
    assert!(
        findings[0]["symptoms"].as_array().unwrap().contains(&"stuck_io".into()),
        "{findings:#?}"
    );
    assert!(findings.iter().all(|finding| finding["cause"] != "stuck_io"), "{findings:#?}");
}

fn two_faults_are_two_findings(scenario: &Scenario) {
    let findings = findings(&scenario.recording("two_faults"));
    for (cause, culprit) in
        [("frozen", "/snapshot.service"), ("memory_pressure", "/database.service")]
    {
        let is_it = |finding: &serde_json::Value| {
            finding["cause"] == cause && finding["culprit"] == culprit
        };
        assert!(findings.iter().take(2).any(is_it), "no {cause} in {findings:#?}");
    }
    past::assert_pinned(&scenario.recording("two_faults"), &findings[..2]);
    past::assert_no_wrong_cause_once_thinned(&scenario.recording("two_faults"), &findings[..2]);
}
