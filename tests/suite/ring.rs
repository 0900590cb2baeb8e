//! The recorder left to itself: its bounds, the faults that it survives, and the loop that it refuses.

use iorec_tests::{Check, HOST, LINUX_6_12, Scenario, assert_recorded, check, text};
use serde_json::Value;

pub fn checks() -> Vec<Check> {
    vec![
        check!(the_ring_stays_bounded_and_survives, "ring").on(&[HOST]),
        check!(a_folder_on_a_recorded_disk_is_refused, "feedback").on(&[HOST, LINUX_6_12]),
    ]
}

fn the_ring_stays_bounded_and_survives(scenario: &Scenario) {
    let numbers =
        |name| scenario.read(name).lines().map(|line| line.parse().unwrap()).collect::<Vec<i64>>();
    assert!(numbers("sizes").iter().all(|&bytes| bytes <= 2 << 20), "{:?}", numbers("sizes"));
    assert!(numbers("counts").len() == 12 && numbers("counts").iter().all(|&ios| ios > 0));
    let bounded = scenario.recording("bounded");
    let [first, largest, kept] =
        bounded.numbers("SELECT min(sequence), max(bytes), sum(bytes) FROM segments");
    assert!(first > 0 && largest <= 256 << 10 && kept > 1 << 20, "{first} {largest} {kept}");
    let status: Value = serde_json::from_str(&scenario.read("status.json")).unwrap();
    assert!(status["ring_bytes"].as_i64() <= status["ring_limit_bytes"].as_i64());

    // The summaries still have the I/Os that the ring has dropped.
    let [summarised] = bounded.numbers("SELECT sum(count) FROM summaries");
    assert!(summarised > 2 * bounded.count("io"));
    let in_summaries = "SELECT sum(count), sum(bytes), sum(total_ns) FROM summaries";
    let last_run =
        "io WHERE state = 'complete' AND ts_ns >= (SELECT ts_ns FROM segments WHERE is_last)";
    let killed = scenario.recording("killed");
    assert_recorded!(
        killed.rows(in_summaries),
        killed.rows(&format!("SELECT sum(1), sum(bytes), sum(q2c_ns) FROM {last_run}"))
    );

    let [first, oldest_ns] = scenario
        .recording("aged")
        .numbers("SELECT min(sequence), max(ts_ns + dur_ns) - min(ts_ns + dur_ns) FROM segments");
    assert!(first > 0 && oldest_ns <= 1_000_000_000);

    let info = killed.run("info", &[]);
    assert_eq!(text(&info.stdout).matches("the recorder was killed").count(), 8);
    assert!(!text(&info.stderr).contains("skipping"), "{}", text(&info.stderr));
    let entries = std::fs::read_dir(scenario.path("killed")).unwrap();
    assert!(entries.flatten().all(|entry| entry.path().is_dir()), "temporary files are left");

    for name in ["full", "vanished"] {
        let recording = scenario.recording(name);
        let [lost, until_ns] = recording.numbers(
            "SELECT sum(events), max(ts_ns + dur_ns) FROM loss WHERE source = 'write_failure'",
        );
        assert!(
            lost > 0
                && recording.count(&format!("io WHERE state = 'complete' AND ts_ns > {until_ns}"))
                    > 0,
            "{name}"
        );
    }
    what_fails_on_a_full_disk_changes_nothing(scenario);
    limits_beyond_the_file_system_are_named(scenario);
}

fn what_fails_on_a_full_disk_changes_nothing(scenario: &Scenario) {
    scenario.assert_outcome("no_room", 1, "No space left on device");
    assert!(scenario.read("snapshots-before").contains(".segment.parquet"));
    assert_eq!(scenario.read("snapshots-after"), scenario.read("snapshots-before"));
    assert_eq!(
        ["too_large", "not_parquet", "repeated", "new"].map(|name| scenario.fact(name)),
        ["507:123", "422:123", "200:123", "201:234"]
    );
}

fn limits_beyond_the_file_system_are_named(scenario: &Scenario) {
    for log in ["oversized.log", "collector.log"].map(|name| scenario.read(name)) {
        assert!(log.contains("more than the 4.0 MiB of the file system"), "{log}");
    }
    assert_eq!(scenario.fact("oversized_limits"), (4 << 20).to_string());
}

fn a_folder_on_a_recorded_disk_is_refused(scenario: &Scenario) {
    let in_guest = scenario.is_in_guest().then_some(["all_disks", "stacked"]).into_iter().flatten();
    for name in
        ["partition", "upload", "link", "bind", "overlay", "loop", "btrfs_first", "btrfs_second"]
            .into_iter()
            .chain(in_guest)
    {
        scenario.assert_outcome(name, 1, "feedback loop");
    }
    scenario.assert_outcome("other_partition", 0, "recording");
    if scenario.is_in_guest() {
        scenario.assert_outcome("stacked", 1, "is on dm-0 over md0 over nullb1");
        scenario.assert_outcome("swap", 0, "can swap to");
    }

    let allowed = scenario.recording("allowed");
    assert_eq!(
        allowed.rows("SELECT DISTINCT owner_comm FROM io WHERE content = 'cached'"),
        ["writer"]
    );
    for table in ["io", "events", "requests", "vfs"] {
        assert_eq!(allowed.count(&format!("{table} WHERE comm = 'iorec'")), 0, "{table}");
    }
    assert_eq!(scenario.fact("uncovered_files"), "0");
}
