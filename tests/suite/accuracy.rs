//! Counts, sizes and latencies against fio, btt and the kernel.

use iorec_tests::{
    Check, Counter, GUESTS, HOST, HOST_AND_GUESTS, LINUX_6_1, Scenario, assert_recorded,
    assert_time_within, check, note, text,
};

pub fn checks() -> Vec<Check> {
    vec![
        check!(io_equals_fio, "counts").on(HOST_AND_GUESTS),
        check!(a_random_read_takes_at_most_16_bytes, "size").on(HOST_AND_GUESTS),
        check!(means_are_within_5_percent_of_btt, "btt").on(GUESTS),
        check!(recorded_plus_lost_is_what_the_kernel_did, "stopped_reader").on(HOST_AND_GUESTS),
        check!(file_systems_on_every_stack_match_diskstats, "file_systems").on(GUESTS),
        check!(lite_has_every_request_with_its_cgroup, "lite").on(&[HOST, LINUX_6_1]),
    ]
}

fn io_equals_fio(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    for op in ["read", "write"] {
        assert_recorded!(
            recording.ios_and_bytes(&format!("op = '{op}' AND comm = 'fio'")),
            scenario.fio(&["load"], op),
            "{op}"
        );
    }
    assert_recorded!(
        recording.numbers("SELECT count(*), count(DISTINCT pid) FROM io WHERE comm = 'fio'"),
        [8000, 2]
    );
    assert!(recording.count("segments") > 1);
    recording.assert_sound();
}

fn a_random_read_takes_at_most_16_bytes(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    assert_recorded!(recording.ios_and_bytes("comm = 'fio'"), scenario.fio(&["load"], "read"));
    let hours = std::fs::read_dir(&recording.0).unwrap();
    let files = hours.flat_map(|hour| std::fs::read_dir(hour.unwrap().path()).unwrap());
    let each =
        files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() as f64 / 250_000.0;
    note(&format!("{each:.2} bytes for each read"));
    assert!(each <= 16.0);
}

fn means_are_within_5_percent_of_btt(scenario: &Scenario) {
    let (recording, btt) = (scenario.recording("rec"), scenario.read("btt.txt"));
    for stage in ["D2C", "Q2C", "I2D", "Q2Q"] {
        let line: Vec<_> =
            btt.lines().find(|line| line.starts_with(stage)).unwrap().split_whitespace().collect();
        let ours = recording.stage("nullb0", stage);
        assert_recorded!(ours["n"].to_string(), line[4], "{stage}");
        // The counts are equal, so the totals differ as the means do.
        let means_ns = [ours["mean_ns"].as_f64().unwrap(), line[2].parse::<f64>().unwrap() * 1e9];
        let [found, truth] = means_ns.map(|mean| (mean * ours["n"].as_f64().unwrap()) as i64);
        assert_time_within(5, found, truth, &format!("{stage} against btt"));
    }

    // Each tracer numbers and times its own lines. blkparse names whichever task was running.
    let comparable = |timeline: &str| {
        let lines = timeline.lines().filter(|line| line.len() > 50 && line.as_bytes()[3] == b',');
        let lines = lines.filter_map(|line| match line[42..44].trim() {
            "Q" | "G" => Some(format!("{}{}", &line[..10], &line[35..])),
            "C" => Some(format!("{}{}", &line[..10], &line[41..])),
            _ => None,
        });
        let mut lines: Vec<_> = lines.collect();
        lines.sort();
        lines
    };
    let ours = comparable(&text(&recording.run("events", &[]).stdout));
    assert!(ours.len() > 5900);
    assert_recorded!(
        ours.iter()
            .zip(comparable(&scenario.read("blkparse.txt")))
            .find(|(ours, theirs)| *ours != theirs),
        None
    );
}

