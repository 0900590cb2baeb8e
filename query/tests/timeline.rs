//! A real recording with some of its segments gone, against the same with all of them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use iorec_compat::{assert_summary_is_in_evidence, copy_folder, files_under};
use iorec_thin::{Piece, age_folder, stored_in};
use serde_json::Value;
use tempfile::TempDir;

/// By fio's own count.
const READS_AND_WRITES: [i64; 2] = [426, 457];
/// The sequences that are left: none, a ring's, a snapshot's, and both.
const LEFT: [&[u32]; 4] = [&[], &[5, 6, 7], &[2, 3], &[1, 2, 3, 6, 7]];

fn whole() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/yesterday")
}

fn with_only(sequences: &[u32]) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    copy_folder(&whole(), copy.path());
    for file in files_under(copy.path()) {
        let name = file.to_string_lossy();
        let is_left = sequences.iter().any(|sequence| name.contains(&format!("_{sequence:08}.")));
        if !is_left && !name.ends_with(".thinned.parquet") {
            fs::remove_file(copy.path().join(&file)).unwrap();
        }
    }
    copy
}

fn ioquery(command: &str, recording: &Path, options: &[&str]) -> Output {
    let mut ioquery = Command::new(env!("CARGO_BIN_EXE_ioquery"));
    ioquery.env("TZ", "UTC").arg(command).arg(recording).args(options).output().unwrap()
}

