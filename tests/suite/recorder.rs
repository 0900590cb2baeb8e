//! The recorder as a command.

use iorec_tests::{Check, HOST, Scenario, assert_recorded, check};

pub fn checks() -> Vec<Check> {
    vec![check!(starts_rotates_ends_and_refuses, "command_line").on(&[HOST])]
}

fn starts_rotates_ends_and_refuses(scenario: &Scenario) {
    let device = scenario.fact("device");
    for (name, status, message) in [
        ("check", 0, "iorec can record on this host"),
        ("check_unprivileged", 1, "Run it as root"),
        ("record_unprivileged", 1, "Run it as root"),
        ("unknown_device", 1, "there is no block device \"no-such-disk\""),
        ("unknown_cgroup", 1, "there is no such cgroup"),
        ("not_a_folder", 1, "not a directory"),
        ("folder_in_use", 1, "another iorec is recording"),
        ("no_command", 1, "cannot run \"no-such-command\""),
        ("duration", 0, &format!("recording {device} into idle")),
        ("command", 3, "recorded "),
    ] {
        scenario.assert_outcome(name, status, message);
    }
    assert!(!scenario.path("unknown").exists() && !scenario.path("unprivileged").exists());

    let idle = scenario.recording("idle");
    assert_eq!(idle.json("latency", &["--device", &device]).len(), 0);
    assert_eq!(idle.rows("SELECT is_last, dur_ns >= 300000000 FROM segments"), ["true,true"]);
    assert_recorded!(scenario.recording("command").count("io WHERE comm = 'dd'"), 7);

    let kept = scenario.recording("kept");
    let [first, segments, bytes] =
        kept.numbers("SELECT min(sequence), count(*), sum(bytes) FROM segments");
    assert!(first > 0 && segments > 2 && bytes <= 1 << 20, "{first} {segments} {bytes}");
    assert_recorded!(kept.count("io WHERE state <> 'complete'"), 0);
}
