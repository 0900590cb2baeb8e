//! Finds segments and reads their files, checked against the marker.

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use iorec_schema::activity::Activity;
use iorec_schema::catalog;
use iorec_schema::event::{BLOCK_TABLE, OPEN_TABLE, OpenEvent};
use iorec_schema::layout::SegmentName;
use iorec_schema::rows::Segment;
use iorec_schema::table::Row;
use iorec_schema::thinned::{PIECE, Sample, samples_of};

use crate::event_reader::{EventReader, read_activity, read_open};
use crate::parquet_file::{Fingerprint, OpenFile};
use crate::piece_reader::PieceFile;
use crate::{ReadError, small_table};

/// Enough for fleet, host, snapshot and hour folders, and a guard against symlink loops.
const MAX_FOLDER_DEPTH: usize = 6;

/// Where files come from.
pub trait Source: Debug + Send + Sync {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;
}

#[derive(Debug)]
pub struct Local;

impl Source for Local {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        fs::read(path)
    }
}

/// Passes on each Parquet file under `root`, with its folder, in no order.
pub fn list_files(root: &Path, mut found: impl FnMut(&Path, &str)) -> Result<(), ReadError> {
    let mut folders = vec![(root.to_owned(), 0)];
    while let Some((folder, depth)) = folders.pop() {
        let unreadable = |cause| ReadError::Io { path: folder.clone(), cause };
        let entries = match fs::read_dir(&folder) {
            Ok(entries) => entries,
            // A running recorder deletes old folders.
            Err(error) if depth > 0 && error.kind() == io::ErrorKind::NotFound => continue,
            Err(error) => return Err(unreadable(error)),
        };
        for entry in entries {
            let entry = entry.map_err(unreadable)?;
            let file_name = entry.file_name();
            let file_name = file_name.to_string_lossy();
            if file_name.ends_with(".parquet") && !entry.file_type().is_ok_and(|kind| kind.is_dir())
            {
                found(&folder, &file_name);
            } else if depth < MAX_FOLDER_DEPTH && file_name != "lost+found" && entry.path().is_dir()
            {
                folders.push((entry.path(), depth + 1));
            }
        }
    }
    Ok(())
}

/// A segment whose marker has been read, or a piece of the thinned past.
#[derive(Debug)]
pub struct SegmentFiles {
    pub name: SegmentName,
    pub marker: Segment,
    source: Arc<dyn Source>,
    folder: PathBuf,
    /// Of all its files, a newer release's among them.
    bytes: u64,
    /// Those that this release knows.
    tables: Vec<(String, Fingerprint)>,
    is_thinned: bool,
    /// A piece's one file, while it is held in memory.
    piece: Option<PieceFile>,
}

impl SegmentFiles {
    pub fn open(
        source: Arc<dyn Source>,
        folder: &Path,
        name: &SegmentName,
    ) -> Result<Self, ReadError> {
        let path = folder.join(name.file_name(Segment::TABLE));
        let content = read_file(&*source, &path)?;
        let marker_bytes = content.len() as u64;
        let file = OpenFile::parse(path, content)?;
        let damaged =
            |reason: &str| ReadError::Damaged { path: file.path.clone(), reason: reason.into() };
        let marker = only_row(small_table::read(&file)?, &file.path)?;
        let (mut bytes, mut tables) = (marker_bytes, Vec::new());
        for (table, file) in marker.files.split_ascii_whitespace().map(parse_file_entry) {
            bytes = bytes.saturating_add(file.map_or(0, |file| file.bytes));
            if catalog::has_table(table) {
                let file = file.ok_or_else(|| damaged("its file list is invalid"))?;
                tables.push((table.to_owned(), file));
            }
        }
        let (name, folder) = (name.clone(), folder.to_owned());
        Ok(Self { name, marker, source, folder, bytes, tables, is_thinned: false, piece: None })
    }

    /// It is held in memory from then on, as a recorder replaces its pieces while they age.
    pub fn open_piece(
        source: Arc<dyn Source>,
        folder: &Path,
        name: &SegmentName,
    ) -> Result<Self, ReadError> {
        let path = folder.join(name.file_name(PIECE));
        let content = read_file(&*source, &path)?;
        let (bytes, piece) = (content.len() as u64, PieceFile::parse(path.clone(), content)?);
        let marker = only_row(piece.rows(Segment::TABLE, |_| true)?, &path)?;
        let (name, folder) = (name.clone(), folder.to_owned());
        let (tables, piece) = (Vec::new(), Some(piece));
        Ok(Self { name, marker, source, folder, bytes, tables, is_thinned: true, piece })
    }

