//! What `diagnose` says, of real recordings and of synthetic blkparse text. `IOQUERY` names another
//! program to test.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use iorec_compat::{assert_summary_is_in_evidence, folders_in};
use serde_json::Value;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn case(name: &str) -> PathBuf {
    in_repository("query/tests/cases").join(name)
}

fn run(command: &str, recording: &Path, options: &[&str]) -> Output {
    let program = std::env::var_os("IOQUERY").unwrap_or(env!("CARGO_BIN_EXE_ioquery").into());
    Command::new(program).arg(command).arg(recording).args(options).output().unwrap()
}

fn json(command: &str, recording: &Path, options: &[&str]) -> Value {
    let output = run(command, recording, &[options, &["--format", "json"]].concat());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn findings(recording: &Path, options: &[&str]) -> Vec<Value> {
    serde_json::from_value(json("diagnose", recording, options)["findings"].take()).unwrap()
}

/// The findings of a synthetic capture of device 8,16. It has a read at each 2 ms that the last one
/// leaves free, for 8 s. `read` gives each one's milliseconds, actions, flags and errno, from its
/// number and time.
fn findings_of_capture(
    name: &str,
    read: impl Fn(u64, u64) -> (u64, &'static str, &'static str, i32),
) -> Vec<Value> {
    let (mut text, mut ms, mut sequence) = (String::new(), 0, 0);
    for number in 0.. {
        let (took_ms, actions, flags, errno) = read(number, ms);
        for (step, action) in actions.chars().enumerate() {
            let (at_ms, tail) = match action {
                'C' => (ms + took_ms, (-errno).to_string()),
                _ => (ms, "reader".into()),
            };
            sequence += 1;
            let time = format!("{}.{:09}", at_ms / 1000, at_ms % 1000 * 1_000_000 + step as u64);
            let sector = number * 64;
            writeln!(text, "8,16 0 {sequence} {time} 7 {action} {flags} {sector} + 8 [{tail}]")
                .unwrap();
        }
        ms += took_ms + 1;
        if ms >= 8000 {
            break;
        }
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), text).unwrap();
    findings(&folder.path().join(name), &[])
}

fn is_in_slow_time(ms: u64) -> bool {
    (3000..6000).contains(&ms)
}

#[test]
fn every_figure_in_a_summary_is_in_its_evidence() {
    let folders = ["samples", "samples/incidents", "query/tests/cases"].map(in_repository);
    let recordings = folders.iter().flat_map(|folder| folders_in(folder));
    let others = ["incidents", "cookbook", "fleet"];
    let recordings = recordings.filter(|path| !others.iter().any(|name| path.ends_with(name)));
    let all = Vec::from_iter(recordings.flat_map(|recording| findings(&recording, &[])));
    assert!(all.len() >= 18, "{}", all.len());
    all.iter().for_each(assert_summary_is_in_evidence);
}

#[test]
fn the_time_blocked_behind_a_neighbour_is_that_of_blame() {
    let recording = in_repository("samples/incidents/writeback_burst");
    let finding = &findings(&recording, &[])[0];
    let shares = finding["evidence"][1]["rows"].as_array().unwrap();
    let culprits = shares.iter().find(|row| row["aggressor"] == "/import.service").unwrap();
    assert_eq!(finding["blocked_ns"], culprits["wait_ns"]);
}

#[test]
fn a_long_queue_that_keeps_moving_is_not_stuck() {
    for name in ["trim", "long_queue", "requeued"] {
        let long = json("sql", &case(name), &["SELECT max(q2d_ns) > 2e9 AS is_long FROM io"]);
        assert_eq!(long[0]["is_long"], true);
        assert_eq!(findings(&case(name), &[]), [Value::Null; 0], "{name}");
    }
}

#[test]
fn a_discard_that_ends_in_a_later_segment_is_still_the_cause() {
    let found = findings(&case("long_discard"), &[]);
    assert_eq!([&found[0]["cause"], &found[0]["culprit"]], ["discard_burst", "/fstrim.service"]);
}

#[test]
fn the_first_ios_of_a_job_are_not_its_good_time() {
    assert_eq!(findings(&case("thinned_flat_out"), &[]), [Value::Null; 0]);
}

