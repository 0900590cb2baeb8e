//! Stages each incident afresh, and checks that the first finding names what was planted.
//! Run it with `make incidents`.

mod advice;
mod disks;
mod past;
mod servers;
mod waits;

use std::path::Path;
use std::process::ExitCode;

use iorec_compat::assert_summary_is_in_evidence;
use iorec_tests::{
    Check, GUESTS, LINUX_6_1, LINUX_6_12, Recording, Scenario, assert_on_time, check, note,
};
use serde_json::Value;

/// How many incidents one run stages. Any more take turns.
const MOST_IN_A_TURN: usize = 32;

/// QEMU's options for a disk that it limits to 100 IOPS.
const LIMITED_DISK: &[&str] =
    &["-drive", "driver=null-co,size=1G,if=virtio,throttling.iops-total=100"];

fn main() -> ExitCode {
    let checks = [
        check!(neighbours_of_other_kinds, "neighbours")
            .in_turn_on(&[LINUX_6_12])
            .with_hardware(LIMITED_DISK),
        check!(the_root_is_the_finding, "roots").in_turn_on(&[LINUX_6_12]),
        check!(innocent_neighbour, "innocent_neighbour").in_turn_on(&[LINUX_6_1]),
        incident("slow_device", "slow_device", "sda"),
        taken(incident("writeback_burst", "writeback_burst", "/import.service"), advice::flusher),
        taken(incident("bulk_writer", "noisy_neighbour", "/import.service"), advice::bulk_writer)
            .in_turn_on(GUESTS),
        taken(incident("noisy_neighbour", "noisy_neighbour", "/backup.service"), advice::backup),
        taken(incident("queue_wait", "queue_wait", "nullb0"), advice::queue),
        taken(incident("idling_scheduler", "queue_wait", "nullb0"), advice::queue),
        taken(incident("cgroup_limit", "cgroup_limit", "/report.service"), advice::limit),
        taken(incident("dirty_throttle", "dirty_throttle", "/import.service"), advice::dirty_pages),
        check!(discards_behind_their_siblings, "trim").in_turn_on(&[LINUX_6_1]),
        incident("slow_flush", "slow_flush", "dm-0"),
        incident("cache_miss", "cache_miss", "/srv/table"),
        incident("filesystem_wait", "filesystem_wait", "/srv/log"),
        incident("misaligned", "misaligned", "sda"),
        incident("io_errors", "io_errors", "nullb0"),
        incident("stuck_io", "stuck_io", "dm-0"),
        incident("unexplained_stall", "unexplained_stall", "unknown"),
        control("long_queue"),
        control("healthy_idle"),
        control("healthy_busy"),
        control("other_disk"),
        control("own_queue"),
    ];
    let others = [waits::checks(), disks::checks(), servers::checks()];
    let checks = Vec::from_iter(checks.into_iter().chain(others.into_iter().flatten()));
    assert_every_script_is_staged(&checks);
    let outcome = iorec_tests::run(checks, MOST_IN_A_TURN);
    past::assert_four_in_five_were_found();
    outcome
}

/// The script makes a recording of its own name. It runs on 6.1, because the samples are from 6.12
/// and the text tests diagnose those.
fn incident(script: &'static str, cause: &'static str, culprit: &'static str) -> Check {
    let verify = move |scenario: &Scenario| {
        assert_first(&scenario.recording(script), cause, culprit);
    };
    Check::new(script, script, verify).in_turn_on(&[LINUX_6_1])
}

/// Stages the incident again after the commands in its first finding's advice.
fn taken(incident: Check, compare: fn(&Scenario, &Scenario)) -> Check {
    let script = incident.script();
    let commands = move |scenario: &Scenario| {
        let first = findings(&scenario.recording(script)).remove(0);
        let lines = first["advice"].as_str().unwrap().lines();
        let commands = Vec::from_iter(lines.filter_map(|line| line.strip_prefix("  ")));
        assert!(!commands.is_empty(), "{first:#}");
        note(&commands.join("; "));
        commands.join("\n")
    };
    incident.and_again(commands, compare)
}

