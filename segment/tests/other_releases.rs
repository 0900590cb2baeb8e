//! Reads synthetic files of older and newer releases, made from a stored recording.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use iorec_compat::{
    NEWER_TEXT, SegmentEditor, Table, add_newer_columns, copy_folder, files_under,
    make_standalone_newer,
};
use iorec_schema::activity::{CallCount, Commit, FileCall, Pass, Throttle};
use iorec_schema::event::{Event, OpenEvent};
use iorec_schema::layout::SegmentName;
use iorec_schema::rows::{Context, Device, Loss, Segment, Summary, Trigger};
use iorec_schema::table::Row;
use iorec_schema::{FORMAT_VERSION, catalog};
use iorec_segment::{Local, ReadError, SegmentCopy, SegmentFiles, read_standalone};
use serde_json::Value;
use tempfile::TempDir;

/// It has rows in every table.
fn stored() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../query/tests/recordings/format-2")
}

fn copy() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    copy_folder(&stored(), folder.path());
    folder
}

/// A copy of the recording's first segment that has the table.
fn copy_with(table: &str) -> (TempDir, SegmentEditor) {
    let folder = tempfile::tempdir().unwrap();
    let segment = SegmentEditor::all_under(&stored()).into_iter().find(|one| one.has(table));
    let copy = segment.unwrap().copy_into(folder.path());
    (folder, copy)
}

fn open(segment: &SegmentEditor) -> Result<SegmentFiles, ReadError> {
    let path = segment.path(Segment::TABLE);
    let (name, _) = SegmentName::parse(path.file_name().unwrap().to_str().unwrap()).unwrap();
    SegmentFiles::open(Arc::new(Local), path.parent().unwrap(), &name)
}

#[derive(Debug, PartialEq)]
struct Content {
    marker: Segment,
    contexts: Vec<Context>,
    devices: Vec<Device>,
    losses: Vec<Loss>,
    open: Vec<OpenEvent>,
    events: Vec<Event>,
    calls: Vec<FileCall>,
    counts: Vec<CallCount>,
    throttles: Vec<Throttle>,
    passes: Vec<Pass>,
    commits: Vec<Commit>,
}

fn read(segment: &SegmentEditor) -> Result<Content, ReadError> {
    let files = open(segment)?;
    files.verify()?;
    let contexts = files.rows::<Context>()?;
    let (count, mut events) = (contexts.len(), Vec::new());
    if let Some(mut reader) = files.events(count)? {
        while let Some(group) = reader.next_group()? {
            events.extend(group);
        }
    }
    Ok(Content {
        marker: Segment { files: String::new(), ..files.marker.clone() },
        contexts,
        devices: files.rows()?,
        losses: files.rows()?,
        open: files.open_events(count)?,
        events,
        calls: files.activity(count)?,
        counts: files.activity(count)?,
        throttles: files.activity(count)?,
        passes: files.activity(count)?,
        commits: files.activity(count)?,
    })
}

fn files_of(table: &str, root: &Path) -> Vec<PathBuf> {
    let mut files = files_under(root);
    files.retain(|path| path.to_str().unwrap().ends_with(&format!(".{table}.parquet")));
    assert!(!files.is_empty());
    files
}

fn standalone<R: Row>(root: &Path) -> Result<Vec<Vec<R>>, ReadError> {
    files_of(R::TABLE, root).iter().map(|path| read_standalone(&Local, path)).collect()
}

#[track_caller]
fn assert_damaged(segment: &SegmentEditor, expected: &str) {
    match read(segment).map(drop) {
        Err(ReadError::Damaged { reason, .. }) => assert!(reason.contains(expected), "{reason}"),
        other => panic!("expected damage ({expected}), got {other:?}"),
    }
}

/// The columns of the tables of a segment, of those that the stored recording has.
fn stored_columns() -> Vec<(&'static str, &'static str, bool)> {
    let (segments, mut columns) = (SegmentEditor::all_under(&stored()), Vec::new());
    for table in catalog::tables() {
        let Some(segment) = segments.iter().find(|one| one.has(table.name)) else { continue };
        let file = Table::read(&segment.path(table.name));
        let found = table.columns.iter().filter(|one| file.names().any(|name| name == one.name));
        columns.extend(found.map(|column| (table.name, column.name, column.nullable)));
    }
    assert!(columns.len() > 100);
    columns
}

#[test]
fn a_newer_releases_columns_tables_and_footer_keys_are_passed_over() {
    let newer = copy();
    SegmentEditor::all_under(newer.path()).iter().for_each(SegmentEditor::make_newer);
    make_standalone_newer(newer.path());
    let originals = SegmentEditor::all_under(&stored());
    for (original, newer) in originals.iter().zip(&SegmentEditor::all_under(newer.path())) {
        let mut expected = read(original).unwrap();
        expected.marker.recorded.as_mut().unwrap().extend([" ", NEWER_TEXT]);
        assert_eq!(read(newer).unwrap(), expected);
    }
    assert_eq!(standalone::<Summary>(newer.path()).unwrap(), standalone(&stored()).unwrap());
    assert_eq!(standalone::<Trigger>(newer.path()).unwrap(), standalone(&stored()).unwrap());
}

