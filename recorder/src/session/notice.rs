//! What a run reports while it goes on.

use std::path::PathBuf;

use iorec_segment::WriteError;

use crate::alert::Untold;
use crate::kernel::{self, families::Level};
use crate::store::{self, SnapshotError};

#[derive(Debug)]
pub enum Notice {
    /// The folder is on a tmpfs that can swap to a recorded device, by way of `chain`.
    MaySwapToRecorded {
        folder: PathBuf,
        chain: String,
    },
    /// What the run may keep in memory is more than its cgroup may use.
    MayRunOutOfMemory {
        needed: u64,
        limit: u64,
    },
    /// Neither name is safe to show as it is.
    HostRenamed {
        now: String,
        recorded: String,
    },
    /// Segments have begun to be lost.
    WritesFailing(WriteError),
    WritesRecovered,
    /// It comes once in a run.
    LosingEvents,
    /// The budget allows this from now on.
    Stepped(Level),
    CannotStepUp(kernel::Error),
    /// Recording costs more than the budget, and has no step left to take. It comes once in a run.
    OverBudget,
    /// `detail` holds names from the host, which are not safe to show as they are.
    RuleFired {
        rule: String,
        detail: String,
        snapshot: Result<PathBuf, SnapshotError>,
    },
    Untold(Untold),
    Store(store::Notice),
}
