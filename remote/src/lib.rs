//! Reaches the S3 buckets that iorec writes and ioquery reads. Its interface is internal to iorec.

#![doc(hidden)]

mod answers;
mod config_file;
mod environment;
mod profile;
mod settings;
mod store;

use std::error::Error;
use std::time::Duration;

use object_store::aws::AmazonS3ConfigKey as Key;
use object_store::path::Path;
use object_store::{ClientConfigKey, RetryConfig};

pub use crate::environment::AwsEnvironment;
pub use crate::store::Store;

pub const SCHEME: &str = "s3://";

pub struct Bucket {
    pub store: Store,
    pub name: String,
    pub prefix: Path,
}

impl Bucket {
    /// `url` is `s3://BUCKET/PREFIX`. The settings are the environment's, and then the profile's.
    pub fn new(
        url: &str,
        environment: &AwsEnvironment,
        retries: usize,
        timeout: Duration,
    ) -> Result<Self, String> {
        use_ring_for_tls();
        let place = url.strip_prefix(SCHEME).ok_or("it does not begin with s3://")?;
        let (name, prefix) = place.split_once('/').unwrap_or((place, ""));
        if name.is_empty()
            || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
        {
            return Err("expected s3://BUCKET or s3://BUCKET/PREFIX".into());
        }
        let prefix = Path::parse(prefix).map_err(|error| error.to_string())?;
        let retry =
            RetryConfig { max_retries: retries, retry_timeout: timeout, ..RetryConfig::default() };
        let settings = settings::settings(environment)?
            .with_bucket_name(name)
            .with_retry(retry)
            .with_config(Key::Client(ClientConfigKey::Timeout), format!("{}s", timeout.as_secs()));
        let store = Store::new(settings).map_err(|error| error.to_string())?;
        Ok(Self { store, name: name.to_owned(), prefix })
    }
}

/// rustls must be told which cryptography to use before its first connection.
pub fn use_ring_for_tls() {
    // It fails only if that has been done.
    let _ = cryptography().install_default();
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, which docs/limits.md states")]
pub fn cryptography() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// An error with its innermost cause, which for a network is the one that helps.
pub fn explain(error: &(dyn Error + 'static)) -> String {
    let text = error.to_string();
    let root = std::iter::successors(Some(error), |&error| error.source())
        .last()
        .unwrap_or(error)
        .to_string();
    if text.contains(&root) { text } else { format!("{text}: {root}") }
}