/// Like an incident, but nothing is wrong.
fn control(script: &'static str) -> Check {
    let verify = move |scenario: &Scenario| {
        let recording = scenario.recording(script);
        assert!(recording.count("io") + recording.count("vfs") > 0);
        // A guest that is kept off the CPU does lose time, so no finding is a tolerance of none.
        let findings = findings(&recording);
        let blocked = findings.iter().map(|finding| finding["blocked_ns"].as_i64().unwrap_or(0));
        let blocked: Vec<_> = blocked.collect();
        assert!(blocked.iter().all(|&ns| ns > 0), "{findings:#?}");
        assert_on_time(blocked.into_iter().max().unwrap_or(0), &format!("{findings:#?}"));
        // An arm64 guest is so slow that the build is still loading its files when its quota bites.
        if !(scenario.kernel.is_arm64() && script == "cpu_elsewhere") {
            past::assert_not_pinned(&recording);
        }
        past::assert_healthy_once_thinned(&recording);
    };
    Check::new(script, script, verify).in_turn_on(&[LINUX_6_1])
}

fn assert_every_script_is_staged(checks: &[Check]) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../samples/incidents");
    for entry in folder.read_dir().unwrap() {
        if let Some(script) = entry.unwrap().file_name().to_str().unwrap().strip_suffix(".sh") {
            let is_staged = checks.iter().any(|check| check.script() == script);
            assert!(is_staged, "samples/incidents/{script}.sh needs a line in {}", file!());
        }
    }
}

fn findings(recording: &Recording) -> Vec<Value> {
    let output = recording.run("diagnose", &["--format", "json"]);
    let mut diagnosis: Value = serde_json::from_slice(&output.stdout).unwrap();
    let findings: Vec<Value> = serde_json::from_value(diagnosis["findings"].take()).unwrap();
    findings.iter().for_each(assert_summary_is_in_evidence);
    findings
}

#[track_caller]
fn assert_first(recording: &Recording, cause: &str, culprit: &str) -> Vec<Value> {
    let findings = assert_first_of_steady(recording, cause, culprit);
    past::assert_pinned(recording, &findings[..1]);
    findings
}

/// For trouble that is there from the first second to the last, and so is the host's normal.
#[track_caller]
fn assert_first_of_steady(recording: &Recording, cause: &str, culprit: &str) -> Vec<Value> {
    let findings = findings(recording);
    let first = findings.first().map(|first| (first["cause"].as_str(), first["culprit"].as_str()));
    assert_eq!(first, Some((Some(cause), Some(culprit))), "{findings:#?}");
    assert!(findings[0]["evidence"].as_array().is_some_and(|evidence| !evidence.is_empty()));
    past::assert_no_wrong_cause_once_thinned(recording, &findings[..1]);
    findings
}

fn innocent_neighbour(scenario: &Scenario) {
    let findings = assert_first(&scenario.recording("innocent_neighbour"), "slow_device", "dm-0");
    assert!(findings.iter().all(|finding| finding["cause"] != "noisy_neighbour"));
}

fn discards_behind_their_siblings(scenario: &Scenario) {
    let recording = scenario.recording("trim");
    assert!(recording.count("io WHERE op = 'discard' AND q2d_ns > 2e9") > 0);
    for finding in findings(&recording) {
        assert!(
            finding["cause"] != "stuck_io" && finding["victim"] != "/fstrim.service",
            "{finding:#}"
        );
    }
}

fn neighbours_of_other_kinds(scenario: &Scenario) {
    for name in ["bandwidth", "inside_device"] {
        let findings =
            assert_first(&scenario.recording(name), "noisy_neighbour", "/backup.service");
        assert!(findings.iter().all(|finding| finding["culprit"] != "/monitor.service"));
    }
    let process = format!("fio (pid {})", scenario.fact("aggressor"));
    assert_first_of_steady(&scenario.recording("one_cgroup"), "noisy_neighbour", &process);
}

fn the_root_is_the_finding(scenario: &Scenario) {
    for (name, cause, culprit) in [
        ("limit_behind_stalls", "cgroup_limit", "/import.service"),
        ("neighbour_behind_misses", "noisy_neighbour", "/backup.service"),
        ("leg_behind_mirror", "slow_device", "dm-1"),
    ] {
        assert_first(&scenario.recording(name), cause, culprit);
    }
}