#[test]
fn an_absent_column_is_null_if_it_can_be_and_damage_otherwise() {
    for (table, column, nullable) in stored_columns() {
        let (_folder, lacking) = copy_with(table);
        lacking.edit(table, |file| drop(file.remove(column)));
        let is_of_extent =
            ["block", "open"].contains(&table) && ["context", "sector", "bytes"].contains(&column);
        if nullable && !is_of_extent {
            let (_folder, with_nulls) = copy_with(table);
            with_nulls.edit(table, |file| file.cells_mut(column).fill(Value::Null));
            assert_eq!(read(&lacking).unwrap(), read(&with_nulls).unwrap(), "{table}.{column}");
        } else {
            assert_damaged(&lacking, column);
        }
    }
}

#[test]
fn an_absent_column_of_a_file_that_stands_alone_is_null() {
    let older = copy();
    let path = files_of(Trigger::TABLE, older.path()).remove(0);
    let mut expected = read_standalone::<Trigger>(&Local, &path).unwrap();
    assert!(expected[0].detail.take().is_some());
    let mut table = Table::read(&path);
    table.remove("detail");
    table.write(&path);
    assert_eq!(read_standalone::<Trigger>(&Local, &path).unwrap(), expected);
}

#[test]
fn a_table_is_empty_if_the_marker_lacks_it_and_lost_if_only_its_file_is_gone() {
    let (_folder, segment) = copy_with("vfs");
    let expected = Content { calls: Vec::new(), ..read(&segment).unwrap() };
    segment.remove("vfs");
    assert_eq!(read(&segment).unwrap(), expected);
    fs::remove_file(segment.path("vfs_histogram")).unwrap();
    assert!(read(&segment).unwrap_err().is_not_found());
}

#[test]
fn the_file_list_may_have_entries_of_any_form_for_other_tables() {
    let (_folder, segment) = copy_with("block");
    let expected = read(&segment).unwrap();
    segment.edit_words("files", |entries| {
        entries[0] += ":rows=3";
        // None of these has a file.
        entries.extend(["nfs4:100:0123456789abcdef", "flames:sha256=ab", "sealed"].map(Into::into));
    });
    assert_eq!(read(&segment).unwrap(), expected);
    segment.edit_words("files", |entries| entries.push("loss:many:0".into()));
    assert_damaged(&segment, "its file list is invalid");
}

#[test]
fn damage_is_found_among_unknown_columns() {
    for column in ["cpus".to_owned(), format!("{NEWER_TEXT}_ns")] {
        let (_folder, segment) = copy_with("block");
        segment.edit("segment", add_newer_columns);
        let mut marker = Table::read(&segment.path("segment"));
        marker.write_with_old_checksum(&segment.path("segment"));
        read(&segment).unwrap();
        marker.cells_mut(&column)[0] = 77.into();
        marker.write_with_old_checksum(&segment.path("segment"));
        assert_damaged(&segment, "does not match its checksum");
    }
    let (_folder, segment) = copy_with("block");
    let mut block = Table::read(&segment.path("block"));
    add_newer_columns(&mut block);
    block.write(&segment.path("block"));
    assert_damaged(&segment, "does not match its checksum");
}

#[test]
fn a_known_column_must_keep_its_type_and_its_values() {
    let redeclared = |column: &str, declaration: &str, first: Option<Value>| {
        let (folder, segment) = copy_with("block");
        segment.edit("block", |block| {
            let mut cells = block.remove(column);
            cells.splice(..usize::from(first.is_some()), first);
            block.insert(0, declaration, cells);
        });
        (folder, segment)
    };
    let expected = read(&copy_with("block").1).unwrap();
    assert_eq!(read(&redeclared("cpu", "OPTIONAL INT32 cpu;", None).1).unwrap(), expected);
    assert_damaged(&redeclared("cpu", "OPTIONAL INT32 cpu;", Some(Value::Null)).1, "holds a NULL");
    assert_damaged(&redeclared("cpu", "REQUIRED INT64 cpu;", None).1, "has the wrong type");
    let unknown = Some(Value::from(b'~'));
    assert_damaged(&redeclared("action", "REQUIRED INT32 action;", unknown).1, "invalid action");
}

#[test]
fn a_known_column_of_a_foreign_type_is_damage_and_not_null() {
    let (_folder, segment) = copy_with("devices");
    segment.edit("devices", |devices| {
        devices.remove("nr_requests");
        devices.insert(0, "OPTIONAL DOUBLE nr_requests;", vec![1.5.into(); devices.rows]);
    });
    assert_damaged(&segment, "nr_requests has another type");
}

#[test]
fn a_higher_format_version_is_refused() {
    for table in ["segment", "block"] {
        let (_folder, segment) = copy_with(table);
        segment.edit(table, |file| {
            file.footer.insert("iorec.format_version".into(), (FORMAT_VERSION + 1).to_string());
        });
        assert!(matches!(read(&segment), Err(ReadError::Newer { .. })), "{table}");
    }
}

#[test]
fn a_copy_does_not_claim_a_subject_whose_table_it_dropped() {
    let (_folder, segment) = copy_with("block");
    let known = open(&segment).unwrap().marker.recorded;
    segment.make_newer();
    let (files, out) = (open(&segment).unwrap(), tempfile::tempdir().unwrap());
    SegmentCopy::create(out.path(), &files.name).unwrap().finish(files.marker.clone()).unwrap();
    assert_eq!(open(&SegmentEditor::all_under(out.path())[0]).unwrap().marker.recorded, known);
}
