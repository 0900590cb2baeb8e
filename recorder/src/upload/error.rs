//! Why uploads cannot start, and why a file did not arrive.

use std::path::PathBuf;

use crate::error::{FileError, SystemError};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot upload to {url}: {problem}")]
    Target { url: String, problem: TargetProblem },
    #[error(
        "cannot upload to that {scheme} URL: it must not hold a password; use --token-file, or the AWS variables"
    )]
    PasswordInUrl { scheme: String },
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    System(#[from] SystemError),
}

#[derive(Debug, thiserror::Error)]
pub enum TargetProblem {
    #[error("expected file:///DIR, s3://BUCKET/PREFIX or http(s)://HOST:PORT")]
    UnknownScheme,
    #[error("expected file:// and an absolute path, such as file:///mnt/evidence")]
    NotAPath,
    #[error("it is inside --out")]
    InsideRecording,
    #[error("it must not have a ? or # part")]
    QueryOrFragment,
    #[error("{} holds no PEM certificate", .0.display())]
    NoCertificate(PathBuf),
    #[error(transparent)]
    File(#[from] FileError),
    /// What the HTTP or S3 client says against the URL or its settings.
    #[error("{0}")]
    Client(String),
}

/// Why one try failed.
pub enum Failure {
    /// It may pass.
    Outage(String),
    Refused(Refusal),
}

impl Failure {
    pub fn outage(error: impl std::error::Error + 'static) -> Self {
        Self::Outage(iorec_remote::explain(&error))
    }
}

/// Why the target will never take a file.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("it is over the collector's --max-file; lower --rotate-size")]
    TooLarge,
    #[error("the target has another file of that name")]
    NameTaken,
    #[error("it is damaged")]
    Damaged,
}
