//! The unusual ways of an I/O through the block layer.

use iorec_tests::{
    Check, Counter, GUESTS, HOST_AND_GUESTS, Scenario, assert_recorded, check, text,
};

const MS: i64 = 1_000_000;

pub fn checks() -> Vec<Check> {
    vec![
        check!(flush_fua_and_discard, "operations").on(HOST_AND_GUESTS),
        check!(passthrough_requeues_and_errors, "scsi").on(GUESTS),
        check!(merged_split_and_overlapping, "merges").on(HOST_AND_GUESTS),
        check!(submitters_and_cgroups, "owners").on(HOST_AND_GUESTS),
        check!(in_flight_at_the_start_or_the_end, "in_flight").on(HOST_AND_GUESTS),
        check!(tag_waits_are_shown_or_declared_missing, "tags").on(HOST_AND_GUESTS),
    ]
}

fn flush_fua_and_discard(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    let ios = recording.rows(
        "SELECT op, sector, bytes, rwbs LIKE 'WF%', flush_ns IS NOT NULL FROM io WHERE op <> 'read' AND bytes > 0 ORDER BY ts_ns LIMIT 4",
    );
    let expected = [
        "write,16,8192,false,false",
        "write,64,16384,true,true",
        "discard,2048,2097152,false,false",
        "write_zeroes,16384,1048576,false,false",
    ];
    assert_recorded!(ios, expected);
    assert_eq!(scenario.counter(Counter::DiscardSectors), 4096);
    recording.assert_sound();

    // The FUA write completes twice, and is over only after the flush in between.
    let fua = "(SELECT io_id FROM io WHERE bytes = 16384 AND op = 'write')";
    let completions = format!("FROM events WHERE action = 'C' AND io_id = {fua}");
    assert_recorded!(
        recording.rows(&format!("SELECT op, bytes {completions} ORDER BY event_id")),
        ["write,16384", "write,0"]
    );
    assert_recorded!(
        recording.numbers::<1>(&format!("SELECT ts_ns + q2c_ns FROM io WHERE io_id = {fua}")),
        recording.numbers(&format!("SELECT max(ts_ns) {completions}"))
    );

    // Each device flush is some I/O's flush time, and the fsync's is its D2C.
    assert_recorded!(
        recording.count("requests WHERE op = 'flush'"),
        scenario.counter(Counter::Flushes)
    );
    assert_recorded!(
        recording.rows("SELECT flush_ns FROM io WHERE flush_ns IS NOT NULL ORDER BY ts_ns"),
        recording.rows("SELECT d2c_ns FROM requests WHERE op = 'flush' ORDER BY ts_ns")
    );
    assert_recorded!(
        recording.rows("SELECT DISTINCT comm, d2c_ns = flush_ns FROM io WHERE op = 'flush'"),
        ["dd,true"]
    );
}

fn passthrough_requeues_and_errors(scenario: &Scenario) {
    let commands = scenario.recording("commands");
    assert_recorded!(commands.rows("SELECT op FROM io ORDER BY ts_ns"), ["write", "flush"]);
    assert!(
        commands.count(
            "requests WHERE op = 'passthrough' AND bytes > 0 AND sector IS NULL AND d2c_ns > 0"
        ) > 0
    );
    assert!(
        commands.numbers::<1>("SELECT flush_ns FROM io WHERE op = 'flush'")[0] >= 20 * MS,
        "the planted delay"
    );
    assert_eq!(
        commands.rows("SELECT vendor, model, serial IS NOT NULL FROM devices"),
        ["Linux,scsi_debug,true"]
    );
    commands.assert_sound();

    let commit = "SELECT flush_ns, device_ns - flush_ns FROM io WHERE rwbs LIKE 'FWF%'";
    let [flush_ns, data_ns] = scenario.recording("journal").numbers(commit);
    assert!(flush_ns >= 20 * MS && data_ns >= 20 * MS, "{flush_ns} {data_ns}");

    let busy = scenario.recording("busy");
    assert_recorded!(busy.ios_and_bytes("true"), scenario.fio(&["busy"], "read"));
    let [requests, requeues, deepest] =
        busy.numbers("SELECT count(*), sum(requeues), max(depth) FROM requests WHERE op = 'read'");
    assert_recorded!(requests, scenario.counter(Counter::Reads));
    assert!(requeues >= 200 / 7, "one command in seven is refused, and {requeues} were");
    assert!(deepest <= 8);
    busy.assert_sound();

    let errors = scenario.recording("errors");
    assert_eq!(scenario.fact("dd_failed"), "1");
    let (eio, enodata) = ("4608,65536,5", "4608,65536,61");
    let ios = errors.rows("SELECT sector, bytes, error FROM io ORDER BY ts_ns");
    assert!(ios == ["800,4096,0", eio] || ios == ["800,4096,0", enodata], "{ios:?}");
    assert_recorded!(
        errors.numbers("SELECT sum(bytes) FROM events WHERE action = 'C' AND op = 'read'"),
        [4096 + 65536]
    );
    errors.assert_sound();
}

