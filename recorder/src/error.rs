//! The two failures that every layer can meet. Each layer's own errors are in its `error.rs`.

use std::error::Error;
use std::io;
use std::path::{Path, PathBuf};

type Cause = Box<dyn Error + Send + Sync>;

/// Something is wrong with a file or a folder.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FileError {
    pub path: PathBuf,
    pub cause: Cause,
}

impl FileError {
    pub fn at<E: Into<Cause>>(path: &Path) -> impl FnOnce(E) -> Self {
        |cause| Self { path: path.to_owned(), cause: cause.into() }
    }
}

/// A system call failed.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action}: {cause}")]
pub struct SystemError {
    pub action: String,
    pub cause: io::Error,
}

impl SystemError {
    pub fn trying_to<E: Into<io::Error>>(action: impl Into<String>) -> impl FnOnce(E) -> Self {
        |cause| Self { action: action.into(), cause: cause.into() }
    }
}

/// What went wrong, without the advice on the lines that follow.
pub fn first_line(error: &dyn Error) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}
