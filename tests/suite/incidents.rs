//! Stages each incident afresh, and checks that the first finding names what was planted.
//! Run it with `make incidents`.

#[expect(dead_code, reason = "the other suite uses the rest")]
mod scenario;

use serde_json::Value;

use crate::scenario::{Recording, Scenario, linux_6_1, linux_6_12};

fn findings(recording: &Recording) -> Vec<Value> {
    let output = recording.run("diagnose", &["--format", "json"]);
    let mut diagnosis: Value = serde_json::from_slice(&output.stdout).unwrap();
    serde_json::from_value(diagnosis["findings"].take()).unwrap()
}

#[track_caller]
fn assert_first(recording: &Recording, cause: &str, culprit: &str) -> Vec<Value> {
    let findings = findings(recording);
    let first = findings.first().map(|first| (first["cause"].as_str(), first["culprit"].as_str()));
    assert_eq!(first, Some((Some(cause), Some(culprit))), "{findings:#?}");
    assert!(findings[0]["evidence"].as_array().is_some_and(|evidence| !evidence.is_empty()));
    findings
}

macro_rules! incidents {
    ($($name:ident on $kernel:ident: $cause:literal $culprit:literal,)*) => {$(
        #[test]
        fn $name() {
            let scenario = Scenario::run(stringify!($name), $kernel());
            assert_first(&scenario.recording(stringify!($name)), $cause, $culprit);
        }
    )*};
}

// The samples are from 6.12, and the text tests diagnose those.
incidents! {
    slow_device on linux_6_1: "slow_device" "sda",
    queue_wait on linux_6_1: "queue_wait" "nullb0",
    noisy_neighbour on linux_6_1: "noisy_neighbour" "/backup.service",
    cgroup_limit on linux_6_1: "cgroup_limit" "/report.service",
    dirty_throttle on linux_6_1: "dirty_throttle" "/import.service",
    writeback_burst on linux_6_1: "writeback_burst" "/import.service",
    slow_flush on linux_6_1: "slow_flush" "dm-0",
    cache_miss on linux_6_1: "cache_miss" "/srv/table",
    filesystem_wait on linux_6_1: "filesystem_wait" "/srv/log",
    misaligned on linux_6_1: "misaligned" "sda",
    io_errors on linux_6_1: "io_errors" "nullb0",
    stuck_io on linux_6_1: "stuck_io" "dm-0",
}

macro_rules! controls {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            let scenario = Scenario::run(stringify!($name), linux_6_1());
            let recording = scenario.recording(stringify!($name));
            assert!(recording.count("io") > 0);
            assert_eq!(findings(&recording), Vec::<Value>::new());
        }
    )*};
}

controls!(healthy_idle, healthy_busy, other_disk, own_queue);

#[test]
fn innocent_neighbour() {
    let scenario = Scenario::run("innocent_neighbour", linux_6_1());
    let findings = assert_first(&scenario.recording("innocent_neighbour"), "slow_device", "dm-0");
    assert!(findings.iter().all(|finding| finding["cause"] != "noisy_neighbour"));
}

#[test]
fn neighbours_of_other_kinds() {
    let disk = ["-drive", "driver=null-co,size=1G,if=virtio,throttling.iops-total=100"];
    let scenario = Scenario::run_with_hardware("neighbours", linux_6_12(), &disk);
    for name in ["bandwidth", "inside_device"] {
        let findings =
            assert_first(&scenario.recording(name), "noisy_neighbour", "/backup.service");
        assert!(findings.iter().all(|finding| finding["culprit"] != "/monitor.service"));
    }
    let process = format!("fio (pid {})", scenario.fact("aggressor"));
    assert_first(&scenario.recording("one_cgroup"), "noisy_neighbour", &process);
}

#[test]
fn the_root_is_the_finding() {
    let scenario = Scenario::run("roots", linux_6_12());
    for (name, cause, culprit) in [
        ("limit_behind_stalls", "cgroup_limit", "/import.service"),
        ("neighbour_behind_misses", "noisy_neighbour", "/backup.service"),
        ("leg_behind_mirror", "slow_device", "dm-1"),
    ] {
        assert_first(&scenario.recording(name), cause, culprit);
    }
}
