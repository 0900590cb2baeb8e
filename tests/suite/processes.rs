//! The program, title and parent of each process, against what `ps` says.

use std::fs;

use iorec_compat::{Table, files_under};
use iorec_tests::{Check, HOST_AND_GUESTS, Recording, Scenario, assert_recorded, check};

const DESCRIPTION: &str = "program, parent_pid, parent_comm, title";
const TITLE: &str = "server: alice shop 192.0.2.7(5123)";

pub fn checks() -> Vec<Check> {
    vec![check!(processes_are_described_without_their_arguments, "processes").on(HOST_AND_GUESTS)]
}

fn processes_are_described_without_their_arguments(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    assert_eq!(scenario.fact("titled command"), TITLE);
    assert_eq!(scenario.fact("forked command"), "server: checkpointer");
    assert_described(scenario, &recording);
    assert_recorded!(
        recording.rows("SELECT DISTINCT program FROM vfs WHERE comm = 'flush-1'"),
        ["server"]
    );
    assert_recorded!(
        recording.rows("SELECT DISTINCT program FROM waits WHERE comm = 'sync'"),
        ["sync"]
    );
    assert!(recording.count("io WHERE comm LIKE 'kworker%' AND program = 'dd'") > 0);
    assert_eq!(recording.count("io WHERE content = 'journal' AND program IS NOT NULL"), 0);
    assert_eq!(recording.count("waits WHERE is_kernel_thread AND program IS NOT NULL"), 0);

    for role in ["plain", "joined"] {
        assert!(scenario.fact(&format!("{role} command")).contains("hunter2"));
    }
    let recorded = all_cells(&recording);
    assert!(recorded.contains(TITLE) && !recorded.contains("hunter2"));

    let export = scenario.recording("export");
    recording.run("export", &["--out", export.0.to_str().unwrap()]);
    assert_described(scenario, &export);
    assert_shared_under_pseudonyms(scenario, &recording);
}

fn assert_described(scenario: &Scenario, recording: &Recording) {
    for role in ["titled", "forked", "plain", "joined", "threaded", "copy1", "copy2", "copy3"] {
        let has_title = ["titled", "forked"].contains(&role);
        let title = if has_title { scenario.fact(&format!("{role} command")) } else { "".into() };
        for (table, pid) in [("io", "owner_pid"), ("vfs", "pid")] {
            let found = recording.rows(&format!(
                "SELECT {pid}, {DESCRIPTION} FROM {table} WHERE op = 'write' AND file LIKE '%/{role}'
                 GROUP BY ALL"
            ));
            assert_recorded!(
                found,
                [format!("{},{title}", scenario.fact(role))],
                "{role} in {table}"
            );
        }
    }
}

fn assert_shared_under_pseudonyms(scenario: &Scenario, recording: &Recording) {
    let share = |name: &str, options: &[&str]| {
        let bundle = scenario.recording(name);
        recording.run("share", &[&["--out", bundle.0.to_str().unwrap()], options].concat());
        bundle
    };
    let bundle = share("bundle", &[]);
    let shared = all_cells(&bundle) + &fs::read_to_string(bundle.0.join("report.html")).unwrap();
    for name in ["alice", "192.0.2.7", "server: ", "nightly"] {
        assert!(!shared.contains(name), "{name}");
    }
    let shape = "SELECT count(DISTINCT title) AS titles, count(DISTINCT program) AS programs,
                        sum(parent_pid) AS parents, count(*) FILTER (WHERE program = comm) AS first_threads,
                        count(*) FILTER (WHERE parent_comm = program) AS forks
                 FROM vfs";
    assert_eq!(bundle.rows(shape), recording.rows(shape));

    let titled = format!("vfs WHERE title = '{TITLE}'");
    let with_names = share("with-names", &["--keep", "process"]);
    assert!(with_names.count("vfs WHERE parent_comm = 'nightly'") > 0);
    assert_eq!(with_names.count(&titled), 0);
    assert!(share("with-titles", &["--keep", "process,host"]).count(&titled) > 0);
}

/// The text of every Parquet file, which is compressed on disk.
fn all_cells(recording: &Recording) -> String {
    let files = files_under(&recording.0).into_iter();
    let tables = files.filter(|path| path.extension().is_some_and(|ending| ending == "parquet"));
    let mut cells = Vec::new();
    for mut table in tables.map(|path| Table::read(&path)) {
        for name in Vec::from_iter(table.names().map(str::to_owned)) {
            cells.extend(
                table.remove(&name).iter().filter_map(|cell| cell.as_str().map(str::to_owned)),
            );
        }
    }
    cells.join("\n")
}
