//! The unit in which files are kept, linked, sent and deleted: a segment, a summary, a trigger or a
//! piece of the thinned past.
//!
//! Which files belong to one is told from their names alone, so a segment from another release is
//! handled whole, whatever tables it has.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use iorec_schema::layout::SegmentName;
use iorec_schema::rows::{Segment, Summary, Trigger};
use iorec_schema::table::Row;
use iorec_schema::thinned::PIECE;

#[derive(Clone, Debug)]
pub struct FileSet {
    pub name: SegmentName,
    /// Separated by spaces, with a marker last.
    tables: Box<str>,
    /// Allocated.
    pub bytes: u64,
}

pub fn allocated_bytes(file: &fs::Metadata) -> u64 {
    (file.blocks() * 512).max(file.len())
}

/// Recorders and collectors that are already running know a table by this rule, so the name of
/// every future table must keep to it.
pub fn is_table_name(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
}

impl FileSet {
    pub fn new(root: &Path, name: SegmentName, tables: &[&str]) -> Self {
        let set = Self { name, tables: tables.join(" ").into(), bytes: 0 };
        let files = set.files().filter_map(|file| fs::metadata(root.join(file)).ok());
        Self { bytes: files.map(|file| allocated_bytes(&file)).sum(), ..set }
    }

    /// All that iorec has named in the folders directly under `root`, oldest first.
    pub fn all_in(root: &Path) -> Vec<Self> {
        let folders = fs::read_dir(root).into_iter().flatten().flatten();
        let mut all: Vec<_> = folders
            .flat_map(|folder| Self::all_in_folder(root, folder.file_name().as_ref()))
            .collect();
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }

    pub fn all_in_folder(root: &Path, folder: &Path) -> Vec<Self> {
        let mut tables = BTreeMap::<SegmentName, Vec<String>>::new();
        for file in fs::read_dir(root.join(folder)).into_iter().flatten().flatten() {
            if let Some((name, table)) = SegmentName::parse(&file.file_name().to_string_lossy())
                && is_table_name(table)
                && name.path(table).parent() == Some(folder)
            {
                tables.entry(name).or_default().push(table.to_owned());
            }
        }
        let set = |(name, mut tables): (SegmentName, Vec<String>)| {
            tables.sort_by_key(|table| table == Segment::TABLE);
            Self::new(root, name, &tables.iter().map(String::as_str).collect::<Vec<_>>())
        };
        tables.into_iter().map(set).collect()
    }

    /// Relative to a recording. The last is the one whose presence says that all are there.
    pub fn files(&self) -> impl DoubleEndedIterator<Item = PathBuf> {
        self.tables.split(' ').map(|table| self.name.path(table))
    }

    pub fn last_file(&self) -> PathBuf {
        self.files().next_back().unwrap_or_default()
    }

    pub fn is_segment(&self) -> bool {
        self.tables.rsplit(' ').next() == Some(Segment::TABLE)
    }

    pub fn is_summary(&self) -> bool {
        *self.tables == *Summary::TABLE
    }

    pub fn is_piece(&self) -> bool {
        *self.tables == *PIECE
    }

    pub fn is_trigger(&self) -> bool {
        *self.tables == *Trigger::TABLE
    }

    pub fn remove(&self, root: &Path) -> io::Result<()> {
        for file in self.files().rev() {
            match fs::remove_file(root.join(file)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        // This fails, as it should, while the folder holds anything else.
        let _ = root.join(self.last_file()).parent().map(fs::remove_dir);
        Ok(())
    }
}