fn recorded_plus_lost_is_what_the_kernel_did(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    let done = scenario.counter(Counter::Reads) + scenario.counter(Counter::Writes);
    assert!(done >= 20_600);
    for (action, kind) in [
        ("Q", "block_bio_queue"),
        ("G", "block_getrq"),
        ("D", "block_rq_issue"),
        ("C", "block_rq_complete"),
    ] {
        let [lost] = recording.numbers(&format!(
            "SELECT sum(events) FROM loss WHERE kind = '{kind}' AND source = 'ring_overflow'"
        ));
        assert!(lost > 10_000, "{kind}");
        assert_recorded!(
            recording.count(&format!("events WHERE action = '{action}'")) + lost,
            done,
            "{kind}"
        );
    }

    assert_eq!(
        recording.count("io WHERE missing = 'events' AND coalesce(q2c_ns, d2c_ns) IS NOT NULL"),
        0
    );
    assert_recorded!(
        recording.count("io WHERE state = 'in_flight'"),
        0,
        "a lost completion is no stuck I/O"
    );
    let spanning = "io, loss WHERE source = 'ring_overflow' AND io.ts_ns < loss.ts_ns + dur_ns AND io.ts_ns + q2c_ns > loss.ts_ns";
    assert_eq!(recording.count(spanning), 0);
    assert_recorded!(recording.count("io WHERE op = 'write' AND state = 'complete'"), 300);
    assert_recorded!(recording.numbers("SELECT max(depth) FROM requests WHERE op = 'write'"), [1]);

    for command in ["latency", "breakdown", "top", "events", "info"] {
        assert!(text(&recording.run(command, &[]).stderr).contains("ring_overflow"), "{command}");
    }
    let writes_began = &recording.rows("SELECT min(ts) FROM io WHERE op = 'write'")[0];
    assert!(
        !text(&recording.run("latency", &["--since", writes_began]).stderr)
            .contains("ring_overflow")
    );
    assert!(scenario.read("rec.log").contains("events are being lost"));
}

fn file_systems_on_every_stack_match_diskstats(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    let (before, after) = (scenario.read("before"), scenario.read("after"));
    let by_kernel = before.lines().zip(after.lines()).map(|(before, after)| {
        let [before, after] =
            [before, after].map(|line| line.split_whitespace().collect::<Vec<_>>());
        let moved = |field: usize| {
            after[field].parse::<i64>().unwrap() - before[field].parse::<i64>().unwrap()
        };
        format!("{},{},{}", before[2], moved(5), moved(9))
    });
    let mut by_kernel: Vec<_> = by_kernel.collect();
    by_kernel.sort();
    let sectors = |ops| format!("coalesce(sum(bytes) FILTER (WHERE op IN ({ops})), 0) / 512");
    let (read, written) = (sectors("'read'"), sectors("'write', 'write_zeroes'"));
    // Linux 5.10 passes a stripe's own bios to its disks, and counts what md and dm split more than once.
    let table = if scenario.kernel.is_5_10() { "requests" } else { "io" };
    by_kernel.retain(|line| table == "io" || line.starts_with("nullb"));
    assert_recorded!(
        recording
            .rows(&format!("SELECT device, {read}, {written} FROM {table} GROUP BY 1 ORDER BY 1")),
        by_kernel
    );
    let tops = recording.rows("SELECT DISTINCT device FROM io WHERE is_top_layer ORDER BY 1");
    assert_recorded!(tops, ["dm-3", "md0", "md1", "nullb0"]);
    if scenario.kernel.is_5_10() {
        // It reports no end of the discards that a thin pool passes down, and those that they become.
        let unended = "SELECT DISTINCT op, state FROM io WHERE state <> 'complete'";
        assert_recorded!(recording.rows(unended), ["discard,partial"]);
    } else {
        recording.assert_sound();
    }
}

fn lite_has_every_request_with_its_cgroup(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    for (op, cgroup, run) in [("read", "reader", "reads"), ("write", "writer", "writes")] {
        let condition =
            format!("op = '{op}' AND cgroup = '{}' AND d2c_ns > 0", scenario.fact(cgroup));
        assert_recorded!(
            recording.ios_and_bytes(&condition)[1],
            scenario.fio(&[run], op)[1],
            "{op}"
        );
    }
    assert!(scenario.counter(Counter::ReadMerges) > 0);
    assert_recorded!(
        recording.count("requests WHERE op = 'read'"),
        scenario.counter(Counter::Reads)
    );
    assert_recorded!(
        recording.count("requests WHERE op = 'flush'"),
        scenario.counter(Counter::Flushes)
    );
    assert_recorded!(
        recording.rows("SELECT * FROM io WHERE state <> 'complete' OR q2c_ns IS NOT NULL LIMIT 5"),
        [""; 0]
    );
    assert_recorded!(recording.json("latency", &[])[0]["count"], scenario.counter(Counter::Reads));
    assert_recorded!(
        recording.numbers("SELECT sum(count) FROM summaries WHERE op = 'read'"),
        [scenario.counter(Counter::Reads)]
    );
    assert_eq!(recording.count("triggers WHERE rule LIKE 'latency%'"), 1);
    scenario.assert_outcome("with_vfs", 1, "sees only requests");
}
