//! The flags that commands share.

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;
use iorec_analysis::model::workload_filter::{By, WorkloadFilter};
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
    /// A recording's folder, a folder of several, an export, a bundle, a trace that `import` takes,
    /// or s3://BUCKET/PREFIX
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
    /// Only this disk or partition: sda, /dev/sda, 8:0, 8,0, a mapper or by-id link, VG/LV, a mount
    /// point or a cloud's volume
    #[arg(short, long = "device", value_name = "DEV")]
    pub devices: Vec<String>,
    /// Only this cgroup and those below it
    #[arg(long = "cgroup", value_name = "PATH")]
    pub cgroups: Vec<String>,
    /// Only the pods of this Kubernetes namespace
    #[arg(long = "namespace", value_name = "NAME")]
    pub namespaces: Vec<String>,
    /// Only this pod: NAME, NAMESPACE/NAME or its UID. A name may end in *
    #[arg(long = "pod", value_name = "POD")]
    pub pods: Vec<String>,
    /// Only this container, by its name or id
    #[arg(long = "container", value_name = "NAME")]
    pub containers: Vec<String>,
    /// Only this systemd unit
    #[arg(long = "unit", value_name = "UNIT")]
    pub units: Vec<String>,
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
        let Selection { hosts, devices, cgroups, namespaces, pods, containers, units, pids, comms } =
            flags.clone();
        let given = [
            (By::Namespace, namespaces),
            (By::Pod, pods),
            (By::Container, containers),
            (By::Unit, units),
        ];
        let given =
            given.into_iter().flat_map(|(by, names)| names.into_iter().map(move |name| (by, name)));
        Self { hosts, devices, cgroups, workloads: WorkloadFilter(given.collect()), pids, comms }
    }
}

impl From<&Places> for selection::Places {
    fn from(flags: &Places) -> Self {
        Self { hosts: flags.hosts.clone(), devices: flags.devices.clone() }
    }
}
