//! The kinds of place that `--upload` can name. Each holds `HOST/` and then a recording's layout.

use std::path::Path;

use iorec_remote::Bucket;

use super::collector::Collector;
use super::error::{Error, Failure, TargetProblem};
use super::folder::FolderTarget;
use super::notice::Notice;
use super::options::Options;
use super::s3::{LONGEST_REQUEST, S3};
use crate::host::feedback::FeedbackGuard;
use crate::notice::Notifier;

pub enum Target {
    Folder(FolderTarget),
    S3(S3),
    Collector(Collector),
}

impl Target {
    /// `recording` is the folder whose files will be sent.
    pub fn new(
        options: &Options,
        recording: &Path,
        guard: &FeedbackGuard,
        notifier: &Notifier<Notice>,
    ) -> Result<Self, Error> {
        let url = options.url.trim();
        let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
        if rest.split('/').next().is_some_and(|authority| authority.contains('@')) {
            return Err(Error::PasswordInUrl { scheme: scheme.to_owned() });
        }
        let target = match scheme {
            "file" => FolderTarget::new(url, recording, guard.clone()).map(Self::Folder),
            "s3" => Bucket::new(url, &options.aws, 0, LONGEST_REQUEST)
                .map(|bucket| Self::S3(S3::new(bucket)))
                .map_err(TargetProblem::Client),
            "http" | "https" => Collector::new(url, options, notifier).map(Self::Collector),
            _ => Err(TargetProblem::UnknownScheme),
        };
        target.map_err(|problem| Error::Target { url: url.to_owned(), problem })
    }

    pub fn folder(&self) -> Option<&Path> {
        if let Self::Folder(target) = self { Some(target.root()) } else { None }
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
