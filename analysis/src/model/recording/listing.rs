//! What file names alone say about a recording.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use iorec_schema::layout::{LISTED, SegmentName};
use iorec_schema::thinned::PIECE;
use iorec_segment::{ReadError, SegmentFiles};
use rustc_hash::FxBuildHasher;

use super::location::Location;
use crate::error::Error;
use crate::time::Period;

/// A segment, summary, trigger or piece, and every folder that has a copy of it.
#[derive(Clone, Debug)]
pub struct Listed {
    pub name: SegmentName,
    pub folders: Vec<PathBuf>,
}

impl Listed {
    /// Takes the first copy that can be read.
    pub fn read<T>(&self, read: impl Fn(&Path) -> Result<T, ReadError>) -> Result<T, ReadError> {
        read(&self.folders[0]).or_else(|error| {
            self.folders[1..].iter().find_map(|folder| read(folder).ok()).ok_or(error)
        })
    }
}

pub struct Listing {
    /// Oldest first, each in sequence. None is empty.
    pub runs: Vec<Vec<Listed>>,
    pub summaries: Vec<Listed>,
    pub triggers: Vec<Listed>,
    /// Of the thinned past. A target may have several for one time.
    pub pieces: Vec<Listed>,
}

impl Listing {
    /// It has a segment, a summary or a piece.
    pub fn read(location: &Location) -> Result<Self, Error> {
        let (mut stray, mut tables) = (None, [const { BTreeMap::<_, Listed>::new() }; 4]);
        location.list(|folder, file| match SegmentName::parse(file) {
            Some((name, table)) => {
                if let Some(index) = LISTED.iter().position(|&known| known == table) {
                    // A piece has its grade in place of a sequence.
                    let times = (table == PIECE).then_some((name.start_ns, name.end_ns));
                    let listed = tables[index].entry((name.run.clone(), times, name.sequence));
                    let folders =
                        &mut listed.or_insert(Listed { name, folders: Vec::new() }).folders;
                    folders.push(folder.to_owned());
                    // A snapshot's copy, whose path is the longer, outlasts the ring's.
                    folders.sort_by_key(|folder| {
                        (std::cmp::Reverse(folder.components().count()), folder.clone())
                    });
                }
            }
            None => stray = Some(folder.join(file)),
        })?;
        let [segments, summaries, triggers, pieces] =
            tables.map(|table| Vec::from_iter(table.into_values()));
        if segments.is_empty() && summaries.is_empty() && pieces.is_empty() {
            let why = match stray
                .map(|file| (SegmentFiles::check_stray(&*location.source(), &file), file))
            {
                Some((Err(error), _)) => error.to_string(),
                Some((Ok(()), file)) => format!(
                    "{} has been renamed, and iorec's files need their names",
                    file.display()
                ),
                None => {
                    "it has no sealed segment (a running iorec seals one every 10 s)".to_owned()
                }
            };
            return Err(Error::Empty { path: location.path.clone(), why });
        }
        let mut runs: Vec<_> =
            segments.chunk_by(|a, b| a.name.run == b.name.run).map(<[_]>::to_vec).collect();
        runs.sort_by_key(|run| run[0].name.start_ns);
        Ok(Self { runs, summaries, triggers, pieces })
    }

    /// Tells it from another listing of the same place. Summaries count for nothing.
    pub fn fingerprint(&self) -> u64 {
        let all = self.runs.iter().flatten().chain(&self.triggers).chain(&self.pieces);
        let all = Vec::from_iter(all.map(|listed| (&listed.name, &listed.folders)));
        FxBuildHasher.hash_one(all)
    }

    /// From the first segment's start to the last one's end, to the millisecond.
    pub fn span(&self, with_past: bool) -> Period {
        let past = self.summaries.iter().chain(&self.pieces);
        let past = past.filter(|_| with_past || self.runs.is_empty());
        let names = || self.runs.iter().flatten().chain(past.clone()).map(|listed| &listed.name);
        Period {
            start_ns: names().map(|name| name.start_ns).min().unwrap_or(0),
            end_ns: names().map(|name| name.end_ns).max().unwrap_or(0),
        }
    }
}
