//! Sleeps in the kernel, against its delay accounting in a guest and bpftrace elsewhere.

use iorec_tests::{
    Check, HOST, HOST_AND_GUESTS, Recording, Scenario, assert_time_within, assert_within, check,
};

pub fn checks() -> Vec<Check> {
    vec![
        check!(waits_are_what_a_witness_saw, "waits").on(HOST_AND_GUESTS),
        check!(limits_on_memory_and_cpu_are_named, "limited_reader").on(&[HOST]),
    ]
}

/// The guests' incidents have cgroup v2 and fentry. This has whatever the running kernel has.
fn limits_on_memory_and_cpu_are_named(scenario: &Scenario) {
    for (controller, cause) in [("memory", "memory_pressure"), ("cpu", "cpu_starved")] {
        let output = scenario.recording(controller).run("diagnose", &["--format", "json"]);
        let diagnosis: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let first = &diagnosis["findings"][0];
        assert!(
            first["cause"] == cause && first["culprit"] == *scenario.fact(controller),
            "{diagnosis:#}"
        );
    }
}

fn waits_are_what_a_witness_saw(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    let truth_ns = |name: &str| scenario.fact(&format!("{name}_ns")).parse::<i64>().unwrap();
    let [count, slept_ns] = recording.numbers(
        "SELECT count(*), sum(dur_ns) FROM waits JOIN (SELECT vfs_id FROM vfs WHERE op = 'read') USING (vfs_id)
         WHERE comm = 'slow' AND kind = 'io' AND stack LIKE '%vfs_read%'",
    );
    assert!(count >= 10, "{count}");
    assert_time_within(5, slept_ns, truth_ns("slow"), "long sleeps");
    let [totalled_ns] = recording.numbers(&format!(
        "SELECT sum(long_ns) FROM wait_totals WHERE cgroup = '{}' AND reason = 'io'",
        scenario.fact("slow_cgroup")
    ));
    assert_time_within(5, totalled_ns, truth_ns("slow"), "their total");
    assert_eq!(recording.count("waits WHERE comm = 'unselected'"), 0);
    assert_eq!(recording.count("waits WHERE dur_ns < 10000000 OR runqueue_ns < 0"), 0);
    assert_eq!(recording.count("waits WHERE concat(stack, waker_stack) ~ '0x|ffff'"), 0);

    let frozen = "waits WHERE kind = 'frozen_filesystem' AND stack LIKE 'percpu_rwsem_wait < %'";
    let thawed =
        "comm = 'thawed' AND dur_ns > 3e8 AND waker_comm = 'thawer' AND runqueue_ns IS NOT NULL";
    assert_eq!(recording.count(&format!("{frozen} AND {thawed}")), 1);
    let open = format!("{frozen} AND comm = 'frozen' AND dur_ns IS NULL AND open_ns > 2e8");
    assert_eq!(recording.count(&format!("{open} AND NOT began_earlier")), 1);

    if scenario.is_in_guest() {
        // A timer's interrupt ends these, in whichever task it finds.
        assert_eq!(
            recording.count("waits WHERE comm = 'slow' AND kind = 'io' AND waker_pid IS NOT NULL"),
            0
        );
        short_sleeps_add_up(&recording, &scenario.fact("quick_cgroup"), truth_ns("quick"));
        assert_eq!(scenario.recording("late").count(&format!("{open} AND began_earlier")), 1);
    } else {
        a_storm_is_sampled_and_counted(scenario);
    }
}

fn short_sleeps_add_up(recording: &Recording, cgroup: &str, truth_ns: i64) {
    let [count, slept_ns] = recording.numbers(&format!(
        "SELECT sum(short_count), sum(short_ns + long_ns) FROM wait_totals WHERE cgroup = '{cgroup}' AND reason = 'io'"
    ));
    assert_within(5, count, 600, "short sleeps");
    assert_time_within(5, slept_ns, truth_ns, "their time");
    let [sampled_ns] = recording.numbers(&format!(
        "SELECT sum(blocked_ns) FROM (SELECT * FROM waits UNION ALL SELECT * FROM short_waits) WHERE cgroup = '{cgroup}'"
    ));
    // One sample stands for 100 ms.
    assert_time_within(15, sampled_ns, truth_ns, "their samples");
}

fn a_storm_is_sampled_and_counted(scenario: &Scenario) {
    let (recording, cgroup) = (scenario.recording("storm"), scenario.fact("quick_cgroup"));
    let [count, slept_ns] = recording.numbers(&format!(
        "SELECT sum(long_count), sum(long_ns) FROM wait_totals WHERE cgroup = '{cgroup}'"
    ));
    let [rows, weighed] = recording.numbers(&format!(
        "SELECT count(*), sum(blocked_ns / dur_ns) FROM waits WHERE cgroup = '{cgroup}' AND dur_ns > 0"
    ));
    assert!(slept_ns > 0 && rows * 2 < count, "{rows} rows for {count} sleeps");
    assert_within(10, weighed, count, "the sleeps that the rows stand for");
}
