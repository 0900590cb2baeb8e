//! The flags of `iorec snapshot`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};

use super::record::DEFAULT_OUT;
use super::values::duration;

/// How far back a snapshot that was asked for reaches.
pub const DEFAULT_LAST: Duration = Duration::from_secs(300);

#[derive(Args)]
pub struct SnapshotFlags {
    #[command(subcommand)]
    pub action: Option<SnapshotAction>,
    /// The recorder's folder
    #[arg(short, long, value_name = "DIR", default_value = DEFAULT_OUT, global = true)]
    pub out: PathBuf,
    /// How far back to reach [default: 5m]
    #[arg(long, value_name = "T", value_parser = duration)]
    pub last: Option<Duration>,
    /// Why it was taken
    #[arg(long, value_name = "TEXT")]
    pub note: Option<String>,
}

#[derive(Subcommand)]
pub enum SnapshotAction {
    /// List the snapshots, with what fired
    List,
    /// Delete snapshots
    Delete {
        /// A snapshot's name, number or folder
        #[arg(required = true, value_name = "SNAPSHOT")]
        snapshots: Vec<String>,
    },
}
