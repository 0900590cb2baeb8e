//! A folder that mixes releases is one recording. The older and newer files here are synthetic.

use std::fs;
use std::path::{Path, PathBuf};

use iorec_compat::{
    NEWER_TEXT, SegmentEditor, Table, copy_folder, files_under, make_standalone_newer,
};
use serde_json::Value;
use tempfile::TempDir;

use crate::commands::{OTHER, TABULAR, arguments};
use crate::program::{
    Columns, all_columns, answers, in_parallel, json, rows, run, run_with_input, tests, text,
};

/// Four runs of one host, in formats 1 and 2.
const RUNS: [&str; 4] = [
    "recordings/format-1",
    "recordings/format-2",
    "releases/bd00460/recording",
    "releases/ce2cf54/recording",
];

/// A fifth, which has a thinned past.
const THINNED_RUN: &str = "releases/dc219cf/recording";

/// What the synthetic older release lacks.
const LACKED: [(&str, &str); 5] = [
    ("vfs", "other_wait_ns"),
    ("throttle", "device_limit_pages"),
    ("contexts", "content"),
    ("devices", "max_segments"),
    ("segment", "tick_ns"),
];

fn one_folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    RUNS.iter().for_each(|run| copy_folder(&tests().join(run), folder.path()));
    folder
}

/// Gives a folder in which older and newer segments take turns, even within a run, and one that
/// should read the same: all of this release, with NULL where the older ones lack a column.
fn mixed_and_uniform() -> (TempDir, TempDir) {
    let (mixed, uniform) = (one_folder(), one_folder());
    let [segments, twins] =
        [&mixed, &uniform].map(|folder| SegmentEditor::all_under(folder.path()));
    for (segment, twin) in segments.iter().zip(&twins) {
        // By sequence, so that a snapshot's copy of a segment is like the ring's.
        let sequence = Table::read(&segment.path("segment")).cells("sequence")[0].as_i64();
        if sequence.unwrap() % 2 == 1 {
            segment.make_newer();
            continue;
        }
        for (table, column) in LACKED.into_iter().filter(|(table, _)| segment.has(table)) {
            if Table::read(&segment.path(table)).names().any(|name| name == column) {
                segment.edit(table, |file| drop(file.remove(column)));
                twin.edit(table, |file| file.cells_mut(column).fill(Value::Null));
            }
        }
    }
    make_standalone_newer(mixed.path());
    (mixed, uniform)
}

fn columns_without(left_out: impl Fn(&str, &str) -> bool) -> Columns {
    let mut tables = all_columns();
    for (table, columns) in &mut tables {
        columns.retain(|column| !left_out(table, column));
    }
    tables.retain(|_, columns| !columns.is_empty());
    tables
}

/// A segment's size and its list of subjects take in what a newer release added.
fn columns_of_any_release() -> Columns {
    columns_without(|table, column| table == "segments" && ["bytes", "recorded"].contains(&column))
}

#[track_caller]
fn assert_same_rows(found: &Path, expected: &Path, tables: &Columns) {
    let both = in_parallel(&[found, expected], |recording| rows(recording, tables));
    for table in tables.keys() {
        assert!(both[0][table] == both[1][table], "{table} differs");
    }
}

#[test]
fn the_runs_of_several_releases_add_up() {
    // Ids count the runs, and the other two tables are worked out from all of them.
    let tables = columns_without(|table, column| {
        column.ends_with("_id") || ["blame", "devices"].contains(&table)
    });
    let (folder, runs) = (one_folder(), [&RUNS[..], &[THINNED_RUN]].concat());
    copy_folder(&tests().join(THINNED_RUN), folder.path());
    let parts = in_parallel(&runs, |run| rows(&tests().join(run), &tables));
    for (table, found) in rows(folder.path(), &tables) {
        let mut expected: Vec<_> = parts.iter().flat_map(|part| part[&table].clone()).collect();
        expected.sort();
        assert!(!found.is_empty() && found == expected, "{table} differs");
    }
}

