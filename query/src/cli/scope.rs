//! The flags that commands share.

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;
use iorec_analysis::model::{recording, selection};

use super::choices::Format;

#[derive(Args)]
pub struct Source {
    #[command(flatten)]
    pub recorded: Recorded,
    #[arg(long, default_value = "table")]
    pub format: Format,
}

/// A period of a recording.
#[derive(Args, Clone)]
pub struct Recorded {
    /// A recording's folder, a folder of several, an export, a bundle, a blktrace capture, or
    /// s3://BUCKET/PREFIX
    #[arg(value_name = "REC")]
    pub recording: PathBuf,
    /// Only what began from this time on: 10m (before the recording's end), 14:05,
    /// "2026-12-25 14:05" or RFC 3339
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub since: Option<String>,
    /// Only what began before this time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub until: Option<String>,
    /// Memory that a query may use before it spills to disk or fails
    #[arg(long, value_name = "SIZE", default_value = "2GiB")]
    pub memory: ByteSize,
}

/// What an analysis looks at.
#[derive(Args)]
pub struct Scope {
    #[command(flatten)]
    pub source: Source,
    #[command(flatten)]
    pub selection: Selection,
    /// Print the SQL instead of running it
    #[arg(long)]
    pub show_sql: bool,
}

/// Each filter may be repeated.
#[derive(Args, Clone)]
pub struct Selection {
    /// Only this host
    #[arg(long = "host", value_name = "HOST")]
    pub hosts: Vec<String>,
    /// Only this disk or partition: sda, /dev/sda, 8:0, 8,0, or a mapper or by-id link
    #[arg(short, long = "device", value_name = "DEV")]
    pub devices: Vec<String>,
    /// Only this cgroup and those below it
    #[arg(long = "cgroup", value_name = "PATH")]
    pub cgroups: Vec<String>,
    /// Only what this process submitted or did
    #[arg(long = "pid", value_name = "PID")]
    pub pids: Vec<u32>,
    /// Only what threads of this name submitted or did
    #[arg(long = "comm", value_name = "NAME")]
    pub comms: Vec<String>,
}

/// Each filter may be repeated.
#[derive(Args)]
pub struct Places {
    /// Only this host
    #[arg(long = "host", value_name = "HOST")]
    pub hosts: Vec<String>,
    /// Only this disk, the volumes on it, and the disks beneath those
    #[arg(short, long = "device", value_name = "DEV")]
    pub devices: Vec<String>,
}

impl Recorded {
    pub fn source(&self) -> recording::Source {
        let Self { recording: path, since, until, .. } = self.clone();
        recording::Source { path, since, until }
    }
}

impl From<&Selection> for selection::Selection {
    fn from(flags: &Selection) -> Self {
        let Selection { hosts, devices, cgroups, pids, comms } = flags.clone();
        Self { hosts, devices, cgroups, pids, comms }
    }
}

impl From<&Places> for selection::Places {
    fn from(flags: &Places) -> Self {
        Self { hosts: flags.hosts.clone(), devices: flags.devices.clone() }
    }
}
