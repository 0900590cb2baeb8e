//! What keeps recording cheap gives up no count and no name.

use iorec_tests::{
    Check, Counter, HOST_AND_GUESTS, LINUX_5_10, LINUX_6_1, LINUX_6_12, Scenario, assert_recorded,
    check, text,
};

pub fn checks() -> Vec<Check> {
    vec![
        // In a storm this long, the host's kernel nearly always skips a few completion probes.
        check!(it_steps_down_and_up_and_counts_stay_exact, "budget")
            .on(&[LINUX_5_10, LINUX_6_1, LINUX_6_12]),
        check!(a_descriptor_that_changes_is_followed, "descriptors")
            .on(HOST_AND_GUESTS)
            .only_where(|kernel| !kernel.is_5_10()),
    ]
}

fn it_steps_down_and_up_and_counts_stay_exact(scenario: &Scenario) {
    let (recording, disk) = (scenario.recording("rec"), scenario.fact("disk"));
    let mut levels = recording.rows(
        "SELECT concat_ws(' ', detail, reduced, CASE WHEN recorded LIKE '%vfs%' THEN 'vfs' END) FROM segments ORDER BY sequence",
    );
    levels.dedup();
    assert_eq!(
        levels,
        ["standard vfs", "standard block", "lite lite", "standard block", "standard vfs"]
    );

    assert!(scenario.counter(Counter::ReadMerges) > 0);
    let on_disk = format!("device = '{disk}'");
    assert_recorded!(
        recording.count(&format!("requests WHERE {on_disk} AND op = 'read'")),
        scenario.counter(Counter::Reads)
    );
    let bytes = |condition: &str| recording.ios_and_bytes(&format!("{on_disk} AND {condition}"))[1];
    assert_recorded!(bytes("op = 'read'"), 512 * scenario.counter(Counter::ReadSectors));
    let summed = format!("SELECT sum(bytes) FROM summaries WHERE {on_disk} AND op = 'read'");
    assert_recorded!(recording.numbers(&summed), [512 * scenario.counter(Counter::ReadSectors)]);
    for (op, name) in [("read", "reader"), ("write", "writer")] {
        let own = bytes(&format!("op = '{op}' AND cgroup = '{}'", scenario.fact(name)));
        let last = if op == "read" { 10 * 4096 } else { 0 };
        assert_recorded!(own + last, bytes(&format!("op = '{op}'")), "{name}");
    }
    assert_recorded!(
        recording.rows("SELECT * FROM io WHERE state = 'in_flight' OR missing = 'events' LIMIT 5"),
        [""; 0]
    );
    assert_recorded!(recording.rows("SELECT source, kind FROM loss"), [""; 0]);
    assert_recorded!(
        recording.count(&format!(
            "io WHERE {on_disk} AND owner_comm = 'dd' AND content = 'direct' AND q2g_ns > 0"
        )),
        10
    );

    let warnings = text(&recording.run("latency", &[]).stderr);
    for (what, steps) in [("only the block layer from", 2), ("only whole requests", 1)] {
        assert_eq!(warnings.matches(what).count(), steps, "{warnings}");
    }
}

fn a_descriptor_that_changes_is_followed(scenario: &Scenario) {
    // A verifier's objection would otherwise show only in the cost.
    assert!(!scenario.read("check.txt").contains("build for older kernels"));
    let recording = scenario.recording("rec");
    assert_recorded!(
        recording.rows("SELECT right(file, 3) || ' ' || count(*) FROM io WHERE content = 'direct' GROUP BY file ORDER BY file"),
        ["one 400", "two 600"]
    );
    assert_recorded!(
        recording.rows(
            "SELECT concat_ws(' ', right(file, 3), is_direct, count(*)) FROM vfs WHERE op = 'read'
             GROUP BY file, is_direct ORDER BY file, is_direct"
        ),
        ["one true 400", "two false 200", "two true 600"]
    );
    for recording in [recording, scenario.recording("brief")] {
        let counted = "SELECT sum(count) FROM vfs_histogram WHERE op IN ('read', 'write')";
        assert_recorded!(recording.numbers(counted), [1200]);
    }
}
