//! Runs the commands in text/*.txt and compares what they print with the text below each.
//!
//! A case is a `#` comment, a `$` command (continued on `>` lines) and its output, standard error
//! last. Commands run in an empty folder, with `ioquery` on the path, `$REC` and `$REC2` the recordings
//! of formats 1 and 2, `$SAMPLES` the samples and `$CASES` the folder of hard cases. `UPDATE=1` rewrites
//! the files: review the difference.

use std::fs;
use std::path::Path;
use std::process::Command;

fn run(command: &str) -> String {
    let (root, folder) = (Path::new(env!("CARGO_MANIFEST_DIR")), tempfile::tempdir().unwrap());
    let programs = Path::new(env!("CARGO_BIN_EXE_ioquery")).parent().unwrap();
    let output = Command::new("bash")
        .args(["-o", "pipefail", "-c", command])
        .current_dir(folder.path())
        .env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()))
        .env("REC", root.join("tests/recordings/format-1"))
        .env("REC2", root.join("tests/recordings/format-2"))
        .env("SAMPLES", root.join("../samples"))
        .env("CASES", root.join("tests/cases"))
        .envs([("TZ", "UTC"), ("LC_ALL", "C"), ("RUST_BACKTRACE", "0"), ("COLUMNS", "100")])
        .output()
        .unwrap();
    let status =
        output.status.code().filter(|&code| code != 0).map(|code| format!("[exit {code}]\n"));
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
        + &status.unwrap_or_default()
}

fn check(name: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/text").join(name);
    let expected = fs::read_to_string(&path).unwrap();
    let mut cases = Vec::new();
    for case in expected.split("\n\n#") {
        let is_input =
            |line: &&str| ["# ", "$ ", "> "].iter().any(|prefix| line.starts_with(prefix));
        let case = format!("#{}", case.trim_start_matches('#').trim_end());
        let input: Vec<_> = case.lines().take_while(is_input).collect();
        let command: Vec<_> =
            input.iter().filter(|line| !line.starts_with('#')).map(|line| &line[2..]).collect();
        assert!(!command.is_empty(), "no command in:\n{case}");
        let actual = format!("{}\n{}", input.join("\n"), run(&command.join("\n")));
        assert!(
            std::env::var_os("UPDATE").is_some() || actual.trim_end() == case,
            "expected:\n{case}\n\ngot:\n{actual}"
        );
        cases.push(actual.trim_end().to_owned());
    }
    if std::env::var_os("UPDATE").is_some() {
        fs::write(path, cases.join("\n\n") + "\n").unwrap();
    }
}

#[test]
fn sql() {
    check("sql.txt");
}

#[test]
fn analyses() {
    check("analyses.txt");
}

#[test]
fn above_the_block_layer() {
    check("above_block.txt");
}

#[test]
fn databases() {
    check("databases.txt");
}

#[test]
fn waits() {
    check("waits.txt");
}

#[test]
fn diagnosis() {
    check("diagnosis.txt");
}

#[test]
fn exports_and_bundles() {
    check("sharing.txt");
}

#[test]
fn names() {
    check("names.txt");
}

#[test]
fn bad_input() {
    check("bad_input.txt");
}

#[test]
fn limits() {
    check("limits.txt");
}

#[test]
fn signals() {
    check("signals.txt");
}

#[test]
fn edges_of_a_period_and_of_a_disk() {
    check("edges.txt");
}

#[test]
fn the_manual_lists_every_column() {
    let manual =
        fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/tables.md"))
            .unwrap();
    assert!(
        manual.contains(&run("ioquery tables")),
        "docs/tables.md must hold the output of `ioquery tables`"
    );
}