#[test]
fn a_stall_on_nfs_is_a_finding_of_unknown_cause() {
    for options in [&[][..], &["--comm", "database"]] {
        let found = findings(&case("nfs_outage"), options);
        let [cause, culprit, victim] = ["cause", "culprit", "victim"].map(|key| &found[0][key]);
        assert_eq!([cause, culprit, victim], ["unexplained_stall", "unknown", "/database.service"]);
        // The server was away for 7 s, and the client tries again at intervals.
        assert!((7e9..10e9).contains(&found[0]["blocked_ns"].as_f64().unwrap()), "{found:#?}");
    }
}

#[test]
fn advice_on_an_import_names_the_device_by_its_number() {
    let found = findings_of_capture("text", |_, ms| {
        (if is_in_slow_time(ms) { 30 } else { 1 }, "QGDC", "R", 0)
    });
    assert!(found[0]["summary"].as_str().unwrap().starts_with("8,16 was slower"), "{found:#?}");
    let advice = found[0]["advice"].as_str().unwrap();
    let mut commands = advice.lines().filter(|line| line.starts_with("  "));
    assert!(commands.clone().count() > 0, "{advice}");
    assert!(
        commands.all(|line| line.contains("/sys/dev/block/8:16") && !line.contains("8,16")),
        "{advice}"
    );
}

#[test]
fn a_finding_that_rests_on_an_unknown_load_says_so_first() {
    let found = findings_of_capture("text", |number, ms| {
        (
            if is_in_slow_time(ms) { 30 } else { 1 },
            if number % 5 < 2 { "C" } else { "QGDC" },
            "R",
            0,
        )
    });
    let first = found[0]["summary"].as_str().unwrap().split(". ").next().unwrap();
    assert!(first.starts_with("This may be wrong") && first.contains("miss events"), "{found:#?}");
    assert_summary_is_in_evidence(&found[0]);
}

#[test]
fn so_does_one_in_a_capture_that_lacks_a_file_and_shows_no_sign_of_it() {
    let read = |_, ms| (if is_in_slow_time(ms) { 30 } else { 1 }, "QGDC", "R", 0);
    let found = findings_of_capture("sdb.blktrace.1", read);
    let first = found[0]["summary"].as_str().unwrap().split(". ").next().unwrap();
    assert!(first.starts_with("This may be wrong") && first.contains("a CPU"), "{found:#?}");
}

#[test]
fn failed_readahead_is_an_error_only_if_the_data_was_bad() {
    let (io_error, medium_error) = (5, 61);
    for (flags, errno, is_found) in
        [("R", io_error, true), ("RA", io_error, false), ("RA", medium_error, true)]
    {
        let found = findings_of_capture("text", |number, _| {
            (1, "QGDC", flags, if number == 9 { errno } else { 0 })
        });
        assert_eq!(
            found.iter().any(|finding| finding["cause"] == "io_errors"),
            is_found,
            "{flags} {errno}"
        );
    }
}

#[test]
fn a_segment_beyond_the_memory_is_refused_with_what_it_needs() {
    let recording = in_repository("samples/mixed");
    for (command, options) in [("diagnose", &[][..]), ("sql", &["SELECT count(*) FROM blame"])] {
        let output = run(command, &recording, &[options, &["--memory", "256KiB"]].concat());
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && message.contains("the largest needs about"),
            "{message}"
        );
    }
}

#[test]
fn a_holder_that_is_kept_from_the_cpu_is_not_blamed_for_its_lock() {
    let all = findings(&case("holder_under_quota"), &[]);
    assert_eq!(all.len(), 1, "{all:#?}");
    assert_eq!(all[0]["cause"], "cpu_starved");
    assert_eq!(all[0]["symptoms"][0], "lock_wait");

    // Most of this holder's waits followed no sleep, so only its cgroup's pressure shows them.
    let first = &findings(&case("holder_behind_rival"), &[])[0];
    assert_eq!(first["confidence"], "medium");
    assert_eq!(first["runner_up"]["cause"], "cpu_starved");
}

#[test]
fn the_recorder_is_no_victim_even_in_a_bundle() {
    let folder = tempfile::tempdir().unwrap();
    let (recording, bundle) = (case("mapping_lock"), folder.path().join("case.tar.gz"));
    assert!(run("share", &recording, &["--out", bundle.to_str().unwrap()]).status.success());
    for source in [recording, bundle] {
        let first = &findings(&source, &[])[0];
        assert_eq!(first["victim_pids"], serde_json::json!([216]), "{first:#}");
        assert_eq!(first["other_victims"], 0, "{first:#}");
    }
}
