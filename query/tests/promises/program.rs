//! Runs `ioquery`, and finds the stored files.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use iorec_compat::folders_in;
use serde_json::Value;

pub fn tests() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests")
}

pub fn releases() -> Vec<PathBuf> {
    folders_in(&tests().join("releases"))
}

/// Where a test leaves what it found, to be read or stored.
pub fn found(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

/// This build's, unless `IOQUERY` names a released one.
pub fn program() -> PathBuf {
    std::env::var_os("IOQUERY").unwrap_or(env!("CARGO_BIN_EXE_ioquery").into()).into()
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

pub fn try_run(arguments: &[&str], input: &str) -> Output {
    let mut child = Command::new(program())
        .args(arguments)
        .envs([("TZ", "UTC"), ("COLUMNS", "100")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

/// It must succeed, and must not have passed over any file.
pub fn run_with_input(arguments: &[&str], input: &str) -> Output {
    let output = try_run(arguments, input);
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !messages.contains("skipping"), "{arguments:?}: {messages}");
    output
}

pub fn run(arguments: &[&str]) -> Vec<u8> {
    run_with_input(arguments, "").stdout
}

pub fn json(arguments: &[&str]) -> Value {
    serde_json::from_slice(&run(arguments)).unwrap()
}

/// The rows of each query, from one run of the program.
pub fn answers(recording: &Path, queries: &[String]) -> Vec<Vec<Value>> {
    let script = queries.join(";\n") + ";\n";
    let output = run_with_input(&["shell", text(recording), "--format", "json"], &script);
    let answers = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let answers: Vec<_> = answers.map(Result::unwrap).collect();
    assert_eq!(answers.len(), queries.len());
    answers
}

/// The names of the columns, by table.
pub type Columns = BTreeMap<String, Vec<String>>;

pub fn all_columns() -> Columns {
    columns(&["--thinned"])
}

pub fn columns(flags: &[&str]) -> Columns {
    let mut tables = Columns::new();
    for row in json(&[&["tables", "--format", "json"], flags].concat()).as_array().unwrap() {
        let [table, column] = ["table", "column"].map(|key| row[key].as_str().unwrap().to_owned());
        tables.entry(table).or_default().push(column);
    }
    tables
}

/// Each table's rows as JSON arrays of the given columns, sorted.
pub fn rows(recording: &Path, tables: &Columns) -> BTreeMap<String, Vec<String>> {
    let query = |(table, columns): (&String, &Vec<String>)| {
        format!("SELECT \"{}\" FROM {table}", columns.join("\", \""))
    };
    let answers = answers(recording, &Vec::from_iter(tables.iter().map(query)));
    let sorted = |((table, columns), rows): ((&String, &Vec<String>), Vec<Value>)| {
        let cells = |row: &Value| Value::from_iter(columns.iter().map(|name| row[name].clone()));
        let mut rows: Vec<_> = rows.iter().map(|row| cells(row).to_string()).collect();
        rows.sort();
        (table.clone(), rows)
    };
    tables.iter().zip(answers).map(sorted).collect()
}

/// Spreads runs of the program over the cores, and keeps the order.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(cores));
        let workers: Vec<_> =
            shares.map(|share| scope.spawn(|| Vec::from_iter(share.iter().map(&work)))).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    })
}
