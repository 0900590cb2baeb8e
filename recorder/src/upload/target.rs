//! The kinds of place that `--upload` can name. Each holds `HOST/` and then a recording's layout.

use std::path::Path;

use iorec_remote::Bucket;

use super::collector::Collector;
use super::folder::FolderTarget;
use super::s3::S3;
use crate::cli::RecordOptions;
use crate::error::Error;
use crate::host::feedback::Guard;

/// As for a host name.
const MAX_HOST_BYTES: usize = 253;

pub enum Failure {
    /// It may pass.
    Outage(String),
    /// The target will never take this file.
    Refused(String),
}

impl Failure {
    pub fn outage(error: impl std::error::Error + 'static) -> Self {
        Self::Outage(iorec_remote::explain(&error))
    }
}

pub enum Target {
    Folder(FolderTarget),
    S3(S3),
    Collector(Collector),
}

impl Target {
    pub fn new(options: &RecordOptions, guard: &Guard) -> Result<Option<Self>, Error> {
        let Some(url) = options.upload.as_deref().map(str::trim) else { return Ok(None) };
        let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
        if rest.split('/').next().is_some_and(|authority| authority.contains('@')) {
            let problem =
                "it must not hold a password; use --token-file, or the AWS variables".into();
            return Err(Error::Upload { url: format!("that {scheme} URL"), problem });
        }
        let target = match scheme {
            "file" => FolderTarget::new(url, &options.out, guard.clone()).map(Self::Folder),
            "s3" => Bucket::open(url, 0, super::s3::LONGEST_REQUEST)
                .map(|bucket| Self::S3(S3::new(bucket))),
            "http" | "https" => Collector::new(url, options).map(Self::Collector),
            _ => Err("expected file:///DIR, s3://BUCKET/PREFIX or http(s)://HOST:PORT".into()),
        };
        target.map(Some).map_err(|problem| Error::Upload { url: url.to_owned(), problem })
    }

    pub fn folder(&self) -> Option<&Path> {
        if let Self::Folder(target) = self { Some(target.root()) } else { None }
    }

    pub fn prepare(&self) -> Result<(), Error> {
        self.folder().map_or(Ok(()), |folder| {
            crate::store::folder::create(folder).map_err(Error::file(folder))
        })
    }

    pub async fn has(&self, host: &str, file: &Path) -> Result<bool, Failure> {
        match self {
            Self::Folder(target) => target.has(host, file).await,
            Self::S3(target) => target.has(host, file).await,
            Self::Collector(target) => target.has(host, file).await,
        }
    }

    /// Succeeds too if the file is there already.
    pub async fn put(&self, host: &str, file: &Path, content: Vec<u8>) -> Result<(), Failure> {
        match self {
            Self::Folder(target) => target.put(host, file, content).await,
            Self::S3(target) => target.put(host, file, content).await,
            Self::Collector(target) => target.put(host, file, content).await,
        }
    }
}

/// The host's name as one safe part of a path or a URL.
pub fn host_folder(host: &str) -> String {
    let spell = |(index, letter): (usize, char)| match letter {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' => letter,
        '.' | '-' if index > 0 => letter,
        _ => '_',
    };
    let name: String = host.chars().enumerate().map(spell).take(MAX_HOST_BYTES).collect();
    if name.is_empty() { "_".into() } else { name }
}
