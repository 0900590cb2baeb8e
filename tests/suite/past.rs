//! The thinned past against fio, and the command that is told of a snapshot.

use iorec_tests::{Check, HOST, Scenario, assert_recorded, check};
use serde_json::Value;

pub fn checks() -> Vec<Check> {
    vec![check!(what_left_the_ring_still_counts_and_snapshots_are_told_of, "past").on(&[HOST])]
}

fn what_left_the_ring_still_counts_and_snapshots_are_told_of(scenario: &Scenario) {
    let json = |file: &str| serde_json::from_str::<Value>(&scenario.read(file)).unwrap();
    let (job, ring) = (json("load.json")["jobs"][0].take(), scenario.recording("past"));
    for recording in [&ring, &scenario.recording("target")] {
        let rows = recording.json("top", &["--by", "op", "--comm", "fio"]);
        for op in ["read", "write"] {
            let row = rows.iter().find(|row| row["op"] == op).unwrap();
            assert_recorded!(row["ios"], job[op]["total_ios"], "{row}");
            assert_recorded!(row[format!("{op}_bytes")], job[op]["io_bytes"], "{row}");
            assert_eq!(row["is_estimate"], true, "{row}");
        }
    }
    assert!(ring.count("io WHERE op = 'read'") < job["read"]["total_ios"].as_i64().unwrap() / 2);

    let alert = json("alert.json");
    assert_eq!(alert["reason"], "$(touch injected) \"now\"");
    assert!(!ring.0.with_file_name("injected").exists());
    assert!(json("diagnosis.json")["findings"].is_array());

    let held_up = scenario.recording("stuck_command");
    assert_eq!(
        [held_up.count("triggers"), held_up.count("loss WHERE source = 'ring_overflow'")],
        [2, 0]
    );
}
