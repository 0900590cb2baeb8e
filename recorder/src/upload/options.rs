//! Where to upload to.

use std::path::PathBuf;

use iorec_remote::AwsEnvironment;

use crate::token::TokenSource;

pub struct Options {
    /// `file:///DIR`, `s3://BUCKET/PREFIX` or `http(s)://HOST:PORT`.
    pub url: String,
    /// For a collector.
    pub token: Option<TokenSource>,
    /// The only certificates that are trusted for a collector, in place of the system's.
    pub tls_ca: Option<PathBuf>,
    /// For S3.
    pub aws: AwsEnvironment,
}
