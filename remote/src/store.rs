//! A client that follows a bucket to its region. object_store stays in the one that it is given.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

use crate::answers::Listener;

const FIRST_REGION: &str = "us-east-1";

#[derive(Clone)]
pub struct Store {
    settings: Arc<AmazonS3Builder>,
    listener: Listener,
    /// A region, and the client for it.
    current: Arc<Mutex<(String, AmazonS3)>>,
}

impl Store {
    pub(crate) fn new(settings: AmazonS3Builder) -> Result<Self> {
        let listener = Listener::default();
        let region = settings.get_config_value(&Key::Region).unwrap_or(FIRST_REGION.into());
        let settings = settings.with_http_connector(listener.clone());
        let client = settings.clone().with_region(&region).build()?;
        let settings = Arc::new(settings.with_credentials(Arc::clone(client.credentials())));
        Ok(Self { settings, listener, current: Arc::new(Mutex::new((region, client))) })
    }

    /// The Parquet files that listings have left out since the last call, as their keys cannot be
    /// asked for.
    pub fn take_unusable_keys(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.listener.heard().unusable_keys)
    }

    fn current(&self) -> MutexGuard<'_, (String, AmazonS3)> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes a request, and makes it again if its refusal names another region.
    async fn in_region<T, F>(&self, request: impl Fn(AmazonS3) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (tried, client) = self.current().clone();
        let error = match request(client.clone()).await {
            Err(error) => error,
            done => return done,
        };
        if std::mem::take(&mut self.listener.heard().lacks_region) {
            // The answer to a request for the bucket itself names it, even where that is forbidden.
            let one = PaginatedListOptions { max_keys: Some(1), ..Default::default() };
            drop(client.list_paginated(None, one).await);
        }
        let named = self.listener.heard().region.clone();
        let Some(region) = named.filter(|region| *region != tried) else { return Err(error) };
        request(self.move_to(region)?).await
    }

    fn move_to(&self, region: String) -> Result<AmazonS3> {
        let mut current = self.current();
        if current.0 != region {
            let client = AmazonS3Builder::clone(&self.settings).with_region(&region).build()?;
            *current = (region, client);
        }
        Ok(current.1.clone())
    }
}

#[async_trait]
impl ObjectStore for Store {
    async fn put_opts(&self, key: &Path, body: PutPayload, how: PutOptions) -> Result<PutResult> {
        let (body, how) = (&body, &how);
        self.in_region(|s3| async move { s3.put_opts(key, body.clone(), how.clone()).await }).await
    }

    async fn put_multipart_opts(
        &self,
        key: &Path,
        how: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        let how = &how;
        self.in_region(|s3| async move { s3.put_multipart_opts(key, how.clone()).await }).await
    }

    async fn get_opts(&self, key: &Path, how: GetOptions) -> Result<GetResult> {
        let how = &how;
        self.in_region(|s3| async move { s3.get_opts(key, how.clone()).await }).await
    }

    fn delete_stream(
        &self,
        keys: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        let delete = move |key: Path| {
            let store = store.clone();
            async move {
                let doomed = &key;
                store.in_region(|s3| async move { s3.delete(doomed).await }).await?;
                Ok(key)
            }
        };
        keys.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (store, prefix) = (self.clone(), prefix.cloned());
        let begin = move |s3: AmazonS3| {
            let mut objects = s3.list(prefix.as_ref()).fuse();
            async move { Ok(stream::iter(objects.try_next().await?.map(Ok)).chain(objects)) }
        };
        stream::once(async move { store.in_region(begin).await }).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.in_region(|s3| async move { s3.list_with_delimiter(prefix).await }).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, how: CopyOptions) -> Result<()> {
        let how = &how;
        self.in_region(|s3| async move { s3.copy_opts(from, to, how.clone()).await }).await
    }
}

impl fmt::Display for Store {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.current().1.fmt(formatter)
    }
}

/// Leaves out the settings, as some are secrets.
impl fmt::Debug for Store {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
