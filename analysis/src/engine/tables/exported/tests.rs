use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StructArray};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use iorec_compat::files_under;
use serde_json::{Value, json};

use super::{Group, replace};
use crate::engine::Engine;
use crate::engine::tables::origin::{Note, checksum};
use crate::environment::Environment;
use crate::export::tables::{self, Options};
use crate::model::pair::PAIRING_VERSION;
use crate::model::recording::Source;
use crate::model::recording::export_layout::RECORDING;

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../query/tests").join(name)
}

fn open(folder: &Path, since: Option<&str>) -> Engine {
    let source = Source { since: since.map(str::to_owned), ..Source::whole(folder) };
    Engine::open(&source, &Environment::for_tests()).unwrap()
}

/// The row groups that stand for all of the segments, if any do.
fn groups(engine: &Engine, column: &str) -> Vec<Group> {
    let mut units: Vec<_> = engine.recording.units.iter().collect();
    let wanted = Schema::new(vec![Field::new(column, DataType::Int64, true)]);
    let groups = replace(&mut units, "io", &wanted, &engine.recording);
    assert_eq!(units.len(), if groups.is_empty() { engine.recording.units.len() } else { 0 });
    groups
}

async fn rows(engine: &Engine) -> Vec<String> {
    let sql = "SELECT * EXCEPT (io_id, request_id, parent_io_id, container_id, vfs_id) FROM io";
    let rows = engine.answer(sql).await.unwrap().rows().unwrap();
    let mut rows: Vec<_> = rows.iter().map(ToString::to_string).collect();
    rows.sort();
    rows
}

#[tokio::test(flavor = "multi_thread")]
async fn an_exports_file_is_read_only_while_it_agrees_with_the_segments() {
    let source = stored("recordings/format-2");
    let (original, folder) = (open(&source, None), tempfile::tempdir().unwrap());
    let options = Options::new(tables::chosen(&["io".into()]).unwrap());
    tables::write(&original, &options, folder.path()).await.unwrap();

    let (export, expected) = (open(folder.path(), None), rows(&original).await);
    let Group(file, _) = groups(&export, "q2c_ns").remove(0);
    assert_eq!(rows(&export).await, expected);
    assert!(groups(&export, "io_id").is_empty());
    assert!(groups(&open(folder.path(), Some("5s")), "q2c_ns").is_empty());

    let intact = fs::read(&file.path).unwrap();
    let chunk = file.metadata.metadata().row_group(0).column(file.columns[0]);
    let mut flipped = intact.clone();
    flipped[chunk.data_page_offset() as usize + 50] ^= 1;
    for damaged in [&flipped, &intact[..intact.len() / 2]] {
        fs::write(&file.path, damaged).unwrap();
        assert!(groups(&export, "q2c_ns").is_empty());
        assert_eq!(rows(&export).await, expected);
    }

    fs::write(&file.path, intact).unwrap();
    let middle = &export.recording.units[4].segment.files.name;
    fs::remove_file(folder.path().join(RECORDING).join(middle.path("segment"))).unwrap();
    assert!(groups(&open(folder.path(), None), "q2c_ns").is_empty());
}

type Columns = Vec<(String, ArrayRef)>;

/// A synthetic export of another release: today's, with other columns or another note.
async fn export_of_another_release(
    change_columns: impl Fn(&mut Columns),
    change_note: impl Fn(&mut Value),
) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let options = Options::new(tables::chosen(&["io".into()]).unwrap());
    let original = open(&stored("recordings/format-2"), None);
    tables::write(&original, &options, folder.path()).await.unwrap();
    for path in files_under(&folder.path().join("io")) {
        let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(&path).unwrap()).unwrap();
        let mut note = Note::find(reader.metadata()).unwrap();
        let batch = reader.with_batch_size(1 << 20).build().unwrap().next().unwrap().unwrap();
        let names = batch.schema_ref().fields().iter().map(|field| field.name().clone());
        let mut columns = names.zip(batch.columns().iter().cloned()).collect();
        change_columns(&mut columns);

        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let file = File::create(&path).unwrap();
        let mut writer = ArrowWriter::try_new(file, batch.schema(), None).unwrap();
        writer.write(&batch).and_then(|()| writer.flush()).unwrap();
        writer.sync().unwrap();
        let (written, chunks) =
            (File::open(&path).unwrap(), writer.flushed_row_groups()[0].columns());
        note.checksums =
            vec![chunks.iter().map(|chunk| checksum(&written, chunk).unwrap()).collect()];
        let (mut entry, mut note) = (note.to_footer_entry(), json!(note));
        change_note(&mut note);
        entry.value = Some(note.to_string());
        writer.append_key_value_metadata(entry);
        writer.close().unwrap();
    }
    folder
}

async fn assert_reads_as_the_original(export: &Engine) {
    assert!(rows(export).await == rows(&open(&stored("recordings/format-2"), None)).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_column_that_an_older_export_lacks_comes_from_pairing_again() {
    let older = |columns: &mut Columns| columns.retain(|(name, _)| name != "q2d_ns");
    let folder = export_of_another_release(older, |_| {}).await;
    let export = open(folder.path(), None);
    assert!(groups(&export, "q2d_ns").is_empty());
    assert!(!groups(&export, "q2c_ns").is_empty());
    assert_reads_as_the_original(&export).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_newer_exports_columns_are_passed_over_and_hide_no_damage() {
    let newer = |columns: &mut Columns| {
        let fields = ["q2c_ns", "bytes"].map(|name| (name, Arc::clone(&columns[1].1)));
        let waker = StructArray::try_from(fields.to_vec()).unwrap();
        columns.insert(0, ("waker".into(), Arc::new(waker)));
        columns.push(("site".into(), Arc::clone(&columns[3].1)));
    };
    let folder = export_of_another_release(newer, |note| note["stacks"] = true.into()).await;
    let export = open(folder.path(), None);
    let Group(file, _) = groups(&export, "q2c_ns").remove(0);
    assert_reads_as_the_original(&export).await;

    let chunks = file.metadata.metadata().row_group(0).columns();
    let chunk = chunks.iter().find(|chunk| chunk.column_path().string() == "q2c_ns").unwrap();
    let mut content = fs::read(&file.path).unwrap();
    content[chunk.data_page_offset() as usize + 50] ^= 1;
    fs::write(&file.path, content).unwrap();
    assert!(groups(&export, "q2c_ns").is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn an_export_of_another_pairing_version_is_paired_again() {
    let cut_short = |columns: &mut Columns| {
        columns.iter_mut().for_each(|(_, cells)| *cells = cells.slice(0, 1));
    };
    let other =
        |note: &mut Value| note["origin"]["version"] = (PAIRING_VERSION + 1).to_string().into();
    let folder = export_of_another_release(cut_short, other).await;
    assert_reads_as_the_original(&open(folder.path(), None)).await;
}

#[test]
fn the_first_releases_export_has_the_first_pairing_version() {
    let export = open(&stored("releases/bd00460/export"), None);
    assert_eq!(!groups(&export, "q2c_ns").is_empty(), PAIRING_VERSION == 1);
}
