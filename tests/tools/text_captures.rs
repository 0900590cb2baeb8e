//! Real traces from the guests, against the recording and fio's results of the same load.
//! tests/captures/README.md says what each is.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use iorec_tests::text_traces::{READER, assert_same_steps, names_in};
use iorec_tests::{Recording, assert_within, ioquery, output_of, text};
use serde_json::Value;
use tempfile::TempDir;

const KERNELS: [&str; 3] = ["5.10", "6.12", "newest"];
/// The devices of the two loads.
const MIXED: &str = "device <> 'nullb1'";
const CONTENDED: &str = "device = 'nullb1'";
/// Tracers take their times one after the other, which under emulation is this far apart as a rule.
const USUAL_SKEW_NS: i64 = 300_000;

struct Captures {
    stored: PathBuf,
    recording: Recording,
    names: Vec<String>,
    scratch: TempDir,
}

impl Captures {
    fn of(kernel: &str) -> Self {
        let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("captures").join(kernel);
        let recording = Recording(stored.join("recording"));
        Self { names: names_in(&recording), recording, stored, scratch: TempDir::new().unwrap() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.stored.join(format!("{name}.txt.zst"))
    }

    fn read(&self, file: &str) -> String {
        output_of(Command::new("zstd").arg("-dc").arg(self.stored.join(format!("{file}.zst"))))
    }

    fn import(&self, name: &str) -> Recording {
        let copy = self.scratch.path().join(name);
        fs::copy(self.path(name), &copy).unwrap();
        Recording::import(&copy, &self.names)
    }

    /// As if only some events had been traced, or some columns printed.
    fn import_part(
        &self,
        name: &str,
        label: &str,
        keep: impl Fn(&str) -> Option<&str>,
    ) -> Recording {
        let (whole, part) = (self.read(&format!("{name}.txt")), self.scratch.path().join(label));
        fs::write(&part, Vec::from_iter(whole.lines().filter_map(keep)).join("\n") + "\n").unwrap();
        Recording::import(&part, &self.names)
    }

    fn import_events(&self, name: &str, events: &[&str]) -> Recording {
        let is_wanted =
            |line: &&str| events.iter().any(|event| line.contains(&format!(" block_{event}")));
        self.import_part(name, &events.join("+"), |line| Some(line).filter(is_wanted))
    }

    /// A job's reads, their bytes, and their time in all.
    fn fio(&self, job: &str) -> [i64; 3] {
        let results: Value = serde_json::from_str(&self.read(&format!("{job}.json"))).unwrap();
        let reads = &results["jobs"][0]["read"];
        let [ios, bytes] = ["total_ios", "io_bytes"].map(|key| reads[key].as_i64().unwrap());
        [ios, bytes, (reads["lat_ns"]["mean"].as_f64().unwrap() * ios as f64) as i64]
    }
}

/// By device, sector and size, the latencies in order of time.
fn latencies(recording: &Recording, latency: &str, from: &str) -> BTreeMap<String, Vec<i64>> {
    let sql = format!(
        "SELECT device, sector, bytes, {latency} FROM {from} AND {latency} IS NOT NULL ORDER BY ts_ns"
    );
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for row in recording.rows(&sql) {
        let (place, ns) = row.rsplit_once(',').unwrap();
        found.entry(place.to_owned()).or_default().push(ns.parse().unwrap());
    }
    found
}

/// Each of the import's latencies is of an I/O that the recording has. Returns how many there are.
#[track_caller]
fn assert_same_latencies(
    imported: &Recording,
    recording: &Recording,
    latency: &str,
    from: &str,
) -> usize {
    let (ours, truth) = (latencies(imported, latency, from), latencies(recording, latency, from));
    let (mut errors, mut sums) = (Vec::new(), [0, 0]);
    for (place, all) in &ours {
        for ns in all {
            let true_ns = truth[place].iter().min_by_key(|true_ns| true_ns.abs_diff(*ns)).unwrap();
            errors.push((ns - true_ns).abs());
            sums = [sums[0] + ns, sums[1] + true_ns];
        }
    }
    errors.sort_unstable();
    let what = format!("{latency} of {}", imported.0.display());
    assert!(errors[errors.len() / 2] < USUAL_SKEW_NS, "{what}: {errors:?}");
    assert_within(5, sums[0], sums[1], &what);
    errors.len()
}

fn first_finding(recording: &Recording) -> Option<[String; 3]> {
    let output = recording.run("diagnose", &["--format", "json"]).stdout;
    let all: Value = serde_json::from_slice(&output).unwrap();
    let first = all["findings"].get(0)?;
    Some(["cause", "culprit", "confidence"].map(|key| first[key].to_string()))
}

#[track_caller]
fn assert_blames_backup(recording: &Recording, confidence: &str) {
    let found = first_finding(recording).unwrap();
    let is_right = found
        .iter()
        .zip(["noisy_neighbour", "backup", confidence])
        .all(|(it, word)| it.contains(word));
    assert!(is_right, "{}: {found:?}", recording.0.display());
}

#[test]
fn every_form_of_the_tracepoints_gives_the_ios_of_the_recording() {
    let ftrace = ["trace", "trace_pipe", "latency_format"];
    let trace_cmd = ["report", "report_ns", "report_latency", "report_raw"];
    for captures in KERNELS.map(Captures::of) {
        let recording = &captures.recording;
        for name in [&ftrace[..], &trace_cmd, &["perf_stacks", "perf_ns", "perf_bare"]].concat() {
            let imported = captures.import(name);
            assert_same_steps(&imported, recording, MIXED);
            assert_same_latencies(&imported, recording, "q2c_ns", &format!("io WHERE {MIXED}"));
            let task = match name {
                "trace" | "perf_ns" => "pid, tid",
                "perf_bare" => "NULL AS pid, NULL AS tid",
                _ => "NULL AS pid, tid",
            };
            let tasks = |columns| {
                format!("SELECT DISTINCT comm, {columns} FROM io WHERE {MIXED} ORDER BY 1, 2, 3")
            };
            assert_eq!(imported.rows(&tasks("pid, tid")), recording.rows(&tasks(task)), "{name}");
        }
    }
}

#[test]
fn a_trace_has_what_fio_did_and_the_finding_of_the_recording() {
    for captures in KERNELS.map(Captures::of) {
        assert_eq!(captures.import("trace").ios_and_bytes(READER), captures.fio("reader")[..2]);
        let imported = captures.import("neighbour");
        imported.assert_sound();
        for job in ["database", "backup"] {
            let [ios, bytes, fio_ns] = captures.fio(job);
            let [ours, our_bytes, our_ns] = imported.numbers(&format!(
                "SELECT count(*), sum(bytes), sum(q2c_ns) FROM io WHERE comm = '{job}'"
            ));
            assert_eq!([ours, our_bytes], [ios, bytes], "{job}");
            // fio's time includes the system calls, and its wait for a CPU.
            assert!(our_ns < fio_ns && our_ns > fio_ns / 2, "{job}: {our_ns} against {fio_ns}");
        }
        assert_blames_backup(&captures.recording, "high");
        assert_blames_backup(&imported, "high");
    }
}

#[test]
fn lost_events_are_counted_and_give_no_wrong_latency() {
    for captures in KERNELS.map(Captures::of) {
        for name in ["lost", "overwritten", "report_overwritten", "perf_lost"] {
            let (imported, from) = (captures.import(name), format!("io WHERE {CONTENDED}"));
            assert!(assert_same_latencies(&imported, &captures.recording, "q2c_ns", &from) > 20);
            assert!(imported.count("io WHERE state = 'partial'") > 0, "{name}");
            assert_eq!(imported.count("io WHERE state = 'in_flight'"), 0, "{name}");

            // The whole trace has as many lines as the part, and the events that were lost.
            let events =
                |name| captures.read(&format!("{name}.txt")).matches("block_").count() as i64;
            let [lost] =
                imported.numbers("SELECT sum(events) FROM loss WHERE source = 'capture_gap'");
            assert_within(1, events(name) + lost, events("neighbour"), name);
            assert!(
                text(&imported.run("top", &[]).stderr).contains(&format!("lost {lost} events"))
            );
        }
    }
}

#[test]
fn without_bios_an_io_is_a_whole_request() {
    for captures in KERNELS.map(Captures::of) {
        let (recording, on_disk) = (&captures.recording, "device = 'nullb0' AND bytes > 0");
        let requests = recording
            .numbers(&format!("SELECT count(*), sum(bytes) FROM requests WHERE {on_disk}"));
        for events in [
            &["rq_issue", "rq_complete"][..],
            &["rq_"],
            &["getrq", "rq_"],
            &["io_", "rq_issue", "rq_complete"],
        ] {
            let imported = captures.import_events("trace", events);
            assert_eq!(imported.ios_and_bytes("true"), requests, "{events:?}");
            // Linux 5.10 does not insert a write with FUA, so its start may be unseen.
            let unsound = imported.count("io WHERE state <> 'complete' AND rwbs <> 'WFS'");
            assert_eq!([unsound, imported.count("loss")], [0, 0], "{events:?}");
            assert_same_latencies(
                &imported,
                recording,
                "d2c_ns",
                &format!("requests WHERE {on_disk}"),
            );
            assert_eq!(imported.count("io WHERE coalesce(q2g_ns, q2m_ns, splits) IS NOT NULL"), 0);
        }
    }
    let captures = Captures::of("6.12");
    assert_blames_backup(&captures.import_events("neighbour", &["rq_"]), "high");
    let made_and_ended = captures.import_events("neighbour", &["io_"]);
    assert_same_latencies(
        &made_and_ended,
        &captures.recording,
        "q2c_ns",
        &format!("io WHERE {CONTENDED}"),
    );
    assert_eq!(made_and_ended.count("io WHERE coalesce(d2c_ns, error) IS NOT NULL"), 0);
    assert_blames_backup(&made_and_ended, "low");
}

#[test]
fn biosnoop_has_the_requests_and_processes_of_the_recording() {
    for (kernel, name) in [("5.10", "bcc"), ("6.12", "libbpf"), ("newest", "libbpf")] {
        let captures = Captures::of(kernel);
        let (imported, recording) = (captures.import(name), &captures.recording);
        let with_data = "requests WHERE bytes > 0";
        let found = assert_same_latencies(&imported, recording, "d2c_ns", with_data);
        // A kprobe does not run while another BPF program does.
        assert_within(2, found as i64, recording.count(with_data), name);
        assert_same_latencies(&imported, recording, "q2c_ns", &format!("io WHERE {CONTENDED}"));
        let processes = "SELECT DISTINCT device, op, pid, left(comm, 7) FROM requests WHERE bytes > 0 ORDER BY 1, 2, 3";
        assert_eq!(imported.rows(processes), recording.rows(processes));
        assert_eq!(
            imported.count("io WHERE coalesce(tid, error, splits, requeues) IS NOT NULL"),
            0
        );
        assert_eq!(imported.count("events WHERE coalesce(cpu, device_number) IS NOT NULL"), 0);

        // Its times are those of the ends: taken for starts, the queue would seem deeper.
        let depth = format!(
            "SELECT CAST(round(percentile(depth, 0.9)) AS BIGINT) FROM requests WHERE {CONTENDED}"
        );
        assert_eq!(imported.numbers::<1>(&depth), recording.numbers(&depth));
        assert_blames_backup(&imported, "high");
    }
}

#[test]
fn bpftraces_biosnoop_has_only_whole_milliseconds_and_processes() {
    let captures = Captures::of("5.10");
    let (imported, recording) = (captures.import("bpftrace"), &captures.recording);
    let sums = "SELECT count(*), sum(q2c_ns), max(pid) FROM io WHERE comm = 'backup'";
    let ([ios, ns, pid], [true_ios, true_ns, true_pid]) =
        (imported.numbers(sums), recording.numbers(sums));
    assert_within(2, ios, true_ios, "I/Os");
    assert_within(5, ns, true_ns, "latencies");
    assert_eq!(pid, true_pid);
    let known =
        "coalesce(op, rwbs) IS NOT NULL OR coalesce(sector, bytes, d2c_ns, error, tid) IS NOT NULL";
    assert_eq!(imported.count(&format!("io WHERE {known}")), 0);
    assert!(imported.json("top", &[]).iter().all(|row| row["read_bytes"].is_null()));
}

#[test]
fn iosnoop_has_the_time_in_the_device_and_is_refused_where_it_is_broken() {
    let captures = Captures::of("5.10");
    let (imported, from) = (captures.import("iosnoop"), format!("requests WHERE {CONTENDED}"));
    let found = assert_same_latencies(&imported, &captures.recording, "d2c_ns", &from);
    assert_within(2, found as i64, captures.recording.count(&from), "requests");
    assert_eq!(imported.count("io WHERE coalesce(q2c_ns, pid) IS NOT NULL"), 0);

    for (kernel, name, words) in [
        ("6.12", "iosnoop", "latencies are of the wrong I/Os"),
        ("newest", "iosnoop", "latencies are of the wrong I/Os"),
        ("5.10", "counter", "not seconds"),
    ] {
        let output =
            ioquery().arg("latency").arg(Captures::of(kernel).path(name)).output().unwrap();
        assert!(
            output.status.code() == Some(1) && text(&output.stderr).contains(words),
            "{kernel}"
        );
    }
}

#[test]
fn a_trace_stands_for_a_recording_and_comes_through_a_pipe() {
    let captures = Captures::of("6.12");
    let (piped, gzipped) =
        (captures.scratch.path().join("piped"), captures.scratch.path().join("gz"));
    for name in ["perf_stacks", "libbpf"] {
        fs::write(&gzipped, captures.read(&format!("{name}.txt"))).unwrap();
        output_of(Command::new("gzip").arg("-f").arg(&gzipped));
        let (out, packed) = (piped.with_extension(name), gzipped.with_extension("gz"));
        output_of(
            ioquery().args(["import", "-", "--out"]).arg(&out).stdin(File::open(&packed).unwrap()),
        );
        let sums = "SELECT count(*), sum(bytes), sum(q2c_ns) FROM io";
        let expected = captures.import(name).numbers::<3>(sums);
        for path in [out, packed, captures.path(name)] {
            assert_eq!(Recording(path).numbers(sums), expected);
        }
    }
}

/// Each command either answers and says what it cannot tell, or refuses and says why.
#[test]
fn each_analysis_says_what_a_trace_cannot_tell_it() {
    let captures = Captures::of("5.10");
    let dispatches = captures.import_events("neighbour", &["rq_issue", "rq_complete"]);
    let untimed = captures.import_part("iosnoop", "untimed", |line| line.get(32..));
    let (bcc, bpftrace) = (captures.import("bcc"), captures.import("bpftrace"));
    let (queue, no_times) = ("the time before the driver", "run iosnoop with -s -t");
    let expected: [(&Recording, &str, bool, &str); 13] = [
        (&dispatches, "latency breakdown top heatmap explain info", true, queue),
        (&dispatches, "diagnose incidents", true, "this trace cannot rule"),
        (&dispatches, "neighbours", true, "cannot tell whether anybody waited"),
        (&dispatches, "top neighbours explain", true, "who submitted an I/O"),
        (&bcc, "latency top alignment events", true, "a discard counts as a read"),
        (&bcc, "alignment", true, "what is misaligned"),
        (&bcc, "overlap vfs waits throttle writeback", true, "not recorded"),
        (&bpftrace, "latency breakdown top heatmap explain", true, "up to 1 ms too low"),
        (&bpftrace, "diagnose incidents", true, "this trace cannot"),
        (&bpftrace, "alignment neighbours", false, "operation, sector and size"),
        (&untimed, "breakdown top info", true, "no rates, queue depths or times"),
        (&untimed, "latency", true, "whether it was run with -Q"),
        (&untimed, "heatmap neighbours explain diagnose incidents events", false, no_times),
    ];
    for (recording, commands, is_answered, words) in expected {
        for command in commands.split(' ') {
            let output = ioquery().arg(command).arg(&recording.0).output().unwrap();
            let said = text(&[output.stdout, output.stderr].concat());
            let said = Vec::from_iter(said.split_whitespace()).join(" ");
            assert!(
                output.status.success() == is_answered && said.contains(words),
                "{command}: {said}"
            );
        }
    }
    assert_eq!(untimed.count("requests WHERE ts IS NOT NULL OR depth IS NOT NULL"), 0);
    assert!(
        untimed.json("top", &[]).iter().all(|row| row["iops"].is_null() && row["mean_ns"].is_i64())
    );
    for (recording, words) in
        [(&dispatches, queue), (&bcc, "whether an I/O failed"), (&bpftrace, "up to 1 ms too low")]
    {
        assert!(text(&recording.run("report", &["--out", "-"]).stdout).contains(words));
    }
}
