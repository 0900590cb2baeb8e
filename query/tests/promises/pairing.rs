//! An export's `io` files stand in for pairing while the pairing version is the same. So what the
//! stored recordings pair to must not change within a version.

use std::path::Path;

use iorec_compat::{Listing, Table, files_under, xxh64};
use serde_json::Value;

use crate::program::{all_columns, answers, found, in_parallel, run, tests, text};

const RECORDINGS: [&str; 4] = [
    "recordings/format-1",
    "recordings/format-2",
    "releases/bd00460/recording",
    "releases/bd00460/import",
];

/// As the program notes it in an export.
fn pairing_version(recording: &Path) -> String {
    let export = tempfile::tempdir().unwrap();
    run(&["export", text(recording), "--out", text(export.path()), "--table", "io"]);
    let file = Table::read(&files_under(&export.path().join("io"))[0]);
    let note: Value = serde_json::from_str(&file.footer["iorec.origin"]).unwrap();
    note["origin"]["version"].as_str().unwrap().to_owned()
}

#[test]
fn the_io_table_changes_only_with_the_pairing_version() {
    let recordings = RECORDINGS.map(|name| tests().join(name));
    let version = pairing_version(&recordings[0]);
    let query = ["SELECT * FROM io ORDER BY io_id".to_owned()];
    let rows = in_parallel(&recordings, |recording| answers(recording, &query).remove(0)).concat();
    let describe = |column: &String| {
        let cells = Value::from_iter(rows.iter().map(|row| row[column].clone()));
        format!("version {version}: io.{column} {}", xxh64(cells.to_string().as_bytes()))
    };
    let listing: Listing = all_columns()["io"].iter().map(describe).collect();
    listing.write(&found("pairing.txt"));

    let stored = Listing::read(&tests().join("releases/pairing.txt"));
    let is_stored = |line: &&str| stored.lines().any(|known| known == *line);
    let changed: Vec<_> = listing.lines().filter(|line| !is_stored(line)).collect();
    assert!(
        changed.is_empty(),
        "releases/pairing.txt lacks these lines. If it has the column under this version, raise \
         PAIRING_VERSION. For a new version or a new column, add them.\n{}",
        changed.join("\n")
    );
}
