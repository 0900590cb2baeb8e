//! What file names alone say about a recording.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use iorec_schema::layout::SegmentName;
use iorec_segment::{ReadError, SegmentFiles, list_segments};

use crate::error::Error;
use crate::time::Period;

/// A segment and every folder that has a copy of it.
pub struct Listed {
    pub name: SegmentName,
    pub folders: Vec<PathBuf>,
}

pub struct Listing {
    /// Oldest first, each in sequence. There is at least one, and none is empty.
    pub runs: Vec<Vec<Listed>>,
}

impl Listing {
    pub fn read(path: &Path) -> Result<Self, Error> {
        match path.metadata() {
            Ok(metadata) if metadata.is_dir() => {}
            Ok(metadata) if metadata.is_file() => return Err(refuse_file(path)),
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                return Err(ReadError::Io { path: path.to_owned(), cause }.into());
            }
            _ => return Err(Error::Missing(path.to_owned())),
        }
        let mut stray = None;
        let mut found = list_segments(path, |file| stray = Some(file))?;
        if found.is_empty() {
            let why = match stray.map(|file| (SegmentFiles::check_stray(&file), file)) {
                Some((Err(error), _)) => error.to_string(),
                Some((Ok(()), file)) => format!(
                    "{} has been renamed, and iorec's files need their names",
                    file.display()
                ),
                None => {
                    "it has no sealed segment (a running iorec seals one every 10 s)".to_owned()
                }
            };
            return Err(Error::Empty { path: path.to_owned(), why });
        }
        found.sort();
        let mut runs = BTreeMap::<String, BTreeMap<i64, Listed>>::new();
        for (name, folder) in found {
            let run = runs.entry(name.run.clone()).or_default();
            run.entry(name.sequence)
                .or_insert(Listed { name, folders: Vec::new() })
                .folders
                .push(folder);
        }
        let mut runs: Vec<Vec<_>> =
            runs.into_values().map(|run| run.into_values().collect()).collect();
        runs.sort_by_key(|run| run[0].name.start_ns);
        Ok(Self { runs })
    }

    /// From the first segment's start to the last one's end, to the millisecond.
    pub fn span(&self) -> Period {
        let names = || self.runs.iter().flatten().map(|listed| &listed.name);
        Period {
            start_ns: names().map(|name| name.start_ns).min().unwrap_or(0),
            end_ns: names().map(|name| name.end_ns).max().unwrap_or(0),
        }
    }
}

fn refuse_file(path: &Path) -> Error {
    if path.extension().is_none_or(|extension| extension != "parquet") {
        return Error::Empty {
            path: path.to_owned(),
            why: "it is a file, and a recording is a folder".into(),
        };
    }
    SegmentFiles::check_stray(path)
        .map_or_else(Error::Read, |()| Error::SingleFile(path.to_owned()))
}
