//! What the recorder reads from the host, against the kernel's own counters and planted changes.

use iorec_tests::{Check, HOST_AND_GUESTS, LINUX_6_1, Recording, Scenario, assert_on_time, check};

use crate::report::decoded;

pub fn checks() -> Vec<Check> {
    vec![
        check!(pressure_agrees_with_the_cgroups_counters, "pressure").on(HOST_AND_GUESTS),
        check!(states_and_log_lines_follow_what_was_planted, "device_states").on(&[LINUX_6_1]),
    ]
}

fn pressure_agrees_with_the_cgroups_counters(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    let number = |name| scenario.fact(name).parse::<i64>().unwrap();
    let (memory, cpu) = (scenario.fact("memory_path"), scenario.fact("cpu_path"));
    let of = |path: &str| format!("FROM pressure WHERE cgroup = '{path}'");

    assert!(number("hits") > 0);
    let limit = "SELECT sum(limit_hits), max(memory_limit_bytes)";
    assert_eq!(recording.numbers(&format!("{limit} {}", of(&memory))), [number("hits"), 24 << 20]);
    assert_eq!(
        recording.rows(&format!("{limit} {}/db'", of(&memory).trim_end_matches('\''))),
        ["0,"]
    );

    let [throttled_ns, quota_ns] =
        recording.numbers(&format!("SELECT sum(cpu_throttled_ns), max(cpu_quota_ns) {}", of(&cpu)));
    assert_eq!(quota_ns, 200_000_000);
    let least_ns = number("throttled_after") - number("throttled_before");
    assert!(least_ns > 0 && (least_ns..=number("throttled_at_end")).contains(&throttled_ns));

    let sizes = "SELECT min(memory_bytes) / 1048576, max(anon_bytes) / 1048576";
    let [before, after] =
        recording.numbers(&format!("{sizes} {}", of(&format!("{memory}-grower"))));
    // A reading may catch its very first pages, and the kernel adds up its CPUs' counts in batches.
    let grown = number("grown_mib");
    assert!(before * 20 <= grown && (after - grown).abs() <= 1, "{before} {after}");
    assert_eq!(recording.count("pressure WHERE cgroup LIKE '%-idle'"), 0);

    let [total_bytes, covered_ns] = recording
        .numbers("SELECT max(memory_limit_bytes), sum(dur_ns) FROM pressure WHERE cgroup IS NULL");
    assert_eq!(total_bytes, number("total_kib") * 1024);
    let [recorded_ns] = recording.numbers("SELECT sum(dur_ns) FROM segments");
    assert_on_time(recorded_ns - covered_ns - 300_000_000, "the samples do not cover the run");

    // Under cgroup v1, only the writer's process leads from the device to these.
    let bundle = share(scenario, &recording, "bundle", &["--device", &scenario.fact("device")]);
    assert_eq!(
        bundle.numbers("SELECT sum(limit_hits) FROM pressure WHERE memory_limit_bytes = 25165824"),
        [number("hits")]
    );
    if memory != cpu {
        let has_writer =
            format!("pids LIKE '%{}%' AND cgroup IN ('{memory}', '{cpu}')", number("writer"));
        let paths = format!("SELECT count(DISTINCT cgroup) FROM pressure WHERE {has_writer}");
        assert_eq!(recording.numbers(&paths), [2]);
    }
}

