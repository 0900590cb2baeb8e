//! Where a recording's files are: in a folder, a bucket, or scratch space.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use iorec_segment::{Local, ReadError, SegmentFiles, Source, list_files};

use super::archive::Archive;
use super::bucket::BucketSource;
use super::export_layout::{MANIFEST, Manifest};
use crate::environment::Environment;
use crate::error::Error;
use crate::import;
use crate::scratch::ScratchFolder;
use crate::time::Period;

#[derive(Clone, Debug)]
pub struct Location {
    pub(super) path: PathBuf,
    bucket: Option<Arc<BucketSource>>,
    /// Keeps what was unpacked or imported for as long as anything can read it.
    _scratch: Option<Arc<ScratchFolder>>,
}

impl Location {
    pub fn new(path: &Path, environment: &Environment) -> Result<Self, Error> {
        if let Some((archive, _)) = Archive::named(path).filter(|_| path.is_file()) {
            let folder = environment.scratch.folder()?;
            archive.unpack(path, &folder)?;
            return Ok(Self::in_scratch(folder.to_path_buf(), folder));
        }
        let url = path.to_str().filter(|text| text.starts_with(iorec_remote::SCHEME));
        let bucket = url.map(|url| BucketSource::open(url, environment)).transpose()?.map(Arc::new);
        Ok(Self { path: path.to_owned(), bucket, _scratch: None })
    }

    pub(super) fn of_capture(capture: &Path, environment: &Environment) -> Result<Self, Error> {
        let folder = environment.scratch.folder()?;
        let path = folder.join("recording");
        import::import(&[capture.to_owned()], &path, &import::Options::default(), environment)?;
        Ok(Self::in_scratch(path, folder))
    }

    fn in_scratch(path: PathBuf, folder: ScratchFolder) -> Self {
        Self { path, bucket: None, _scratch: Some(Arc::new(folder)) }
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

    pub(super) fn list(&self, found: impl FnMut(&Path, &str)) -> Result<(), Error> {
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

fn refuse_file(path: &Path) -> Error {
    if path.extension().is_none_or(|extension| extension != "parquet") {
        return iorec_blktrace::describe_file(path)
            .map_or_else(Error::Import, |why| Error::Empty { path: path.to_owned(), why });
    }
    SegmentFiles::check_stray(&Local, path)
        .map_or_else(Error::Read, |()| Error::SingleFile(path.to_owned()))
}
