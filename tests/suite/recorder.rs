//! The recorder as a command.

use iorec_tests::{Check, HOST, LINUX_6_12, Scenario, assert_recorded, check};

pub fn checks() -> Vec<Check> {
    vec![
        check!(starts_rotates_ends_and_refuses, "command_line").on(&[HOST]),
        check!(the_filter_follows_devices_and_an_error_loses_nothing, "reuse").on(&[LINUX_6_12]),
    ]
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
        ("many_cpus", 0, "recorded "),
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

    let many_cpus = scenario.recording("many_cpus");
    assert_eq!(many_cpus.numbers("SELECT max(cpus) FROM segments"), [256]);
    assert_eq!(many_cpus.count("loss WHERE source = 'ring_overflow'"), 0);
    assert_recorded!(many_cpus.count("io WHERE comm = 'dd'"), 1000);
}

fn the_filter_follows_devices_and_an_error_loses_nothing(scenario: &Scenario) {
    let reads = |recording, table| {
        scenario.recording(recording).rows(&format!(
            "SELECT comm, device, count(*) FROM {table} WHERE op = 'read' AND comm <> 'unnoticed' \
             GROUP BY 1, 2 ORDER BY 1, 2"
        ))
    };
    let volumes = ["before,dm-0,5", "before,dm-1,5", "returned,dm-2,5"];
    assert_recorded!(reads("named", "(SELECT * FROM io WHERE device <> 'nullb0')"), volumes);
    assert_recorded!(reads("named", "vfs"), volumes);
    let named = scenario.recording("named");
    assert_eq!(named.count("events WHERE comm IN ('unnoticed', 'unasked')"), 0);
    assert_recorded!(named.count("io WHERE state <> 'complete'"), 0);
    assert_recorded!(reads("disk", "io"), ["added,nullb0,5", "before,nullb0,5"]);
    assert_recorded!(reads("disk", "vfs"), ["added,dm-1,5", "before,dm-0,5"]);
    // That run was one segment, which an error ended.
    scenario.assert_outcome("crowded", 1, "too many devices to filter");
    assert_eq!(scenario.recording("disk").rows("SELECT is_last FROM segments"), ["true"]);
    scenario.assert_outcome("crowded", 1, "its cgroup may use only 400.0 MiB");
}
