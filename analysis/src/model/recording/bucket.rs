//! Reads a recording from S3. Its paths are `s3://` URLs.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

use futures::TryStreamExt;
use iorec_remote::{Bucket, SCHEME, Store};
use iorec_schema::layout::{LISTED, SegmentName};
use iorec_segment::Source;
use object_store::path::Path as Key;
use object_store::{ObjectStore, ObjectStoreExt};
use tokio::runtime::Runtime;

use crate::environment::Environment;
use crate::error::Error;
use crate::warning::{Warning, Warnings};

const RETRIES: usize = 3;
const TIMEOUT: Duration = Duration::from_secs(60);
/// An analysis reads a file more than once. Past this, the cache starts afresh.
const CACHE_BYTES: usize = 256 << 20;

pub struct BucketSource {
    store: Store,
    prefix: Key,
    root: PathBuf,
    warnings: Warnings,
    /// Its own, as reads block, and may come from the threads of another. `None` only while dropped.
    runtime: Option<Runtime>,
    cache: Mutex<(HashMap<Key, Vec<u8>>, usize)>,
}

impl BucketSource {
    pub fn open(url: &str, environment: &Environment) -> Result<Self, Error> {
        let failed = |problem| Error::Bucket { url: url.to_owned(), problem };
        let Bucket { store, name, prefix } =
            Bucket::new(url, &environment.aws, RETRIES, TIMEOUT).map_err(failed)?;
        let runtime = Some(Runtime::new().map_err(|error| failed(error.to_string()))?);
        Ok(Self {
            store,
            prefix,
            root: format!("{SCHEME}{name}").into(),
            warnings: environment.warnings.clone(),
            runtime,
            cache: Mutex::default(),
        })
    }

    fn wait<T: Send + 'static>(
        &self,
        request: impl Future<Output = object_store::Result<T>> + Send + 'static,
    ) -> io::Result<T> {
        let (sender, receiver) = mpsc::channel();
        self.runtime
            .as_ref()
            .map(|runtime| runtime.spawn(async move { sender.send(request.await).is_ok() }));
        receiver.recv().map_err(io::Error::other)?.map_err(|error| match error {
            object_store::Error::NotFound { .. } => io::ErrorKind::NotFound.into(),
            error => io::Error::other(iorec_remote::explain(&error)),
        })
    }

    /// Passes on each Parquet file, with its folder.
    pub fn list(&self, mut found: impl FnMut(&Path, &str)) -> io::Result<()> {
        let keys = self
            .store
            .list(Some(&self.prefix))
            .map_ok(|object| object.location)
            .try_collect::<Vec<_>>();
        for key in self.wait(keys)? {
            let (folder, file) = key.as_ref().rsplit_once('/').unwrap_or(("", key.as_ref()));
            if file.ends_with(".parquet") {
                found(&self.root.join(folder), file);
            }
        }
        self.warn_of_unusable_keys();
        Ok(())
    }

    /// Only of those that are a recording's own, whose absence could change an answer.
    fn warn_of_unusable_keys(&self) {
        let mut own = self.store.take_unusable_keys().into_iter().filter(|key| {
            let name = key.rsplit('/').next().and_then(SegmentName::parse);
            name.is_some_and(|(_, table)| LISTED.contains(&table))
        });
        let Some(first) = own.next() else { return };
        let cause = format!(
            "the key {first} has an empty part, a . or .. or a control character; \
             copy it to a key without. Segments, summaries and triggers with such keys: {}",
            1 + own.count()
        );
        self.warnings.add([Warning::DamagedFile { cause }]);
    }
}

impl Source for BucketSource {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let key = path.strip_prefix(&self.root).ok().and_then(|key| Key::parse(key.to_str()?).ok());
        let key = key.ok_or(io::ErrorKind::InvalidFilename)?;
        let cache = || self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(content) = cache().0.get(&key) {
            return Ok(content.clone());
        }
        let (store, wanted) = (self.store.clone(), key.clone());
        let content = Vec::from(self.wait(async move { store.get(&wanted).await?.bytes().await })?);
        let (files, bytes) = &mut *cache();
        if *bytes + content.len() > CACHE_BYTES {
            (*files, *bytes) = Default::default();
        }
        *bytes += content.len();
        files.insert(key, content.clone());
        Ok(content)
    }
}

impl std::fmt::Debug for BucketSource {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}/{}", self.root.display(), self.prefix)
    }
}

impl Drop for BucketSource {
    /// A runtime may not be waited for from within another.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(crate::shutdown::in_background);
    }
}
