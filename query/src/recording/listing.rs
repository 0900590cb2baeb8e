//! What file names alone say about a recording.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use iorec_schema::layout::SegmentName;
use iorec_schema::rows::{Segment, Summary, Trigger};
use iorec_schema::table::Row;
use iorec_segment::{Local, ReadError, SegmentFiles, Source, list_files};

use super::bucket::BucketSource;
use crate::error::Error;
use crate::export::manifest::{MANIFEST, Manifest};
use crate::share::archive::Archive;
use crate::time::Period;

/// Where a recording is.
#[derive(Clone, Debug)]
pub struct Location {
    path: PathBuf,
    bucket: Option<Arc<BucketSource>>,
}

impl Location {
    pub fn new(path: &Path) -> Result<Self, Error> {
        let url = path.to_str().filter(|text| text.starts_with(iorec_remote::SCHEME));
        let archive = Archive::named(path).filter(|_| path.is_file());
        Ok(Self {
            path: archive.map_or(Ok(path.to_owned()), |(archive, _)| archive.unpack(path))?,
            bucket: url.map(BucketSource::open).transpose()?.map(Arc::new),
        })
    }

    /// The period that an export or a bundle was cut to.
    pub fn exported_period(&self) -> Result<Period, Error> {
        let path = self.path.join(MANIFEST);
        let json = match self.source().read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Period::ALWAYS),
            json => json.map_err(|cause| ReadError::Io { path: path.clone(), cause })?,
        };
        let manifest = serde_json::from_slice::<Manifest>(&json);
        Ok(manifest
            .map_err(|error| ReadError::Damaged { path, reason: error.to_string() })?
            .period())
    }

    pub fn is_remote(&self) -> bool {
        self.bucket.is_some()
    }

    /// `None` for a bucket.
    pub fn folder(&self) -> Option<&Path> {
        self.bucket.is_none().then_some(&self.path)
    }

    pub fn source(&self) -> Arc<dyn Source> {
        match &self.bucket {
            Some(bucket) => Arc::clone(bucket) as _,
            None => Arc::new(Local),
        }
    }

    /// Does the work for several files at once: on each core, or while the network is waited for.
    pub fn in_parallel<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> R + Sync,
    ) -> Vec<R> {
        const REQUESTS_AT_ONCE: usize = 16;
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let threads = if self.is_remote() { REQUESTS_AT_ONCE } else { cores() };
        std::thread::scope(|scope| {
            let shares = items.chunks(items.len().div_ceil(threads).max(1));
            let workers: Vec<_> = shares
                .map(|share| scope.spawn(|| share.iter().map(&work).collect::<Vec<_>>()))
                .collect();
            workers
                .into_iter()
                .flat_map(|worker| {
                    worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
                .collect()
        })
    }

    fn list(&self, found: impl FnMut(&Path, &str)) -> Result<(), Error> {
        let path = &self.path;
        if let Some(bucket) = &self.bucket {
            return Ok(bucket
                .list(found)
                .map_err(|cause| ReadError::Io { path: path.clone(), cause })?);
        }
        match path.metadata() {
            Ok(metadata) if metadata.is_dir() => Ok(list_files(path, found)?),
            Ok(metadata) if metadata.is_file() => Err(refuse_file(path)),
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                Err(ReadError::Io { path: path.clone(), cause }.into())
            }
            _ => Err(Error::Missing(path.clone())),
        }
    }
}

/// A segment, summary or trigger, and every folder that has a copy of it.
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
}

impl Listing {
    /// It has a segment or a summary.
    pub fn read(location: &Location) -> Result<Self, Error> {
        let (mut stray, mut tables) = (None, [const { BTreeMap::<_, Listed>::new() }; 3]);
        location.list(|folder, file| match SegmentName::parse(file) {
            Some((name, table)) => {
                if let Some(index) = [Segment::TABLE, Summary::TABLE, Trigger::TABLE]
                    .iter()
                    .position(|&known| known == table)
                {
                    let listed = tables[index].entry((name.run.clone(), name.sequence));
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
        let [segments, summaries, triggers] =
            tables.map(|table| Vec::from_iter(table.into_values()));
        if segments.is_empty() && summaries.is_empty() {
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
        Ok(Self { runs, summaries, triggers })
    }

    /// From the first segment's start to the last one's end, to the millisecond.
    pub fn span(&self, with_summaries: bool) -> Period {
        let summaries = || self.summaries.iter().filter(|_| with_summaries || self.runs.is_empty());
        let names = || self.runs.iter().flatten().chain(summaries()).map(|listed| &listed.name);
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
            why: "it is a file, but no bundle or blktrace capture".into(),
        };
    }
    SegmentFiles::check_stray(&Local, path)
        .map_or_else(Error::Read, |()| Error::SingleFile(path.to_owned()))
}
