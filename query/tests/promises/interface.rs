//! A program that was written against a release keeps working.

use std::fs;
use std::path::{Path, PathBuf};

use iorec_compat::{Listing, Table, files_under, folders_in, list_commands};
use serde_json::Value;

use crate::commands::{OTHER, TABULAR, arguments};
use crate::program::{
    answers, found, in_parallel, json, program, releases, run, run_with_input, tests, text,
};

/// It has rows in every table.
fn recording() -> PathBuf {
    tests().join("recordings/format-2")
}

fn sql() -> Listing {
    let mut listing = Listing::default();
    let columns = json(&["tables", "--thinned", "--format", "json"]);
    listing.add_json("ioquery tables --format json", &columns);
    for row in columns.as_array().unwrap() {
        let [table, column, kind] =
            ["table", "column", "type"].map(|key| row[key].as_str().unwrap());
        listing.add(format!("table {table}: column {column} {kind}"));
    }
    let functions = "SELECT DISTINCT routine_name AS name FROM information_schema.routines";
    let functions = answers(&recording(), &[functions.to_owned()]).remove(0);
    functions.iter().for_each(|row| listing.add(format!("sql: function {}", row["name"])));
    let overlaps = "SELECT * FROM overlaps('throttle', 'writeback', 'device')";
    let result = run(&["sql", text(&recording()), overlaps, "--format", "parquet"]);
    listing.extend([columns_of(&format!("sql: {overlaps}"), &Table::parse(result))]);

    let each_type = "SELECT host, ts, cpus, is_last, 0.5 AS share, NULL AS absent FROM segments \
        ORDER BY ts LIMIT 1";
    for format in ["csv", "json"] {
        let printed = run(&["sql", text(&recording()), each_type, "--format", format]);
        listing.add(format!("sql: {format} is spelled {:?}", String::from_utf8(printed).unwrap()));
    }
    let help = run_with_input(&["shell", text(&recording())], ".help\n").stdout;
    let help = String::from_utf8(help).unwrap();
    for word in help.lines().filter_map(|line| line.split_whitespace().next()) {
        if word.starts_with('.') {
            listing.add(format!("ioquery shell: entry {word}"));
        }
    }
    listing
}

fn columns_of(subject: &str, table: &Table) -> Listing {
    table.declarations().map(|column| format!("{subject}: column {column}")).collect()
}

/// Words in results by which a program picks its rows.
fn add_words(listing: &mut Listing, subject: &str, key: &str, words: impl Iterator<Item = Value>) {
    let words = words.filter(Value::is_string);
    words.for_each(|word| listing.add(format!("{subject}: {key} may be {word}")));
}

fn results() -> Listing {
    let recording = recording();
    let mut listing = Listing::default();
    listing.extend(in_parallel(TABULAR, |line| {
        let arguments = [arguments(line, &recording), vec!["--format", "parquet"]].concat();
        let (subject, result) = (format!("ioquery {line}"), Table::parse(run(&arguments)));
        let mut listing = columns_of(&subject, &result);
        if result.names().any(|name| name == "metric") {
            add_words(&mut listing, &subject, "metric", result.cells("metric").iter().cloned());
        }
        listing
    }));
    listing.extend(in_parallel(OTHER, |line| {
        let (subject, printed) = (format!("ioquery {line}"), run(&arguments(line, &recording)));
        assert!(!printed.is_empty(), "{subject}");
        let mut listing = Listing::from_iter([format!("{subject}: succeeds")]);
        if line.contains("perfetto") {
            let trace: Value = serde_json::from_slice(&printed).unwrap();
            listing.add_json(&subject, &trace);
            for key in ["ph", "cat"] {
                let events = trace["traceEvents"].as_array().unwrap().iter();
                add_words(&mut listing, &subject, key, events.map(|event| event[key].clone()));
            }
        }
        listing
    }));
    listing
}

/// The staged incidents bring out every cause.
fn findings() -> Listing {
    const SUBJECT: &str = "ioquery diagnose REC --format json";
    let mut listing = Listing::default();
    listing.extend(in_parallel(
        &folders_in(&tests().join("../../samples/incidents")),
        |incident| {
            let mut diagnosis = json(&["diagnose", text(incident), "--format", "json"]);
            let mut listing = Listing::default();
            for finding in diagnosis["findings"].as_array_mut().unwrap() {
                add_words(&mut listing, SUBJECT, "cause", [finding["cause"].clone()].into_iter());
                // These are whatever the piece's own query gives.
                for piece in finding["evidence"].as_array_mut().unwrap() {
                    piece["rows"].as_array_mut().unwrap().clear();
                }
            }
            listing.add_json(SUBJECT, &diagnosis);
            listing
        },
    ));
    listing
}

/// A path with `*` for the parts that depend on the recording.
fn pattern(path: &Path) -> String {
    let part = |part: &str| match part.split_once('=') {
        Some((key, _)) => format!("{key}=*"),
        None if part.starts_with("20") => {
            format!("*{}", part.rsplit_once('_').and_then(|(_, last)| last.get(8..)).unwrap_or(""))
        }
        None => part.to_owned(),
    };
    text(path).split('/').map(part).collect::<Vec<_>>().join("/")
}

fn files(subject: &str, root: &Path) -> Listing {
    let mut listing = Listing::default();
    for path in files_under(root) {
        let pattern = pattern(path.strip_prefix(root).unwrap());
        if !pattern.starts_with("_pieces/") {
            listing.add(format!("{subject}: file {pattern}"));
        }
        if pattern.ends_with(".parquet") {
            listing
                .extend([columns_of(&format!("{subject}: file {pattern}"), &Table::read(&path))]);
        }
    }
    let manifest = fs::read(root.join("_export.json")).unwrap();
    let manifest = serde_json::from_slice(&manifest).unwrap();
    listing.add_json(&format!("{subject}: file _export.json"), &manifest);
    listing
}

/// A bundle has every table, both as SQL shows it and as it is on disk.
fn written_files() -> Listing {
    let (folder, recording) = (tempfile::tempdir().unwrap(), recording());
    let [export, bundle, map] = ["export", "bundle", "map"].map(|name| folder.path().join(name));
    run(&["export", text(&recording), "--out", text(&export), "--format", "csv"]);
    run(&["share", text(&recording), "--out", text(&bundle), "--map", text(&map)]);
    let mut listing = files("ioquery share", &bundle);
    let tables = folders_in(&export).into_iter();
    for name in tables.map(|path| path.file_name().unwrap().to_str().unwrap().to_owned()) {
        listing.add(format!("ioquery export: folder {name}"));
    }
    let mut map: Value = serde_json::from_slice(&fs::read(map).unwrap()).unwrap();
    // Its keys are the pseudonyms.
    map["names"].as_object_mut().unwrap().clear();
    listing.add_json("ioquery share --map", &map);
    listing
}

#[test]
fn nothing_of_a_released_interface_is_gone_or_changed() {
    let mut listing = list_commands(&program(), &["ioquery"]);
    let hidden = list_commands(&program(), &["ioquery", "manual"]);
    listing.extend([hidden, sql(), results(), findings(), written_files()]);
    listing.write(&found("ioquery.txt"));
    releases().iter().for_each(|release| listing.assert_keeps(&release.join("ioquery.txt")));
}
