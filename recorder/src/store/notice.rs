//! What the store reports while it runs.

use std::io;
use std::path::PathBuf;

use iorec_segment::WriteError;

use super::error::{Error, SnapshotError};
use crate::upload;

#[derive(Debug)]
pub enum Notice {
    /// The ring's limit is too small to be kept to.
    LimitTooSmall {
        least_bytes: u64,
    },
    /// The ring and the snapshots would not fit in the file system, even if that were empty.
    LimitsTooLarge {
        folder: PathBuf,
        size: u64,
        /// For the ring and for the snapshots, as is the next.
        asked: [u64; 2],
        granted: [u64; 2],
    },
    /// The folder holds what was recorded under other host names, which no limit covers.
    OtherHosts {
        folder: PathBuf,
        bytes: u64,
    },
    /// Segments have begun to go for want of room.
    RingFull {
        folder: PathBuf,
    },
    /// The folder has gone, and cannot be made again.
    Suspended(Error),
    CannotDelete {
        file: PathBuf,
        cause: io::Error,
    },
    SummaryLost(WriteError),
    /// The thinned past has begun to lack some time. With no error, its thread is too far behind.
    PieceLost(Option<WriteError>),
    /// It went to make room for another.
    SnapshotDeleted {
        name: String,
    },
    /// It has had its share of the room for snapshots, and takes no more segments.
    SnapshotFull {
        name: String,
    },
    SnapshotCutShort {
        name: String,
        cause: SnapshotError,
    },
    Upload(upload::Notice),
}
