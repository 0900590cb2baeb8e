//! The command line, and the file that can stand in for it.

mod config;
pub mod values;

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};

pub use self::config::parse;
use self::values::{buffer_size, duration, rotation, size, threshold};
use crate::triggers::Rule;

const DEFAULT_OUT: &str = "/run/iorec";
/// How far back a snapshot that was asked for reaches.
pub const DEFAULT_LAST: Duration = Duration::from_secs(300);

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
    Record(Box<RecordOptions>),
    /// Say what this host supports, and what to do about what it lacks
    Check,
    /// Show how a running recorder is doing
    Status {
        /// The recorder's folder
        #[arg(short, long, value_name = "DIR", default_value = DEFAULT_OUT)]
        out: PathBuf,
        #[arg(long, default_value = "table")]
        format: StatusFormat,
    },
    /// Have a running recorder keep the recent past, and print where
    Snapshot(SnapshotOptions),
    /// Receive the segments of many hosts over HTTP or HTTPS
    Collect(CollectOptions),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    #[command(hide = true)]
    Manual { folder: PathBuf },
}

#[derive(Args)]
pub struct RecordOptions {
    /// Record only this device (sda, /dev/sda, 8:0, 8,0, or a link), those beneath it and the file
    /// systems on it. May be repeated [default: all]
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
        default_value = "block,writeback,vfs",
        default_value_if("detail", "lite", "block")
    )]
    pub probes: Vec<Family>,
    /// Keep a row for each file operation that takes this long; 0 keeps all. All are counted
    #[arg(long, value_name = "T", default_value = "1ms", value_parser = threshold)]
    pub vfs_min: Duration,
    #[arg(long, default_value = "standard")]
    pub detail: Detail,
    /// Kernel memory for events on their way to the recorder, over all CPUs
    /// [default: 5 MiB a CPU, at most 40 MiB]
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
    /// Room for snapshots, on top of --keep [default: half of --keep]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = "Snapshots")]
    pub keep_snapshots: Option<u64>,
    /// Take a snapshot on: latency=T, vfs=T, throttle=T, stuck=T, pressure=N%, error. KIND=off
    /// removes a rule, and none all of them. May be repeated [default: error, latency=1s, stuck=5s]
    #[arg(long, value_name = "RULE", value_delimiter = ',', help_heading = "Snapshots")]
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
    /// Also send segments to file:///DIR, s3://BUCKET/PREFIX or a collector's http(s)://HOST:PORT
    #[arg(long, value_name = "URL", help_heading = "Uploads")]
    pub upload: Option<String>,
    /// Send only snapshots
    #[arg(long, requires = "upload", help_heading = "Uploads")]
    pub upload_only_snapshots: bool,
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

#[derive(Args)]
pub struct SnapshotOptions {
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

#[derive(Args)]
pub struct CollectOptions {
    /// Folder in which each host gets its own
    #[arg(short, long, value_name = "DIR", required_unless_present = "config")]
    pub out: Option<PathBuf>,
    /// Address and port. Beyond loopback it needs TLS and a token, or --insecure
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7447", value_parser = values::address)]
    pub listen: SocketAddr,
    /// PEM file with the certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// PEM file with its private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// File with the token that recorders must show [default: the variable IOREC_TOKEN]
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// Listen beyond loopback without TLS or without a token
    #[arg(long)]
    pub insecure: bool,
    /// Stay within this size, by deleting the oldest segments of the host that has the most
    #[arg(long, value_name = "SIZE", default_value = "10GiB", value_parser = size)]
    pub keep: u64,
    /// Refuse a larger file, or one above a quarter of --keep
    #[arg(long, value_name = "SIZE", default_value = "64MiB", value_parser = size)]
    pub max_file: u64,
    /// Close any connection beyond this many
    #[arg(long, value_name = "N", default_value = "256", value_parser = clap::value_parser!(u16).range(1..))]
    pub max_connections: u16,
    /// A TOML file whose keys are these flags. The command line overrides it
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum StatusFormat {
    Table,
    Json,
    Prometheus,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Family {
    /// The block layer, with waits for cgroup limits, QoS and free requests
    Block,
    /// Flusher passes, dirty throttling, journal commits, and who dirtied what is written
    Writeback,
    /// File operations, and what they waited for
    Vfs,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Detail {
    /// Only each request's time in the device, and its cgroup
    Lite,
    /// Every step of every I/O
    Standard,
    /// Also plugs and unplugs
    Full,
}

impl Detail {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}
