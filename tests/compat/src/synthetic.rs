//! Turns a copy of a real recording into a synthetic one, as another release might have written it.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::files::{files_under, xxh64};
use crate::table::Table;

/// In the name and the text of everything that the synthetic newer release adds.
pub const NEWER_TEXT: &str = "newer_release";

const MARKER: &str = "segment";
const MARKER_ENDING: &str = ".segment.parquet";

/// Changes a segment's files, and keeps its marker true.
pub struct SegmentEditor {
    /// The path of its files, up to the table's name.
    stem: String,
}

impl SegmentEditor {
    /// In the order of their paths.
    pub fn all_under(root: &Path) -> Vec<Self> {
        let editor = |path: PathBuf| {
            Some(Self { stem: path.to_str()?.strip_suffix(MARKER_ENDING)?.to_owned() })
        };
        files_under(root).into_iter().filter_map(editor).collect()
    }

    pub fn path(&self, table: &str) -> PathBuf {
        format!("{}.{table}.parquet", self.stem).into()
    }

    pub fn has(&self, table: &str) -> bool {
        self.path(table).exists()
    }

    pub fn copy_into(&self, folder: &Path) -> Self {
        let marker = self.path(MARKER);
        for file in files_under(marker.parent().unwrap()) {
            if file.to_str().unwrap().starts_with(&self.stem) {
                fs::write(folder.join(file.file_name().unwrap()), fs::read(&file).unwrap())
                    .unwrap();
            }
        }
        let stem = folder.join(Path::new(&self.stem).file_name().unwrap());
        Self { stem: stem.to_str().unwrap().to_owned() }
    }

    pub fn edit(&self, name: &str, change: impl FnOnce(&mut Table)) {
        let mut table = Table::read(&self.path(name));
        change(&mut table);
        self.put(name, table);
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
        self.unlist(name);
    }

    /// Changes one of the marker's lists of words.
    pub fn edit_words(&self, column: &str, change: impl FnOnce(&mut Vec<String>)) {
        self.edit(MARKER, |marker| {
            let cell = &mut marker.cells_mut(column)[0];
            let mut words = cell.as_str().unwrap().split_whitespace().map(str::to_owned).collect();
            change(&mut words);
            *cell = words.join(" ").into();
        });
    }

    fn put(&self, name: &str, mut table: Table) {
        table.write(&self.path(name));
        if name != MARKER {
            let content = fs::read(self.path(name)).unwrap();
            self.unlist(name);
            let entry = format!("{name}:{}:{}", content.len(), xxh64(&content));
            self.edit_words("files", |entries| entries.push(entry));
        }
    }

    fn unlist(&self, name: &str) {
        let start = format!("{name}:");
        self.edit_words("files", |entries| entries.retain(|entry| !entry.starts_with(&start)));
    }

    /// Adds a table, a subject, and columns to every table. It must be the last change, as
    /// [`Table`] does not keep the cells of types that the format lacks.
    pub fn make_newer(&self) {
        let marker = Table::read(&self.path(MARKER));
        for entry in marker.cells("files")[0].as_str().unwrap().split(' ') {
            self.edit(entry.split(':').next().unwrap(), add_newer_columns);
        }
        if marker.names().any(|name| name == "recorded") {
            self.edit_words("recorded", |subjects| subjects.push(NEWER_TEXT.into()));
        }
        self.put(NEWER_TEXT, marker);
        self.edit(MARKER, add_newer_columns);
    }
}

/// Adds columns at the start, in the middle and at the end, and a key to the footer. They have each
/// of the format's types and some others, and every second cell is NULL.
pub fn add_newer_columns(table: &mut Table) {
    let known = table.names().last().unwrap().to_owned();
    let columns = [
        (format!("OPTIONAL INT64 {NEWER_TEXT}_ns;"), json!(1_i64 << 40)),
        (format!("OPTIONAL BYTE_ARRAY {NEWER_TEXT}_name (STRING);"), json!(NEWER_TEXT)),
        (format!("OPTIONAL INT32 {NEWER_TEXT}_count;"), json!(-7)),
        (format!("OPTIONAL BOOLEAN {NEWER_TEXT}_flag;"), json!(true)),
        (format!("OPTIONAL DOUBLE {NEWER_TEXT}_share;"), json!(0.5)),
        (format!("OPTIONAL BYTE_ARRAY {NEWER_TEXT}_blob;"), json!(NEWER_TEXT)),
        // Its field has the name of a known column, and comes before that.
        (format!("OPTIONAL group {NEWER_TEXT}_waker {{ OPTIONAL INT64 {known}; }}"), json!(9)),
        (format!("REPEATED INT64 {NEWER_TEXT}_stack;"), json!(3)),
    ];
    for (index, (declaration, cell)) in columns.into_iter().enumerate() {
        let width = table.names().count();
        let cells = [cell, Value::Null].into_iter().cycle().take(table.rows).collect();
        table.insert([0, width / 2, width][index % 3], &declaration, cells);
    }
    table.footer.insert(format!("iorec.{NEWER_TEXT}"), NEWER_TEXT.into());
}

/// Makes every summary and trigger under `root` a newer release's, and adds a kind of file
/// that stands alone.
pub fn make_standalone_newer(root: &Path) {
    for path in files_under(root) {
        let name = path.file_name().unwrap().to_str().unwrap();
        let stem = name.strip_suffix("summary.parquet").or(name.strip_suffix("trigger.parquet"));
        if let Some(stem) = stem {
            let mut table = Table::read(&path);
            add_newer_columns(&mut table);
            table.write(&path);
            fs::create_dir_all(root.join(NEWER_TEXT)).unwrap();
            table.write(&root.join(NEWER_TEXT).join(format!("{stem}{NEWER_TEXT}.parquet")));
        }
    }
}
