//! Limits, discards, rebuilds, a lack of space and faults of a driver. Each of the first four is
//! staged in two ways, and has a control that looks like it.

use iorec_tests::{Check, LINUX_6_1, LINUX_6_12, Scenario, check};

use super::{LIMITED_DISK, assert_first, control, incident};

/// QEMU's options for a disk that it allows 600 IOPS for 2 s, and then 100.
const BURSTING_DISK: &[&str] = &[
    "-drive",
    "driver=null-co,size=1G,if=virtio,throttling.iops-total=100,throttling.iops-total-max=600,\
     throttling.iops-total-max-length=2",
];

pub fn checks() -> Vec<Check> {
    let second_way = |check: Check| check.in_turn_on(&[LINUX_6_12]);
    vec![
        check!(ceiling_in_iops, "device_limit")
            .in_turn_on(&[LINUX_6_1])
            .with_hardware(LIMITED_DISK),
        second_way(incident("throughput_limit", "device_limit", "nullb0")),
        incident("burst_credits", "device_limit", "vda").with_hardware(BURSTING_DISK),
        control("flat_out"),
        incident("discard_burst", "discard_burst", "/fstrim.service"),
        second_way(incident("mass_delete", "discard_burst", "/cleanup.service")),
        control("harmless_trim"),
        incident("rebuild", "rebuild", "md0"),
        second_way(incident("raid_recovery", "rebuild", "dm-0")),
        control("gentle_check"),
        incident("no_space", "no_space", "/srv (nullb0)"),
        second_way(check!(full_pool, "full_pool")),
        control("full_and_quiet"),
        incident("mildly_slow", "slow_device", "sda"),
        check!(driver_timeout, "driver_timeout").in_turn_on(&[LINUX_6_1]),
        second_way(check!(lost_paths, "lost_paths")),
    ]
}

fn ceiling_in_iops(scenario: &Scenario) {
    let findings = assert_first(&scenario.recording("device_limit"), "device_limit", "vda");
    let (_, rest) = findings[0]["summary"].as_str().unwrap().split_once("ceiling of ").unwrap();
    let iops: u32 = rest.split(' ').next().unwrap().parse().unwrap();
    assert!(iops.abs_diff(100) <= 3, "{findings:#?}");
}

fn full_pool(scenario: &Scenario) {
    let findings = assert_first(&scenario.recording("full_pool"), "no_space", "dm-0");
    assert_eq!(findings.len(), 1, "{findings:#?}");
    assert_eq!(findings[0]["symptoms"], serde_json::json!(["io_errors", "stuck_io"]));
}

fn driver_timeout(scenario: &Scenario) {
    assert_stuck(scenario, "driver_timeout", "sda", "timeout");
}

fn lost_paths(scenario: &Scenario) {
    assert_stuck(scenario, "lost_paths", "dm-0", "lost its paths");
}

fn assert_stuck(scenario: &Scenario, name: &str, culprit: &str, reason: &str) {
    let findings = assert_first(&scenario.recording(name), "stuck_io", culprit);
    assert!(findings[0]["summary"].as_str().unwrap().contains(reason), "{findings:#?}");
}
