//! What a release made opens whole in every later one.

use std::fs;
use std::path::Path;

use iorec_compat::{Listing, Table, copy_folder, files_under, folders_in, xxh64};

use crate::program::{
    Columns, answers, columns, found, in_parallel, releases, rows, run, tests, text,
};

/// What each release's folder keeps.
const KEPT: [&str; 4] = ["recording", "import", "export", "bundle.tar.gz"];

/// The tables and columns that the release had.
fn released_columns(release: &Path) -> Columns {
    let mut tables = Columns::new();
    for line in Listing::read(&release.join("ioquery.txt")).lines() {
        if let ["table", table, "column", column, _] = line.split(' ').collect::<Vec<_>>()[..] {
            tables.entry(table.trim_end_matches(':').into()).or_default().push(column.into());
        }
    }
    tables
}

fn contents(recording: &Path, tables: &Columns) -> Listing {
    let name = text(recording.strip_prefix(tests()).unwrap());
    let describe = |(table, rows): (String, Vec<String>)| {
        format!("{name}: {table} has {} rows, {}", rows.len(), xxh64(rows.join("\n").as_bytes()))
    };
    rows(recording, tables).into_iter().map(describe).collect()
}

#[test]
fn every_table_has_the_rows_that_its_release_gave() {
    for release in releases() {
        let mut recordings = folders_in(&tests().join("recordings"));
        recordings.extend(KEPT.map(|name| release.join(name)));
        recordings.extend(folders_in(&release.join("recording/snapshots")));
        let (tables, mut listing) = (released_columns(&release), Listing::default());
        listing.extend(in_parallel(&recordings, |recording| contents(recording, &tables)));
        listing.write(&found(&format!("{}-contents.txt", release.file_name().unwrap().display())));
        listing.assert_keeps(&release.join("contents.txt"));
    }
}

#[test]
fn what_a_release_did_not_record_of_processes_is_null() {
    let query = ["io", "vfs"].map(|table| {
        format!(
            "SELECT count(pid) > 0 AS has_pids,
                    count(program) + count(title) + count(parent_pid) + count(parent_comm) AS described
             FROM {table}"
        )
    });
    for kept in ["recording", "export", "bundle.tar.gz"] {
        for rows in answers(&tests().join("releases/bd00460").join(kept), &query) {
            assert_eq!(rows, [serde_json::json!({"has_pids": true, "described": 0})], "{kept}");
        }
    }
}

/// The `io_id` of each row in an export's own files.
fn exported_ids(export: &Path) -> Vec<i64> {
    let files = files_under(&export.join("io"));
    let mut ids: Vec<_> = (files.iter())
        .flat_map(|file| Table::read(file).remove("io_id"))
        .map(|id| id.as_i64().unwrap())
        .collect();
    ids.sort();
    ids
}

/// The stored export was made when the recording had only its first segments.
#[test]
fn an_incremental_export_completes_a_released_one() {
    for release in releases() {
        let (folder, recording) = (tempfile::tempdir().unwrap(), release.join("recording"));
        let [grown, fresh] = ["grown", "fresh"].map(|name| folder.path().join(name));
        copy_folder(&release.join("export"), &grown);
        let first = files_under(&grown.join("io")).remove(0);
        let (first_content, ids_before) = (fs::read(&first).unwrap(), exported_ids(&grown));

        run(&["export", text(&recording), "--out", text(&grown), "--incremental"]);
        run(&["export", text(&recording), "--out", text(&fresh), "--table", "io"]);
        assert!(fs::read(&first).unwrap() == first_content, "a finished piece was written again");
        assert!(exported_ids(&grown).len() > ids_before.len());
        assert_eq!(exported_ids(&grown), exported_ids(&fresh));

        // Without ids, `io` comes from the files of both releases.
        let mut tables = columns(&[]);
        tables.get_mut("io").unwrap().retain(|column| !column.ends_with("_id"));
        tables.get_mut("segments").unwrap().retain(|column| column != "bytes");
        assert!(rows(&grown, &tables) == rows(&recording, &tables));
    }
}
