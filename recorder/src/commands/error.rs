//! All that can end a command.

use crate::error::{FileError, SystemError};
use crate::{collect, control, session, upload};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the collector needs --out")]
    NoCollectorFolder,
    #[error("there is no snapshot {0:?}; `iorec snapshot list` shows those that there are")]
    UnknownSnapshot(String),
    #[error(transparent)]
    Session(#[from] session::Error),
    #[error(transparent)]
    Upload(#[from] upload::Error),
    #[error(transparent)]
    Control(#[from] control::Error),
    #[error(transparent)]
    Collect(#[from] collect::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    System(#[from] SystemError),
}
