//! `s3://`.

use std::cell::Cell;
use std::path::Path;
use std::time::Duration;

use iorec_remote::Bucket;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode};

use super::error::Failure;

/// The sender sets each request a limit by its size, well within this.
pub const LONGEST_REQUEST: Duration = Duration::from_secs(3600);

pub struct S3 {
    bucket: Bucket,
    may_overwrite: Cell<bool>,
}

impl S3 {
    pub fn new(bucket: Bucket) -> Self {
        Self { bucket, may_overwrite: Cell::new(false) }
    }

    fn key(&self, host: &str, file: &Path) -> object_store::path::Path {
        let own = [host].into_iter().chain(file.iter().filter_map(|part| part.to_str()));
        self.bucket.prefix.parts().chain(own.map(Into::into)).collect()
    }

    pub async fn has(&self, host: &str, file: &Path) -> Result<bool, Failure> {
        match self.bucket.store.head(&self.key(host, file)).await {
            Ok(_) => Ok(true),
            // A recorder may have the right to write and no other.
            Err(Error::NotFound { .. } | Error::PermissionDenied { .. }) => Ok(false),
            Err(error) => Err(Failure::outage(error)),
        }
    }

    pub async fn put(&self, host: &str, file: &Path, content: Vec<u8>) -> Result<(), Failure> {
        let mode = if self.may_overwrite.get() { PutMode::Overwrite } else { PutMode::Create };
        match self.bucket.store.put_opts(&self.key(host, file), content.into(), mode.into()).await {
            Ok(_) => Ok(()),
            // object_store also gives this name to a 409, after which nothing is stored.
            Err(Error::AlreadyExists { source, .. }) => match source.downcast_ref() {
                Some(Error::Precondition { .. } | Error::NotModified { .. }) => Ok(()),
                _ => Err(Failure::Outage(iorec_remote::explain(&*source))),
            },
            Err(error) => {
                // Some servers have no conditional writes. Writing the same bytes again does no harm.
                if matches!(error, Error::NotImplemented { .. })
                    || error.to_string().contains("501 Not Implemented")
                {
                    self.may_overwrite.set(true);
                }
                Err(Failure::outage(error))
            }
        }
    }
}
