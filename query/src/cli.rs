use std::path::PathBuf;

use bytesize::ByteSize;
use clap::{Args, Parser, Subcommand, ValueEnum};
use iorec_schema::activity::throttle_kind;

use crate::time::parse_duration_ns;

/// SQL and analyses over iorec recordings.
#[derive(Parser)]
#[command(name = "ioquery", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Say what a recording holds, and what it lost
    Info {
        #[command(flatten)]
        source: Source,
    },
    /// Show latency percentiles and histograms
    #[command(after_help = "Examples:\n  ioquery latency REC\n  \
        ioquery latency REC --by cgroup --interval 1s --since 10m")]
    Latency(LatencyOptions),
    /// Show which stage of the block layer the time went to
    #[command(
        after_help = "Example:\n  ioquery breakdown REC --device /dev/mapper/vg0-data --since 14:05"
    )]
    Breakdown {
        #[command(flatten)]
        scope: Scope,
    },
    /// Rank processes, owners, files, cgroups or devices by their I/O
    #[command(after_help = "Example:\n  ioquery top REC --by cgroup --sort bytes")]
    Top(TopOptions),
    /// Show the latency of file operations, and what the slow ones waited for
    #[command(after_help = "Examples:\n  ioquery vfs REC\n  \
        ioquery vfs REC --by file,op --comm postgres\n  ioquery vfs REC --slowest 20")]
    Vfs(VfsOptions),
    /// List the flushers' passes, with totals
    Writeback(WritebackOptions),
    /// Show who was held back by dirty throttling, io.max, QoS or a full queue
    #[command(after_help = "Examples:\n  ioquery throttle REC\n  \
        ioquery throttle REC --kind dirty --min 5ms")]
    Throttle(ThrottleOptions),
    /// Print the timeline of block events, as blkparse does
    Events {
        #[command(flatten)]
        scope: Scope,
        /// Begin with the newest segment, or at --since, and go on as segments are sealed
        #[arg(short, long, conflicts_with_all = ["until", "show_sql"])]
        follow: bool,
    },
    /// Run a SQL query
    #[command(after_help = "Example:\n  \
        ioquery sql REC 'SELECT comm, percentile(q2c_ns, 0.999) AS p999_ns FROM io GROUP BY comm'")]
    Sql {
        #[command(flatten)]
        source: Source,
        /// The query, or - to read it from standard input
        #[arg(allow_hyphen_values = true, value_parser = query_text)]
        query: String,
    },
    /// Run SQL interactively
    Shell {
        #[command(flatten)]
        source: Source,
    },
    /// List every table and column with its meaning
    Tables {
        /// Only this table
        table: Option<String>,
        #[arg(long, default_value = "table")]
        format: Format,
    },
}

#[derive(Args)]
pub struct Source {
    /// A recording's folder, a folder of several, or s3://BUCKET/PREFIX
    #[arg(value_name = "REC")]
    pub recording: PathBuf,
    /// Only what began from this time on: 10m (before the recording's end), 14:05,
    /// "2026-12-25 14:05" or RFC 3339
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub since: Option<String>,
    /// Only what began before this time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub until: Option<String>,
    #[arg(long, default_value = "table")]
    pub format: Format,
    /// Memory that a query may use before it spills to disk or fails
    #[arg(long, value_name = "SIZE", default_value = "2GiB")]
    pub memory: ByteSize,
}

/// What an analysis looks at. Each filter may be repeated.
#[derive(Args)]
pub struct Scope {
    #[command(flatten)]
    pub source: Source,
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
    /// Print the SQL instead of running it
    #[arg(long)]
    pub show_sql: bool,
}

#[derive(Args)]
pub struct LatencyOptions {
    #[command(flatten)]
    pub scope: Scope,
    /// What to group by, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "device,op")]
    pub by: Vec<Group>,
    /// Also group by periods of this length, such as 1s
    #[arg(long = "interval", value_name = "T", value_parser = interval)]
    pub interval_ns: Option<i64>,
    /// The latency to measure
    #[arg(long, default_value = "q2c", ignore_case = true)]
    pub stage: Stage,
    /// Give only the histogram's buckets, in any format
    #[arg(long)]
    pub histogram: bool,
}

#[derive(Args)]
pub struct TopOptions {
    #[command(flatten)]
    pub scope: Scope,
    /// What to group by, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "process")]
    pub by: Vec<Group>,
    #[arg(long, default_value = "iops")]
    pub sort: Ranking,
    /// Rows to show [default: 20 in a table, otherwise all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: Option<u32>,
}

#[derive(Args)]
pub struct VfsOptions {
    #[command(flatten)]
    pub scope: Scope,
    /// What to group by, separated by commas. By file or process, only the kept calls count
    #[arg(long, value_delimiter = ',', default_value = "device,op")]
    pub by: Vec<Group>,
    /// Give only the histogram's buckets, in any format
    #[arg(long)]
    pub histogram: bool,
    /// Give only this many of the slowest calls, in any format
    #[arg(long, value_name = "N", conflicts_with_all = ["histogram", "by"],
        value_parser = clap::value_parser!(u32).range(1..))]
    pub slowest: Option<u32>,
}

#[derive(Args)]
pub struct WritebackOptions {
    #[command(flatten)]
    pub scope: Scope,
    /// Give only the totals, in any format
    #[arg(long)]
    pub totals: bool,
}

#[derive(Args)]
pub struct ThrottleOptions {
    #[command(flatten)]
    pub scope: Scope,
    /// Only these kinds of wait, separated by commas
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',',
        value_parser = [throttle_kind::DIRTY, throttle_kind::IO_MAX, throttle_kind::QOS, throttle_kind::TAG])]
    pub kinds: Vec<String>,
    /// List each wait of at least this length, such as 5ms, instead of totals; 0 lists all
    #[arg(long = "min", value_name = "T", value_parser = threshold)]
    pub min_ns: Option<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
    Parquet,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Group {
    Device,
    Op,
    /// The submitter or caller
    Process,
    /// The process that caused the I/O
    Owner,
    File,
    Cgroup,
    Container,
    Pod,
    /// The systemd unit
    Unit,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Stage {
    /// Queued to completed
    Q2c,
    /// Queued to dispatched
    Q2d,
    /// Dispatched to completed
    D2c,
    /// Below the lowest driver, followed down through stacked devices
    Device,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Ranking {
    Iops,
    Bytes,
    Latency,
    Depth,
}

fn interval(text: &str) -> Result<i64, String> {
    parse_duration_ns(text)
        .filter(|&ns| ns >= 1_000_000)
        .ok_or_else(|| "expected a length of time of at least 1ms, such as 500ms, 1s or 5m".into())
}

fn threshold(text: &str) -> Result<i64, String> {
    (text.trim() == "0")
        .then_some(0)
        .or_else(|| parse_duration_ns(text))
        .filter(|&ns| ns >= 0)
        .ok_or_else(|| "expected 0, or a length of time with its unit, such as 500us or 5ms".into())
}

/// A query may open with a `--` comment, but a mistyped flag is no query.
fn query_text(text: &str) -> Result<String, String> {
    let is_flag = text.starts_with("--") && !text.contains('\n');
    if is_flag { Err("there is no such option".into()) } else { Ok(text.to_owned()) }
}