fn merged_split_and_overlapping(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    let runs = ["back", "front", "scattered", "split", "overlapping"];
    for (op, requests, sectors) in [
        ("read", Counter::Reads, Counter::ReadSectors),
        ("write", Counter::Writes, Counter::WriteSectors),
    ] {
        assert_recorded!(
            recording.ios_and_bytes(&format!("op = '{op}' AND comm = 'fio'")),
            scenario.fio(&runs, op),
            "{op}"
        );
        let by_kernel = [scenario.counter(requests), scenario.counter(sectors) * 512];
        assert_recorded!(
            recording
                .numbers(&format!("SELECT count(*), sum(bytes) FROM requests WHERE op = '{op}'")),
            by_kernel,
            "{op}"
        );
    }
    let merges = scenario.counter(Counter::ReadMerges) + scenario.counter(Counter::WriteMerges);
    assert_recorded!(recording.count("events WHERE action IN ('M', 'F')"), merges);
    assert_recorded!(
        recording.rows("SELECT count(*), min(splits) >= 3 FROM io WHERE bytes = 262144"),
        ["40,true"]
    );
    assert!(
        recording.count("events WHERE action = 'M' AND request_id IS NOT NULL") > 0,
        "no request was merged"
    );
    let actions = recording
        .rows("SELECT DISTINCT action FROM events WHERE action NOT IN ('S', 'UT') ORDER BY 1");
    assert_recorded!(actions, ["C", "D", "F", "G", "I", "M", "P", "Q", "U", "X"]);
    let outside = "io JOIN requests r USING (request_id) WHERE splits = 0 \
        AND (io.sector < r.sector OR io.sector * 512 + io.bytes > r.sector * 512 + r.bytes OR io.d2c_ns <> r.d2c_ns)";
    assert_eq!(recording.count(outside), 0);
    recording.assert_sound();
}

fn submitters_and_cgroups(scenario: &Scenario) {
    let (all, wanted, other) =
        (scenario.recording("all"), scenario.fact("wanted"), scenario.fact("other"));
    for source in ["io WHERE true", "requests WHERE true", "events WHERE action = 'C'"] {
        let rows = all.rows(&format!("SELECT comm, cgroup, count(*) FROM {source} AND cgroup LIKE '/iorec%' GROUP BY 1, 2 ORDER BY 1"));
        assert_recorded!(
            rows,
            [
                format!("alpha,{wanted},30"),
                format!("beta,{other},20"),
                format!("brief,{wanted}-brief,3"),
                format!("gamma,{wanted}/child,5")
            ]
        );
    }
    assert_eq!(all.count("events WHERE comm IS NULL OR comm = 'bystander' OR comm LIKE 'k%'"), 0);

    let names = all
        .json("sql", &["SELECT DISTINCT comm FROM io WHERE cgroup NOT LIKE '/iorec%' ORDER BY 1"]);
    assert_eq!(
        names.iter().map(|row| &row["comm"]).collect::<Vec<_>>(),
        ["=1+1", "\\xff\x1b[2J\n\"x"]
    );
    assert_eq!(
        all.rows("SELECT DISTINCT comm FROM io WHERE cgroup NOT LIKE '/iorec%' ORDER BY 1"),
        ["'=1+1", r#""\xff\x1b[2J\x0a""x""#]
    );
    for command in ["top", "events"] {
        let shown = text(&all.run(command, &[]).stdout);
        assert!(shown.contains(r#"\xff\x1b[2J\x0a"x"#) && !shown.contains('\x1b'), "{shown}");
    }

    let filtered = scenario.recording("filtered");
    assert_recorded!(
        filtered.rows("SELECT comm, count(*) FROM events WHERE action = 'C' GROUP BY 1 ORDER BY 1"),
        ["alpha,30", "gamma,5"]
    );
    filtered.assert_sound();
}

fn in_flight_at_the_start_or_the_end(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    let expected = ["8192,partial,start,", "12288,complete,,true", "16384,in_flight,,"];
    for (table, latency) in [("io", "q2c_ns"), ("requests", "d2c_ns")] {
        let sql = format!(
            "SELECT bytes, state, missing, {latency} >= {} FROM {table} WHERE op = 'write' ORDER BY ts_ns",
            1000 * MS
        );
        assert_recorded!(recording.rows(&sql), expected);
    }

    // A period that holds only the start of the long write still gives all of it.
    let began =
        &recording.rows("SELECT ts + INTERVAL '1 millisecond' FROM io WHERE bytes = 12288")[0];
    let cut =
        recording.json("sql", &["SELECT state FROM io WHERE bytes = 12288", "--until", began]);
    assert_recorded!(cut[0]["state"], "complete");

    // With every segment but the last deleted, the stuck write still has its start and submitter.
    let stuck = "SELECT ts_ns, comm FROM io WHERE state = 'in_flight'";
    let before = recording.rows(stuck);
    let last = recording.numbers::<1>("SELECT max(sequence) FROM segments")[0];
    // The long write fired the latency rule, whose snapshot has copies.
    std::fs::remove_dir_all(recording.0.join("snapshots")).unwrap();
    for file in std::fs::read_dir(&recording.0)
        .unwrap()
        .flat_map(|hour| std::fs::read_dir(hour.unwrap().path()).unwrap())
    {
        let path = file.unwrap().path();
        if !path.to_str().unwrap().contains(&format!("_{last:08}.")) {
            std::fs::remove_file(path).unwrap();
        }
    }
    assert_eq!(recording.rows(stuck), before);
}

fn tag_waits_are_shown_or_declared_missing(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    let btf = std::fs::read("/sys/kernel/btf/vmlinux").unwrap();
    let has_tracepoint =
        !scenario.is_in_guest() && text(&btf).contains("btf_trace_block_rq_tag_wait");
    assert_eq!(recording.count("events WHERE action = 'S' AND comm = 'fio'") > 0, has_tracepoint);
    assert_eq!(
        recording.count("segments WHERE missing_probes LIKE '%block_rq_tag_wait%'") == 0,
        has_tracepoint
    );
    assert_eq!(recording.numbers("SELECT max(depth) FROM requests"), [4]);
    recording.assert_sound();
}