fn states_and_log_lines_follow_what_was_planted(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    assert_eq!(
        scenario.fact("capabilities"),
        if scenario.kernel.is_5_10() { "0000008000000000" } else { "0000000000000000" }
    );
    assert_eq!(scenario.fact("is_still_hung"), "1");
    let values = |device: &str, name: &str| {
        let rows = format!("FROM device_state WHERE device = '{device}' AND name = '{name}'");
        recording.rows(&format!("SELECT value {rows} ORDER BY ts_ns")).join(" ")
    };
    for (device, name, expected) in [
        ("dm-0", "suspended", "0 1"),
        ("dm-1", "pool_mode", "rw out_of_data_space"),
        ("dm-1", "used_pct", "25 100"),
        ("md0", "sync_action", "idle check"),
        ("md0", "sync_speed_max", "1500"),
        ("md0", "used_pct", ""),
        ("sdb", "state", "running offline"),
        ("ram4", "mount", "ext4"),
        (&scenario.fact("nfs"), "mount", "nfs4"),
        (&scenario.fact("nfs"), "used_pct", ""),
    ] {
        assert_eq!(values(device, name), expected, "{name} of {device}");
    }
    assert_eq!(values("ram4", "used_pct").rsplit(' ').next(), Some(&*scenario.fact("df")));
    assert_eq!(recording.count("device_state WHERE device = 'ram4' AND dur_ns IS NULL"), 0);
    let mounts = "SELECT mount_point, source FROM device_state WHERE value = 'nfs4' OR \
        (device = 'ram4' AND name = 'mount') ORDER BY device";
    let expected = [
        "/srv,127.0.0.1:/secretexport".to_owned(),
        format!("{},/dev/ram4", scenario.fact("mount_point")),
    ];
    assert_eq!(recording.rows(mounts), expected);
    assert!(recording.count("devices WHERE device = 'dm-1'") > 0);

    let kinds = "SELECT DISTINCT kind, device FROM kernel_log \
        WHERE kind IN ('no_space', 'not_responding', 'path_failure', 'timeout') ORDER BY kind";
    let expected = ["no_space,dm-1", "not_responding,", "path_failure,dm-0"];
    assert_eq!(recording.rows(kinds), expected);
    let [failed_ns] = recording.numbers("SELECT ts_ns FROM kernel_log WHERE kind = 'path_failure'");
    let [since_ns, until_ns] =
        ["failing_ns", "failed_ns"].map(|name| scenario.fact(name).parse::<i64>().unwrap());
    assert_on_time((since_ns - failed_ns).max(failed_ns - until_ns), "the line's time is off");

    let bundle = share(scenario, &recording, "bundle", &[]);
    assert_eq!(bundle.rows(kinds), expected);
    let all = decoded(&bundle.0, &recording);
    assert!(!all.contains("secret") && !all.contains("127.0.0.1"));
    let same_server = "kernel_log, device_state WHERE value = 'nfs4' \
        AND message LIKE 'nfs: server ' || split_part(source, ':', 1) || ' not responding%'";
    assert!(bundle.count(same_server) > 0);

    only_one_device_s_users_are_cut_out(scenario, &recording);
}

fn only_one_device_s_users_are_cut_out(scenario: &Scenario, recording: &Recording) {
    let options = ["--device", "dm-2", "--keep", "process"];
    let bundle = share(scenario, recording, "thin", &options);
    let devices = "SELECT device FROM device_state UNION SELECT device FROM kernel_log ORDER BY 1";
    assert_eq!(bundle.rows(devices), ["dm-1", "dm-2"]);
    assert!(bundle.count("pressure WHERE cgroup IS NULL") > 0);
    let waits = |of: &Recording, comm| of.count(&format!("waits WHERE comm = '{comm}'"));
    assert!(waits(recording, "filler") > 0 && waits(recording, "stat") > 0);
    assert_eq!([waits(&bundle, "filler"), waits(&bundle, "stat")], [waits(recording, "filler"), 0]);

    let export = scenario.path("export");
    recording.run("export", &["--device", "dm-2", "--out", export.to_str().unwrap()]);
    let exported = decoded(&export.join("waits"), recording);
    // An operation is called stat too.
    let is_exported = |comm| {
        let [pid] = recording.numbers(&format!("SELECT min(pid) FROM waits WHERE comm = '{comm}'"));
        exported.contains(&format!(",{pid},{pid},{comm},"))
    };
    assert!(is_exported("filler") && !is_exported("stat"));
}

fn share(scenario: &Scenario, recording: &Recording, name: &str, options: &[&str]) -> Recording {
    let out = scenario.path(name);
    recording.run("share", &[&["--out", out.to_str().unwrap()], options].concat());
    Recording(out)
}