fn errors(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

fn json(command: &str, recording: &Path, options: &[&str]) -> Value {
    let output = ioquery(command, recording, &[options, &["--format", "json"]].concat());
    assert!(output.status.success(), "{command} {options:?}: {}", errors(&output));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn rows(command: &str, recording: &Path, options: &[&str]) -> Vec<Value> {
    serde_json::from_value(json(command, recording, options)).unwrap()
}

fn sum(rows: &[Value], column: &str) -> i64 {
    rows.iter().map(|row| row[column].as_i64().unwrap()).sum()
}

#[test]
fn counts_are_fios_whatever_is_left() {
    let all: i64 = READS_AND_WRITES.iter().sum();
    for left in LEFT {
        let copy = with_only(left);
        let by_op = rows("top", copy.path(), &["--by", "op"]);
        let of =
            |op: &str| by_op.iter().find(|row| row["op"] == op).unwrap()["ios"].as_i64().unwrap();
        assert_eq!([of("read"), of("write")], READS_AND_WRITES, "{left:?}");
        assert_eq!(sum(&by_op, "read_bytes") + sum(&by_op, "write_bytes"), 4096 * all);
        for (command, options, column) in [
            ("top", &["--interval", "700ms"][..], "ios"),
            ("latency", &["--interval", "700ms", "--by", "cgroup"], "count"),
            ("latency", &["--histogram", "--device", "sda"], "count"),
            ("heatmap", &["--device", "data"], "count"),
        ] {
            assert_eq!(
                sum(&rows(command, copy.path(), options), column),
                all,
                "{command} {options:?} {left:?}"
            );
        }
    }
}

#[test]
fn the_parts_of_a_cut_window_add_up() {
    let copy = with_only(&[]);
    let parts =
        ["--until", "--since"].map(|flag| sum(&rows("top", copy.path(), &[flag, "7300ms"]), "ios"));
    assert!(parts[0] > 0 && parts[1] > 0);
    assert_eq!(parts[0] + parts[1], READS_AND_WRITES.iter().sum::<i64>());
    assert!(
        errors(&ioquery("top", copy.path(), &["--since", "7300ms"])).contains("shared out by time")
    );
}

#[test]
fn means_are_exact_and_percentiles_say_that_they_are_not() {
    let exact = rows("latency", &whole(), &[]);
    assert!(exact[0].get("is_estimate").is_none());
    assert!(!errors(&ioquery("latency", &whole(), &[])).contains("thinned"));
    for left in LEFT {
        let copy = with_only(left);
        let found = rows("latency", copy.path(), &[]);
        assert_eq!(found.len(), exact.len());
        for (found, exact) in found.iter().zip(&exact) {
            for column in ["device", "op", "count", "mean_ns", "max_ns"] {
                assert_eq!(found[column], exact[column], "{column} {left:?}");
            }
            for column in ["p50_ns", "p90_ns", "p99_ns"] {
                let ratio = found[column].as_f64().unwrap() / exact[column].as_f64().unwrap();
                assert!((1.0 / 1.5..=1.5).contains(&ratio), "{column} {left:?}: {ratio}");
            }
            assert_eq!(found["is_estimate"], true);
        }
        assert!(
            errors(&ioquery("latency", copy.path(), &[])).contains("Percentiles are estimates")
        );
    }
}

#[test]
fn the_incident_is_one_finding_whatever_is_left() {
    let blocked = |finding: &Value| finding["blocked_ns"].as_f64().unwrap();
    let exact = json("diagnose", &whole(), &[])["findings"][0].take();
    assert_eq!(exact["is_thinned"], false);
    for left in LEFT {
        let copy = with_only(left);
        let diagnosis = json("diagnose", copy.path(), &[]);
        let [finding] = &diagnosis["findings"].as_array().unwrap()[..] else {
            panic!("{diagnosis:#}")
        };
        assert_eq!([&finding["cause"], &finding["culprit"]], ["slow_device", "sda"], "{left:?}");
        assert!((0.8..1.2).contains(&(blocked(finding) / blocked(&exact))), "{finding:#}");
        assert!(diagnosis["notes"].to_string().contains("the thinned past lacks"));
        assert_summary_is_in_evidence(finding);
        for evidence in finding["evidence"].as_array().unwrap() {
            let mut found = rows("sql", copy.path(), &[evidence["sql"].as_str().unwrap()]);
            // Evidence leaves out the columns that are empty.
            let is_shown = |column: &str| evidence["rows"][0].get(column).is_some();
            for row in &mut found {
                row.as_object_mut().unwrap().retain(|column, it| is_shown(column) || !it.is_null());
            }
            assert_eq!(Value::from(found), evidence["rows"]);
        }
        assert_eq!(rows("incidents", copy.path(), &[]).len(), 1, "{left:?}");
    }
}

#[test]
fn one_write_of_a_commit_does_not_explain_a_window_of_syncs() {
    let copy = tempfile::tempdir().unwrap();
    copy_folder(&whole().with_file_name("thinned_commits"), copy.path());
    for hours in [0, 12] {
        age_folder(copy.path(), 64 << 20, hours * 3600 * 1_000_000_000).unwrap();
        let findings = json("diagnose", copy.path(), &[])["findings"].take();
        let culprits = Vec::from_iter(findings.as_array().unwrap().iter().map(|it| &it["culprit"]));
        assert_eq!(culprits, ["rocksdb:low (pid 196)"], "after {hours} hours");
    }
}

#[test]
fn days_later_the_counts_and_the_finding_stand() {
    let copy = with_only(&[]);
    age_folder(copy.path(), 64 << 20, 72 * 3600 * 1_000_000_000).unwrap();
    assert_eq!(sum(&rows("top", copy.path(), &[]), "ios"), READS_AND_WRITES.iter().sum::<i64>());
    // A target has the finer piece too.
    copy_folder(&whole().join("thinned"), &copy.path().join("thinned"));
    assert_eq!(sum(&rows("top", copy.path(), &[]), "ios"), READS_AND_WRITES.iter().sum::<i64>());
    let finding = json("diagnose", copy.path(), &[])["findings"][0].take();
    assert_eq!([&finding["cause"], &finding["confidence"]], ["slow_device", "medium"]);
}

#[test]
fn what_needs_events_says_so() {
    let (thinned, mixed) = (with_only(&[]), with_only(LEFT[1]));
    for (command, options, words) in [
        ("breakdown", &[][..], "this needs events"),
        ("top", &["--by", "file"], "knows no files"),
        ("latency", &["--stage", "q2d"], "knows no such stage"),
    ] {
        let output = ioquery(command, thinned.path(), options);
        assert!(!output.status.success() && errors(&output).contains(words), "{}", errors(&output));
        assert!(ioquery(command, mixed.path(), options).status.success());
    }
    assert!(
        errors(&ioquery("top", mixed.path(), &["--by", "file"]))
            .contains("only of the time that still has its events")
    );
}

#[test]
fn a_report_and_a_comparison_reach_into_the_thinned_past() {
    for left in [LEFT[0], LEFT[3]] {
        let (copy, out) = (with_only(left), tempfile::tempdir().unwrap());
        let page = out.path().join("report.html");
        let output = ioquery("report", copy.path(), &["--out", page.to_str().unwrap()]);
        assert!(output.status.success(), "{}", errors(&output));
        let (page, all) = (fs::read_to_string(page).unwrap(), READS_AND_WRITES.iter().sum::<i64>());
        for words in ["slow_device", "read from the thinned past", &format!("\"ios\":{all},")] {
            assert!(page.contains(words), "no {words} with {left:?}");
        }
        let changes = rows("compare", &whole(), &[copy.path().to_str().unwrap()]);
        assert!(
            changes.iter().any(|change| change["metric"] == "iops" && change["ratio"].is_number())
        );
        let changed = Vec::from_iter(changes.iter().filter(|change| change["has_changed"] == true));
        assert!(changed.is_empty(), "{changed:#?}");
    }
}

#[test]
fn a_damaged_piece_is_named_and_the_events_still_count() {
    let copy = with_only(LEFT[1]);
    let piece = copy.path().join("thinned").read_dir().unwrap().next().unwrap().unwrap().path();
    let mut content = fs::read(&piece).unwrap();
    content[100] ^= 1;
    fs::write(&piece, content).unwrap();
    let output = ioquery("top", copy.path(), &[]);
    assert!(output.status.success() && errors(&output).contains("does not match its checksum"));
}

/// Synthetic hosts: copies of the real piece under other names, on a LUN of the test's choosing.
#[test]
fn hosts_on_one_lun_are_put_together() {
    let fleet = tempfile::tempdir().unwrap();
    for (host, wwid) in [("a", "naa.1"), ("b", "naa.2"), ("c", "naa.1")] {
        let mut piece = Piece::read(&whole(), &stored_in(&whole()).unwrap()[0].name).unwrap();
        (piece.marker.host, piece.marker.run) = (host.into(), host.repeat(16));
        piece
            .devices
            .iter_mut()
            .filter(|it| it.device == "sda")
            .for_each(|it| it.wwid = Some(wwid.into()));
        fs::create_dir(fleet.path().join(host)).unwrap();
        piece.write(&fleet.path().join(host), &piece.name(0)).unwrap();
    }
    let lines = rows("incidents", fleet.path(), &[]);
    let found = Vec::from_iter(
        lines.iter().map(|line| (line["host"].as_str().unwrap(), line["shared"].as_str())),
    );
    assert_eq!(found, [("a", Some("LUN naa.1")), ("c", Some("LUN naa.1")), ("b", None)]);
    assert_eq!(rows("incidents", fleet.path(), &["--host", "b"]).len(), 1);
    assert_eq!(
        sum(&rows("top", fleet.path(), &[]), "ios"),
        3 * READS_AND_WRITES.iter().sum::<i64>()
    );
}