#[test]
fn every_table_and_command_reads_a_mixed_folder_like_a_uniform_one() {
    let (mixed, uniform) = mixed_and_uniform();
    assert_same_rows(mixed.path(), uniform.path(), &columns_of_any_release());

    let lines = TABULAR.iter().chain(OTHER).filter(|line| !line.starts_with("info"));
    in_parallel(&Vec::from_iter(lines), |line| {
        let [found, expected] = [&mixed, &uniform].map(|folder| {
            let output = run_with_input(&arguments(line, folder.path()), "");
            // The report has the size of the files, as `info` does.
            let result = if line.starts_with("report") { Vec::new() } else { output.stdout };
            [result, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        });
        assert_eq!(found, expected, "{line}");
    });
    let [found, expected] = [&mixed, &uniform].map(|folder| {
        let mut hosts = json(&["info", text(folder.path()), "--format", "json"]);
        for host in hosts.as_array_mut().unwrap() {
            host.as_object_mut()
                .unwrap()
                .retain(|key, _| !key.contains("bytes") && key != "subjects");
        }
        hosts
    });
    assert_eq!(found, expected);
}

/// The files under `root` that have the newer release's text in their name, columns, cells or footer.
fn files_with_newer_text(root: &Path) -> Vec<PathBuf> {
    let has_it = |path: &PathBuf| {
        let mut all = text(path).to_owned() + &String::from_utf8_lossy(&fs::read(path).unwrap());
        if text(path).ends_with(".parquet") {
            let table = Table::read(path);
            all.extend(table.names().flat_map(|name| table.cells(name)).filter_map(Value::as_str));
        }
        all.contains(NEWER_TEXT)
    };
    files_under(root).into_iter().filter(has_it).collect()
}

#[test]
fn a_mixed_folder_exports_whole() {
    let ((mixed, uniform), export) = (mixed_and_uniform(), tempfile::tempdir().unwrap());
    run(&["export", text(mixed.path()), "--out", text(export.path())]);
    let mut tables = columns_without(|table, column| (table, column) == ("segments", "bytes"));
    assert_same_rows(export.path(), uniform.path(), &tables);
    // Without ids, `io` comes from the export's own files.
    tables.retain(|table, _| table == "io");
    tables.values_mut().for_each(|columns| columns.retain(|column| !column.ends_with("_id")));
    assert_same_rows(export.path(), uniform.path(), &tables);
}

#[test]
fn a_bundle_has_all_that_is_known_and_nothing_that_is_not() {
    let ((mixed, uniform), folder) = (mixed_and_uniform(), tempfile::tempdir().unwrap());
    assert!(!files_with_newer_text(mixed.path()).is_empty());
    let bundle = folder.path().join("bundle");
    // Even one who keeps every kind of name has not agreed to send the unknown.
    let every_kind = "host,process,cgroup,file,volume,serial";
    run(&["share", text(mixed.path()), "--out", text(&bundle), "--keep", every_kind]);
    assert_eq!(files_with_newer_text(&bundle), [] as [PathBuf; 0]);
    let tables = columns_without(|table, column| (table, column) == ("segments", "bytes"));
    assert_same_rows(&bundle, uniform.path(), &tables);
}

#[test]
fn a_newer_releases_words_are_shown_as_they_are() {
    let folder = tempfile::tempdir().unwrap();
    copy_folder(&tests().join("recordings/format-2"), folder.path());
    for segment in SegmentEditor::all_under(folder.path()) {
        if segment.has("loss") {
            segment.edit("loss", |loss| loss.cells_mut("source").fill("cpu_budget".into()));
        }
        segment.edit("contexts", |contexts| {
            for op in contexts.cells_mut("op") {
                match op.as_str() {
                    Some("read") => *op = "copy".into(),
                    Some("dirty") => *op = "reclaim".into(),
                    _ => {}
                }
            }
        });
    }
    let counts = |recording: &Path, op: &str, kind: &str| {
        let queries = [
            format!("SELECT count(*) AS n FROM io WHERE op = '{op}'"),
            format!("SELECT count(*) AS n FROM throttle WHERE kind = '{kind}'"),
        ];
        Vec::from_iter(answers(recording, &queries).iter().map(|rows| rows[0]["n"].as_i64()))
    };
    let expected = counts(&tests().join("recordings/format-2"), "read", "dirty");
    assert!(!expected.contains(&Some(0)));
    assert_eq!(counts(folder.path(), "copy", "reclaim"), expected);

    let diagnosis = run_with_input(&["diagnose", text(folder.path())], "");
    assert!(!String::from_utf8(diagnosis.stdout).unwrap().contains("dirty_throttle"));
    let warning = String::from_utf8(diagnosis.stderr).unwrap();
    assert!(warning.contains("(cpu_budget)"), "{warning}");
    let info = run_with_input(&["info", text(folder.path()), "--format", "csv"], "");
    let detail = String::from_utf8(info.stderr).unwrap();
    assert!(detail.contains("(cpu_budget: a newer ioquery can say why)"), "{detail}");
}
