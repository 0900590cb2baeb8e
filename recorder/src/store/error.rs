//! Why the store cannot be opened, and why a snapshot cannot be taken.

use std::path::PathBuf;

use iorec_segment::WriteError;

use crate::error::FileError;
use crate::{folder, host, upload};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Folder(#[from] folder::Error),
    #[error(transparent)]
    Host(#[from] host::Error),
    #[error(transparent)]
    Upload(#[from] upload::Error),
}

#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    #[error("{} is gone", .0.display())]
    FolderGone(PathBuf),
    #[error("no segment of that time has been written, or none fits --keep-snapshots")]
    NoSegments,
    #[error("snapshots of worse or rarer incidents fill --keep-snapshots")]
    WorseAreKept,
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Write(#[from] WriteError),
}
