//! The flags of `iorec record`.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};

use super::choice::choice;
use super::rule::rule;
use super::values::{
    Percent, budget, buffer_size, duration, metrics_address, rotation, size, threshold, url,
    webhook,
};
use crate::kernel::families::{Detail, Family};
use crate::session::rules::Rule;

pub const DEFAULT_OUT: &str = "/run/iorec";

#[derive(Args)]
pub struct RecordFlags {
    /// Record only this device (sda, /dev/sda, 8:0, 8,0, or a link), those beneath it and the file
    /// systems on it. May be repeated, or a list [default: all]
    #[arg(short, long = "device", value_name = "DEV")]
    pub devices: Vec<String>,
    /// Record only what is charged to this cgroup or one below it
    #[arg(long, value_name = "PATH")]
    pub cgroup: Option<String>,
    /// Folder for the recording. It must not be on a recorded disk
    #[arg(short, long, value_name = "DIR", default_value = DEFAULT_OUT)]
    pub out: PathBuf,
    /// Write to a recorded disk all the same, and leave the recorder's own I/O out
    #[arg(long)]
    pub allow_feedback: bool,
    /// What to call this host [default: its host name]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub host_name: Option<String>,
    /// A TOML file whose keys are these flags. The command line overrides it
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Stop after this long, such as 30s or 1h30m
    #[arg(long, value_name = "T", value_parser = duration)]
    pub duration: Option<Duration>,
    /// Probe families, separated by commas
    #[arg(
        long,
        value_name = "FAMILIES",
        value_delimiter = ',',
        default_value = "block,writeback,vfs,waits",
        value_parser = choice::<FamilyFlag>()
    )]
    pub probes: Vec<FamilyFlag>,
    /// Keep a row for each file operation that takes this long; 0 keeps all. All are counted
    #[arg(long, value_name = "T", default_value = "1ms", value_parser = threshold)]
    pub vfs_min: Duration,
    /// Keep a row, with its stack, for each sleep in the kernel that takes this long. All are summed
    #[arg(long, value_name = "T", default_value = "10ms", value_parser = threshold)]
    pub wait_min: Duration,
    #[arg(long, default_value = "standard", value_parser = choice::<DetailFlag>())]
    pub detail: DetailFlag,
    /// Step down to less detail while recording would take more than this share of all the host's CPUs,
    /// or off
    #[arg(long, value_name = "PERCENT", default_value = "5%", value_parser = budget)]
    pub cpu_budget: Percent,
    /// Kernel memory for events on their way to the recorder, over all CPUs
    /// [default: 40 MiB, but from 640 KiB to 5 MiB a CPU]
    #[arg(long, value_name = "SIZE", value_parser = buffer_size)]
    pub buffer: Option<u64>,
    /// Seal a segment after this long
    #[arg(long, value_name = "T", default_value = "10s", value_parser = rotation)]
    pub rotate: Duration,
    /// Seal a segment when it reaches this size
    #[arg(long, value_name = "SIZE", default_value = "4MiB", value_parser = size)]
    pub rotate_size: u64,
    /// Delete the oldest segments in the folder to stay within this size
    /// [default: 256 MiB, or a quarter of the file system if that is less]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub keep: Option<u64>,
    /// Delete segments when they are this old [default: only for room]
    #[arg(long, value_name = "T", value_parser = duration)]
    pub keep_for: Option<Duration>,
    /// Keep the summaries of each minute for this long, within an eighth of --keep
    #[arg(long, value_name = "T", default_value = "1d", value_parser = duration)]
    pub keep_summaries_for: Duration,
    /// Room for the thinned past, out of --keep and up to three quarters of it [default: a quarter]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub keep_thinned: Option<u64>,
    /// Keep the thinned past for this long, if it has the room [default: --keep-for, or else 30d]
    #[arg(long, value_name = "T", value_parser = duration)]
    pub keep_thinned_for: Option<Duration>,
    /// Serve /metrics for Prometheus at this address and port, such as 127.0.0.1:7448. Anyone who can
    /// reach it can read them [default: off]
    #[arg(long, value_name = "ADDR", value_parser = metrics_address)]
    pub metrics: Option<SocketAddr>,
    /// Room for snapshots, on top of --keep [default: half of --keep]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = "Snapshots")]
    pub keep_snapshots: Option<u64>,
    /// Take a snapshot on: stall=T, latency=T, vfs=T, throttle=T, stuck=T, pressure=N%, departure,
    /// error, full. KIND=off removes a rule, and none all of them. May be repeated
    /// [default: stall=1s, departure, error, full, latency=1s, stuck=5s]
    #[arg(long, value_name = "RULE", value_parser = rule, value_delimiter = ',', help_heading = "Snapshots")]
    pub snapshot_on: Vec<Rule>,
    /// How far such a snapshot reaches back from the start of what fired
    #[arg(long, value_name = "T", default_value = "2m", value_parser = duration, help_heading = "Snapshots")]
    pub snapshot_before: Duration,
    /// How long it goes on afterwards
    #[arg(long, value_name = "T", default_value = "30s", value_parser = duration, help_heading = "Snapshots")]
    pub snapshot_after: Duration,
    /// How long a rule rests after it has fired
    #[arg(long, value_name = "T", default_value = "10m", value_parser = duration, help_heading = "Snapshots")]
    pub snapshot_cooldown: Duration,
    /// Run this shell command when a snapshot is complete. It gets IOREC_SNAPSHOT, IOREC_HOST,
    /// IOREC_RULE and IOREC_REASON in its environment, and the same as JSON on its input
    #[arg(long, value_name = "COMMAND", value_parser = clap::builder::NonEmptyStringValueParser::new(), help_heading = "Snapshots")]
    pub on_snapshot: Option<String>,
    /// Post that JSON to this http(s) URL
    #[arg(long, value_name = "URL", value_parser = webhook, help_heading = "Snapshots")]
    pub snapshot_webhook: Option<reqwest::Url>,
    /// Also send segments to file:///DIR, s3://BUCKET/PREFIX or a collector's http(s)://HOST:PORT
    #[arg(long, value_name = "URL", value_parser = url, help_heading = "Uploads")]
    pub upload: Option<String>,
    /// Send only snapshots
    #[arg(long, requires = "upload", help_heading = "Uploads")]
    pub upload_only_snapshots: bool,
    /// Send only the thinned past and snapshots
    #[arg(long, requires = "upload", help_heading = "Uploads")]
    pub upload_only_thinned: bool,
    /// File with the collector's token [default: the variable IOREC_TOKEN]
    #[arg(long, value_name = "FILE", requires = "upload", help_heading = "Uploads")]
    pub token_file: Option<PathBuf>,
    /// Trust only these PEM certificates for the collector [default: the system's]
    #[arg(long, value_name = "FILE", requires = "upload", help_heading = "Uploads")]
    pub tls_ca: Option<PathBuf>,
    /// Run this command, stop when it ends, and exit with its status
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum FamilyFlag {
    /// The block layer, with waits for cgroup limits, QoS and free requests
    Block,
    /// Flusher passes, dirty throttling, journal commits, and who dirtied what is written
    Writeback,
    /// File operations, and what they waited for
    Vfs,
    /// Sleeps in the kernel, pressure, the state of devices and the kernel's log
    Waits,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum DetailFlag {
    /// Only each request's time in the device, and its cgroup
    Lite,
    /// Every step of every I/O
    Standard,
    /// Also plugs and unplugs
    Full,
}

impl From<FamilyFlag> for Family {
    fn from(flag: FamilyFlag) -> Self {
        match flag {
            FamilyFlag::Block => Self::Block,
            FamilyFlag::Writeback => Self::Writeback,
            FamilyFlag::Vfs => Self::Vfs,
            FamilyFlag::Waits => Self::Waits,
        }
    }
}

impl From<DetailFlag> for Detail {
    fn from(flag: DetailFlag) -> Self {
        match flag {
            DetailFlag::Lite => Self::Lite,
            DetailFlag::Standard => Self::Standard,
            DetailFlag::Full => Self::Full,
        }
    }
}
