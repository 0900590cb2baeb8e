//! A collector takes the files of older and newer recorders, and keeps them as they are.

use std::fs;
use std::path::Path;

use iorec_compat::{SegmentEditor, copy_folder, files_under, folders_in};

use crate::collector::Collector;
use crate::program::stored;

/// Sends the recording as released recorders do, with the markers last.
fn assert_collected(recording: &Path) {
    let out = tempfile::tempdir().unwrap();
    let collector = Collector::start(out.path());
    let mut files = files_under(recording);
    files.retain(|file| !file.starts_with(recording.join("snapshots")));
    files.sort_by_key(|file| file.to_str().unwrap().ends_with(".segment.parquet"));
    assert!(!files.is_empty());
    for file in &files {
        let route = format!("/v1/db-1/{}", file.file_name().unwrap().display());
        assert_eq!(collector.request("HEAD", &route, b"").status, 404, "{route}");
        assert_eq!(
            collector.request("PUT", &route, &fs::read(file).unwrap()).status,
            201,
            "{route}"
        );
    }
    for file in &files {
        let copy = out.path().join("db-1").join(file.strip_prefix(recording).unwrap());
        assert!(fs::read(&copy).unwrap() == fs::read(file).unwrap(), "{}", copy.display());
    }
}

#[test]
fn the_files_of_every_release_are_collected() {
    folders_in(&stored().join("recordings")).iter().for_each(|older| assert_collected(older));
    for release in folders_in(&stored().join("releases")) {
        assert_collected(&release.join("recording"));
    }
}

#[test]
fn the_synthetic_files_of_a_newer_release_are_collected() {
    let newer = tempfile::tempdir().unwrap();
    copy_folder(&stored().join("recordings/format-2"), newer.path());
    SegmentEditor::all_under(newer.path()).iter().for_each(SegmentEditor::make_newer);
    assert_collected(newer.path());
}