    /// Frees a piece's memory. Each of its tables then costs a read of the file.
    pub fn release(&mut self) {
        self.piece = None;
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn is_thinned(&self) -> bool {
        self.is_thinned
    }

    fn piece_rows<R: Row>(
        &self,
        table: &str,
        is_sound: impl Fn(&R) -> bool,
    ) -> Result<Vec<R>, ReadError> {
        if let Some(piece) = &self.piece {
            return piece.rows(table, is_sound);
        }
        let path = self.folder.join(self.name.file_name(PIECE));
        PieceFile::parse(path.clone(), read_file(&*self.source, &path)?)?.rows(table, is_sound)
    }

    /// One for each of a piece's rows of `R`. A segment has none.
    pub fn samples<R: Activity>(&self) -> Result<Vec<Sample>, ReadError> {
        let is_sound = |row: &Sample| row.count > 0 && row.total_ns >= 0 && row.span_ns >= 0;
        if self.is_thinned { self.piece_rows(&samples_of::<R>(), is_sound) } else { Ok(Vec::new()) }
    }

    /// Says why `path`, which is not part of any segment, cannot be read as a recording.
    pub fn check_stray(source: &dyn Source, path: &Path) -> Result<(), ReadError> {
        OpenFile::parse(path.to_owned(), read_file(source, path)?).map(drop)
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn bytes_of(&self, table: &str) -> u64 {
        self.tables.iter().find(|(name, _)| name == table).map_or(0, |(_, file)| file.bytes)
    }

    /// Checks that the file of every known table is there, unchanged.
    pub fn verify(&self) -> Result<(), ReadError> {
        self.tables.iter().try_for_each(|(table, _)| self.file(table).map(drop))
    }

    pub fn rows<R: Row>(&self) -> Result<Vec<R>, ReadError> {
        if self.is_thinned {
            return self.piece_rows(R::TABLE, |_| true);
        }
        self.file(R::TABLE)?.map_or(Ok(Vec::new()), |file| small_table::read(&file))
    }

    /// `contexts` is the number of rows in that table, here and in the next two.
    pub fn open_events(&self, contexts: usize) -> Result<Vec<OpenEvent>, ReadError> {
        self.file(OPEN_TABLE)?.map_or(Ok(Vec::new()), |file| read_open(&file, contexts))
    }

    pub fn events(&self, contexts: usize) -> Result<Option<EventReader>, ReadError> {
        Ok(self.file(BLOCK_TABLE)?.map(|file| EventReader::new(file, contexts)))
    }

    pub fn activity<R: Activity>(&self, contexts: usize) -> Result<Vec<R>, ReadError> {
        if self.is_thinned {
            return self.piece_rows(R::TABLE, |row: &R| (row.context() as usize) < contexts);
        }
        self.file(R::TABLE)?.map_or(Ok(Vec::new()), |file| read_activity(&file, contexts))
    }

    /// `None` for a table that is empty or that the segment's release lacked. Neither has a file.
    fn file(&self, table: &str) -> Result<Option<OpenFile>, ReadError> {
        let Some((_, expected)) = self.tables.iter().find(|(name, _)| name == table) else {
            return Ok(None);
        };
        let path = self.folder.join(self.name.file_name(table));
        let content = read_file(&*self.source, &path)?;
        let found = Fingerprint::of(&content);
        if found == *expected {
            return OpenFile::parse(path, content).map(Some);
        }
        let reason = match OpenFile::parse(path.clone(), content) {
            Err(error @ (ReadError::Foreign { .. } | ReadError::Newer { .. })) => {
                return Err(error);
            }
            _ if found.bytes < expected.bytes => {
                format!("it is truncated to {} of its {} bytes", found.bytes, expected.bytes)
            }
            _ => "its content does not match its checksum".to_owned(),
        };
        Err(ReadError::Damaged { path, reason })
    }
}

fn only_row(rows: Vec<Segment>, path: &Path) -> Result<Segment, ReadError> {
    let reason = "a marker must have one row".into();
    let [marker] = rows.try_into().map_err(|_| ReadError::Damaged { path: path.into(), reason })?;
    Ok(marker)
}

pub(crate) fn read_file(source: &dyn Source, path: &Path) -> Result<Vec<u8>, ReadError> {
    source.read(path).map_err(|cause| ReadError::Io { path: path.to_owned(), cause })
}

pub(crate) fn format_file_entry(table: &str, file: Fingerprint) -> String {
    format!("{table}:{}:{:016x}", file.bytes, file.hash)
}

/// Gives the table's name, and its fingerprint if the entry has one. Further fields are passed over.
fn parse_file_entry(entry: &str) -> (&str, Option<Fingerprint>) {
    let mut fields = entry.split(':');
    let table = fields.next().unwrap_or_default();
    let bytes = fields.next().and_then(|bytes| bytes.parse().ok());
    let hash = fields.next().and_then(|hash| u64::from_str_radix(hash, 16).ok());
    (table, bytes.zip(hash).map(|(bytes, hash)| Fingerprint { bytes, hash }))
}
