//! Waits that the kernel imposes, against the workloads' own clocks.

use iorec_tests::{
    Check, GUESTS, HOST_AND_GUESTS, Scenario, assert_on_time, assert_recorded, assert_time_within,
    check, text,
};

/// A read that takes this long was held by the limit of 20 a second.
const SLOW_NS: i64 = 40_000_000;

pub fn checks() -> Vec<Check> {
    vec![
        check!(throttled_time_is_what_the_workload_measured, "throttles").on(HOST_AND_GUESTS),
        check!(waits_for_a_request_are_told_apart, "queue_waits").on(GUESTS),
    ]
}

fn throttled_time_is_what_the_workload_measured(scenario: &Scenario) {
    let (recording, cgroup) = (scenario.recording("rec"), scenario.fact("limited"));
    for index in 0..2 {
        let seconds: Vec<f64> = scenario
            .read(&format!("writer{index}.time"))
            .split_whitespace()
            .map(|number| number.parse().unwrap())
            .collect();
        let asleep_ns = ((seconds[0] - seconds[1] - seconds[2]) * 1e9) as i64;
        let writer = format!("comm = 'writer{index}' AND cgroup = '{cgroup}'");
        let [stalled_ns] = recording.numbers(&format!(
            "SELECT sum(dur_ns) FROM throttle WHERE kind = 'dirty' AND {writer} AND is_measured
               AND dirty_bytes > 0 AND background_bytes < limit_bytes AND planned_ns > 0"
        ));
        assert_time_within(10, stalled_ns, asleep_ns, "dirty throttling");
        let [in_calls_ns] =
            recording.numbers(&format!("SELECT sum(throttled_ns) FROM vfs WHERE {writer}"));
        assert_time_within(2, in_calls_ns, stalled_ns, "dirty throttling within calls");

        let engines = [("psync", 1), ("io_uring", 4)].into_iter();
        for (engine, depth) in engines.filter(|(name, _)| !scenario.kernel.lacks().contains(name)) {
            let reader = format!("{engine}{index}");
            // Emulation now and then holds up a call that never sleeps.
            let slow = format!(
                "vfs WHERE comm = '{reader}' AND op = 'read' AND dur_ns > {SLOW_NS}
                   AND (via <> 'syscall' OR coalesce(throttled_ns + io_wait_ns, 1) > 0)"
            );
            let causes = recording.rows(&format!("SELECT DISTINCT waited_for FROM {slow}"));
            assert!(causes.iter().any(|cause| cause == "throttled"), "{reader}: {causes:?}");
            // Any other cause needs a delay of half the call's time.
            let excess_ns = if causes.len() > 1 { SLOW_NS / 2 } else { 0 };
            assert_on_time(excess_ns, &format!("{reader} waited for {causes:?}"));
            if scenario.is_in_guest() {
                // The wait lies before Q, and the I/O is still the reader's.
                let [held_ns, q2c_ns] = recording.numbers(&format!(
                    "SELECT sum(dur_ns), sum(q2c_ns) FROM throttle JOIN io USING (io_id)
                     WHERE kind = 'io_max' AND throttle.comm = '{reader}' AND io.comm = '{reader}'
                       AND owner_comm = '{reader}' AND io.file LIKE '%/table' AND vfs_id IS NOT NULL"
                ));
                // One delay lengthens every read that is in flight, so these are times per slot.
                let [held_ns, q2c_ns, fio_ns] =
                    [held_ns, q2c_ns, scenario.fio_total_ns(&reader, "lat_ns")]
                        .map(|ns| ns / depth);
                assert_time_within(10, held_ns, fio_ns, "io.max");
                let excess_ns = q2c_ns - (held_ns / 10 - 1);
                assert_on_time(excess_ns, &format!("Q2C is {q2c_ns} ns beside {held_ns} held"));
            }
        }
    }
    let listed = recording.json("throttle", &["--kind", "dirty", "--min", "5ms"]).len() as i64;
    assert!(listed > 0);
    assert_eq!(listed, recording.count("throttle WHERE kind = 'dirty' AND dur_ns >= 5000000"));

    // A kernel that refuses fentry still shows that I/O was held, and says what it cannot.
    let [lacks] =
        recording.numbers("SELECT count(*) FROM segments WHERE not_recorded LIKE '%io_max%'");
    let warning = text(&recording.run("throttle", &[]).stderr);
    assert_eq!(warning.contains("io_max"), lacks > 0, "{warning}");
    let [held, timed] =
        recording.numbers("SELECT count(*), count(dur_ns) FROM throttle WHERE kind = 'io_max'");
    assert!(held > 80);
    assert_recorded!(timed, if lacks > 0 { 0 } else { held });
}

fn waits_for_a_request_are_told_apart(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    assert_eq!(
        recording.rows("SELECT DISTINCT device, kind FROM throttle ORDER BY device"),
        ["nullb0,tag", "nullb1,qos", "nullb2,qos"]
    );
    let waited_ns = |device: &str| {
        recording
            .numbers::<1>(&format!("SELECT sum(dur_ns) FROM throttle WHERE device = '{device}'"))[0]
    };
    for (device, run, latency) in [("nullb0", "tags", "slat_ns"), ("nullb2", "iocost", "lat_ns")] {
        assert_time_within(10, waited_ns(device), scenario.fio_total_ns(run, latency), run);
    }
    let inside_q2g =
        "throttle JOIN io USING (io_id) WHERE throttle.ts_ns >= io.ts_ns AND dur_ns <= q2g_ns";
    assert_recorded!(recording.count(inside_q2g), recording.count("throttle"));
}
