//! Why a run cannot start or go on.

use iorec_segment::WriteError;

use crate::error::SystemError;
use crate::{host, kernel, store, upload};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "--detail lite sees only requests, so it can neither go with the writeback and vfs probes nor leave out its own I/O"
    )]
    NeedsMoreThanLite,
    #[error("--snapshot-on {rule} could never fire: it needs {needs}")]
    RuleCannotFire { rule: String, needs: &'static str },
    #[error("{0}\n  The last segment is lost. Those sealed before it are intact.")]
    LastSegmentLost(WriteError),
    #[error(transparent)]
    Host(#[from] host::Error),
    #[error(transparent)]
    Kernel(#[from] kernel::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Snapshot(#[from] store::SnapshotError),
    #[error(transparent)]
    Upload(#[from] upload::Error),
    #[error(transparent)]
    System(#[from] SystemError),
}
