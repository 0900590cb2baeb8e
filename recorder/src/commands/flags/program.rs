//! The list of commands.

use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};

use super::choice::choice;
use super::collect::CollectFlags;
use super::record::{DEFAULT_OUT, RecordFlags};
use super::snapshot::SnapshotFlags;

/// A flight recorder for Linux storage. Analyse its recordings with ioquery.
#[derive(Parser)]
#[command(name = "iorec", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Record block I/O, writeback, throttling and file operations until stopped
    #[command(after_help = "Examples:\n  \
        iorec record\n  \
        iorec record --device nvme0n1 --out /dev/shm/rec --duration 30s\n  \
        iorec record --device /dev/mapper/vg0-data --out /dev/shm/rec -- fio job.fio\n  \
        iorec record --snapshot-on latency=200ms --upload s3://bucket/iorec")]
    Record(Box<RecordFlags>),
    /// Say what this host supports, and what to do about what it lacks
    Check,
    /// Show how a running recorder is doing
    Status {
        /// The recorder's folder
        #[arg(short, long, value_name = "DIR", default_value = DEFAULT_OUT)]
        out: PathBuf,
        #[arg(long, default_value = "table", value_parser = choice::<StatusFormat>())]
        format: StatusFormat,
    },
    /// Have a running recorder keep the recent past, and print where
    Snapshot(SnapshotFlags),
    /// Receive the segments of many hosts over HTTP or HTTPS
    Collect(CollectFlags),
    /// Print a script that completes these commands in a shell
    Completions {
        #[arg(value_parser = choice::<clap_complete::Shell>())]
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a folder
    #[command(hide = true)]
    Manual { folder: PathBuf },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum StatusFormat {
    Table,
    Json,
    Prometheus,
}
