//! The folder or bucket that an export goes to. Each file appears whole.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use iorec_remote::{AwsEnvironment, Bucket, SCHEME};
use object_store::path::Path as Key;
use object_store::{ObjectStore, ObjectStoreExt, WriteMultipart};

use crate::error::Error;
use crate::scratch::{Scratch, ScratchFolder};

const RETRIES: usize = 5;
const TIMEOUT: Duration = Duration::from_secs(300);
const PART_BYTES: u64 = 8 << 20;
/// An export names processes and files, as a recording does.
const FOLDER_MODE: u32 = 0o750;

pub struct Destination {
    root: PathBuf,
    bucket: Option<Bucket>,
}

impl Destination {
    pub fn open(root: &Path, aws: &AwsEnvironment) -> Result<Self, Error> {
        let open = |url: &str| {
            Bucket::new(url, aws, RETRIES, TIMEOUT)
                .map_err(|problem| Error::Bucket { url: url.to_owned(), problem })
        };
        let bucket = root.to_str().filter(|text| text.starts_with(SCHEME)).map(open).transpose()?;
        Ok(Self { root: root.to_owned(), bucket })
    }

    /// Where files are made before they are published.
    pub fn staging(&self, scratch: &Scratch) -> Result<ScratchFolder, Error> {
        if self.bucket.is_some() {
            return Ok(scratch.folder()?);
        }
        let made = DirBuilder::new().recursive(true).mode(FOLDER_MODE).create(&self.root);
        made.map_err(Error::writing(&self.root))?;
        let folder = scratch.folder_in(&self.root)?;
        folder.stand_for(&self.root);
        Ok(folder)
    }

    fn failed(&self, error: object_store::Error) -> Error {
        Error::Bucket {
            url: self.root.display().to_string(),
            problem: iorec_remote::explain(&error),
        }
    }

    fn key(&self, bucket: &Bucket, name: &str) -> Result<Key, Error> {
        Key::parse(format!("{}/{name}", bucket.prefix)).map_err(|error| self.failed(error.into()))
    }

    /// The names directly in a folder, which need not exist. `""` is the root.
    pub async fn list(&self, folder: &str) -> Result<Vec<String>, Error> {
        let Some(bucket) = &self.bucket else {
            let path = self.root.join(folder);
            let names = fs::read_dir(&path).and_then(|entries| {
                entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
            });
            return match names {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
                names => names.map_err(Error::writing(&self.root)),
            };
        };
        let objects = bucket.store.list(Some(&self.key(bucket, folder)?));
        // Of the root, it only matters whether it is empty.
        let objects = objects.take(if folder.is_empty() { 1 } else { usize::MAX });
        let names =
            objects.map_ok(|object| object.location.filename().unwrap_or_default().to_owned());
        names.try_collect().await.map_err(|error| self.failed(error))
    }

    pub async fn read(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        let Some(bucket) = &self.bucket else {
            return match fs::read(self.root.join(name)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                content => content.map(Some).map_err(Error::writing(&self.root)),
            };
        };
        let key = self.key(bucket, name)?;
        match async { bucket.store.get(&key).await?.bytes().await }.await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            content => {
                content.map(|content| Some(content.into())).map_err(|error| self.failed(error))
            }
        }
    }

    pub async fn remove(&self, name: &str) -> Result<(), Error> {
        let Some(bucket) = &self.bucket else {
            return match fs::remove_file(self.root.join(name)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    Err(Error::writing(&self.root.join(name))(error))
                }
                _ => Ok(()),
            };
        };
        match bucket.store.delete(&self.key(bucket, name)?).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(self.failed(error)),
        }
    }

    /// Moves a file of the staging folder into its place.
    pub async fn publish(
        &self,
        staging: &ScratchFolder,
        staged: &Path,
        name: &str,
    ) -> Result<(), Error> {
        let Some(bucket) = &self.bucket else {
            let path = self.root.join(name);
            let folder = path.parent().unwrap_or(&self.root);
            let place = || fs::create_dir_all(folder).and_then(|()| fs::rename(staged, &path));
            return staging.publish(place).map_err(Error::writing(&path));
        };
        let key = self.key(bucket, name)?;
        let file = staging.publish(|| File::open(staged)).map_err(Error::writing(staged))?;
        let next_part = || {
            let mut part = Vec::new();
            (&file)
                .take(PART_BYTES)
                .read_to_end(&mut part)
                .map(|_| part)
                .map_err(Error::writing(staged))
        };
        let mut part = next_part()?;
        if (part.len() as u64) < PART_BYTES {
            bucket.store.put(&key, part.into()).await.map_err(|error| self.failed(error))?;
        } else {
            let upload =
                bucket.store.put_multipart(&key).await.map_err(|error| self.failed(error))?;
            let mut upload = WriteMultipart::new_with_chunk_size(upload, PART_BYTES as usize);
            while !part.is_empty() {
                upload.wait_for_capacity(4).await.map_err(|error| self.failed(error))?;
                upload.write(&part);
                part = next_part()?;
            }
            upload.finish().await.map_err(|error| self.failed(error))?;
        }
        fs::remove_file(staged).map_err(Error::writing(staged))
    }
}
