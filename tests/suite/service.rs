//! The recorder as a service, and its snapshots.

use iorec_tests::{Check, GUESTS, HOST, Scenario, assert_on_time, assert_recorded, check};

const SECOND: i64 = 1_000_000_000;

pub fn checks() -> Vec<Check> {
    vec![
        check!(it_is_supervised_and_controlled, "control").on(&[HOST]),
        check!(each_rule_fires_and_the_run_survives_its_host, "incidents").on(GUESTS),
    ]
}

fn it_is_supervised_and_controlled(scenario: &Scenario) {
    let heard = scenario.read("manager.log");
    assert!(heard.starts_with("READY=1") && heard.matches("WATCHDOG=1").count() > 3, "{heard}");
    assert_eq!(scenario.fact("capabilities"), "0000000000000000");
    assert_eq!(scenario.fact("world_readable"), "0");
    for (name, status, message) in [
        ("stranger", 1, "only the recorder's own user and root"),
        ("stranger_let_in", 1, "only the recorder's own user and root"),
        ("status", 0, "of 2.0 MiB, reaching back"),
        ("list", 0, "manual: look \\u{1b}[2J here"),
        ("delete", 0, ""),
        ("delete_again", 1, "there is no snapshot \"3\""),
        ("stopped", 1, "no iorec is recording into"),
        ("metrics", 0, "\niorec_up 1\n"),
        ("stopped_metrics", 1, "\niorec_up 0\n"),
        ("nameless", 0, "now called db-2; it is recorded as localhost"),
        ("terminal", 0, " events/s, "),
    ] {
        scenario.assert_outcome(name, status, message);
    }

    let [before, after] =
        ["before_metrics", "after_metrics"].map(|name| scenario.fact(name).parse::<i64>().unwrap());
    for metrics in ["metrics.txt", "stopped_metrics.txt"].map(|name| scenario.read(name)) {
        let mut lines = metrics.lines();
        let written = lines.find_map(|line| line.strip_prefix("iorec_status_timestamp_seconds "));
        assert!((before..=after).contains(&written.unwrap().parse().unwrap()), "{metrics}");
    }
    // The run under the earlier name has aged out like any other.
    assert_eq!(scenario.recording("renamed").rows("SELECT DISTINCT host FROM segments"), ["db-2"]);

    // It took the open segment, by hard link, and has kept it while the ring turned.
    assert_eq!(scenario.fact("links"), "2");
    let first = scenario.recording("first");
    assert_recorded!(first.count("io WHERE comm = 'marker' AND host = 'db 1'"), 3);
    assert_eq!(first.rows("SELECT rule FROM triggers"), ["manual"]);
    assert_eq!(scenario.recording("rec").count("io WHERE comm = 'marker'"), 0);
    assert!(scenario.fact("snapshot_bytes").parse::<i64>().unwrap() <= 512 << 10);
}

fn each_rule_fires_and_the_run_survives_its_host(scenario: &Scenario) {
    assert_eq!(scenario.fact("quiet"), "0");
    // Of the throttled read and the slow ones, only the latter may be long enough for vfs=1s.
    let chosen = scenario.recording("chosen");
    let [held_ns] = chosen.numbers("SELECT dur_ns FROM vfs WHERE comm = 'held' AND op = 'read'");
    assert_on_time(held_ns - SECOND, &format!("the throttled read took {held_ns} ns"));
    let query = "SELECT rule, detail FROM triggers WHERE rule <> 'stall=1s' ORDER BY rule";
    let fired = |name| scenario.recording(name).rows(query);
    let stalls = |name| {
        let query = "SELECT detail FROM triggers WHERE rule = 'stall=1s' ORDER BY ts";
        scenario.recording(name).rows(query)
    };
    let (of_defaults, of_chosen) = (stalls("defaults"), stalls("chosen"));
    assert!(of_defaults[0].contains("in a read on nullb1"), "{of_defaults:?}");
    assert!(of_chosen.is_empty(), "{of_chosen:?}");
    let expect = |name, expected: [[&str; 2]; 3]| {
        let found = fired(name);
        assert_eq!(found.len(), 3, "{found:?}");
        assert!(
            found
                .iter()
                .zip(expected)
                .all(|(row, parts)| parts.iter().all(|part| row.contains(part))),
            "{found:?}"
        );
    };
    // Four reads failed, and the cool-down made that one snapshot.
    expect(
        "defaults",
        [
            ["error,", "on nullb0 at sector 800"],
            ["latency=1s,", "on nullb1, by slow"],
            ["stuck=5s,", "on dm-0, by waiting"],
        ],
    );
    expect(
        "chosen",
        [["pressure=30%,", "waited"], ["throttle=500ms,", "by held"], ["vfs=1s,", "by slow"]],
    );
    let [name] = &scenario
        .recording("defaults")
        .rows("SELECT snapshot FROM triggers WHERE rule = 'error'")[..]
    else {
        unreachable!()
    };
    let snapshot = scenario.recording(&format!("defaults/snapshots/{name}"));
    let kept = snapshot.rows("SELECT comm FROM io ORDER BY ts");
    assert!(kept.iter().any(|comm| comm == "failing"), "{kept:?}");
    // The script leaves a second or more between any other read and the snapshot's ends.
    let excess_ns = if kept == ["before", "failing", "after"] { 0 } else { SECOND };
    assert_on_time(excess_ns, &format!("the snapshot has {kept:?}"));

    let hours_on = "SELECT comm, state, (CAST(ts AS BIGINT) * 1000 - ts_ns + 1800000000000 + 360000000000000) / 3600000000000 - 100 \
        FROM io WHERE comm IN ('first', 'second', 'last', 'third') ORDER BY ts_ns";
    assert_recorded!(
        chosen.rows(hours_on),
        ["first,complete,0", "second,complete,-72", "last,complete,-72", "third,complete,-72"]
    );
    assert_eq!(
        chosen.numbers(
            "SELECT max(sequence) + 1 - count(*), max(wall_drift_ns) / 3599000000000 FROM segments"
        ),
        [0, 48]
    );
}
