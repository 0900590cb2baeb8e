//! Each command's own flags.

use std::ffi::OsStr;
use std::path::PathBuf;

use clap::builder::{
    NonEmptyStringValueParser, PossibleValue, PossibleValuesParser, TypedValueParser,
};
use clap::error::{ContextKind, ContextValue};
use clap::{Arg, Args, Command};
use iorec_analysis::analyses::only::{CALL_OPS, IO_OPS, Only};
use iorec_analysis::analyses::waits;
use iorec_analysis::time::parse_duration_ns;
use iorec_blktrace::{ActionMask, LineFormat};
use iorec_schema::activity::throttle_kind;
use iorec_schema::rows::parse_device_number;

use super::choices::{ExportFormat, Group, NameKind, PartyKind, Ranking, Stage, WaitKey};
use super::scope::{Places, Recorded, Scope, Selection, Source};

#[derive(Args)]
pub struct EventsOptions {
    #[command(flatten)]
    pub scope: Scope,
    /// Begin with the newest segment, or at --since, and go on as segments are sealed
    #[arg(short, long, conflicts_with_all = ["until", "show_sql"])]
    pub follow: bool,
    /// Print each event with one of blkparse's format strings. -f FORMAT does the same
    #[arg(long, value_name = "FORMAT", allow_hyphen_values = true)]
    pub line_format: Option<LineFormat>,
    /// Only events in one of blkparse's masks, such as issue, complete or write. May be repeated
    #[arg(
        short = 'a',
        short_alias = 'A',
        long = "act-mask",
        value_name = "MASK",
        conflicts_with = "show_sql"
    )]
    pub masks: Vec<ActionMask>,
}

#[derive(Args)]
pub struct ImportOptions {
    /// The text of ftrace, trace-cmd, atrace, perf script, biosnoop, iosnoop or blkparse; blktrace's
    /// per-CPU files, their base name or folder, or a dump; or - for standard input
    #[arg(value_name = "INPUT", required = true)]
    pub inputs: Vec<PathBuf>,
    /// A new folder for the recording
    #[arg(short, long, value_name = "REC")]
    pub out: PathBuf,
    /// What to call the host [default: imported]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub host: Option<String>,
    /// What to call a device, such as 8,0=sda. May be repeated
    #[arg(long = "name", value_name = "MAJOR,MINOR=NAME", value_parser = device_name)]
    pub names: Vec<(u32, String)>,
    /// Where iosnoop's latencies start, which its output does not show
    #[arg(long, value_name = "EVENT")]
    pub iosnoop_start: Option<IosnoopStart>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum IosnoopStart {
    /// It was run without -Q
    Issue,
    /// It was run with -Q
    Insert,
}

impl From<IosnoopStart> for iorec_analysis::import::IosnoopStart {
    fn from(start: IosnoopStart) -> Self {
        match start {
            IosnoopStart::Issue => Self::Issue,
            IosnoopStart::Insert => Self::Insert,
        }
    }
}

#[derive(Args)]
pub struct IoChoice {
    /// Only these kinds of block I/O, separated by commas. For fsync and other calls, use `vfs --op`
    #[arg(long = "op", value_name = "OP", value_delimiter = ',', ignore_case = true,
        value_parser = BlockOperation)]
    ops: Vec<String>,
    /// Only I/O for files whose path contains this text. May be repeated
    #[arg(long = "file", value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    files: Vec<String>,
}

impl From<&IoChoice> for Only {
    fn from(flags: &IoChoice) -> Self {
        Self { ops: flags.ops.clone(), files: flags.files.clone() }
    }
}

#[derive(Args)]
pub struct LatencyOptions {
    #[command(flatten)]
    pub scope: Scope,
    #[command(flatten)]
    pub only: IoChoice,
    /// What to group by, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "device,op")]
    pub by: Vec<Group>,
    /// Also group by periods of this length, such as 1s
    #[arg(long = "interval", value_name = "T", value_parser = interval)]
    pub interval_ns: Option<i64>,
    /// The latency to measure [default: q2c, or d2c for a lite recording]
    #[arg(long, ignore_case = true)]
    pub stage: Option<Stage>,
    /// Give only the histogram's buckets, in any format
    #[arg(long)]
    pub histogram: bool,
}

#[derive(Args)]
pub struct TopOptions {
    #[command(flatten)]
    pub scope: Scope,
    #[command(flatten)]
    pub only: IoChoice,
    /// What to group by, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "process")]
    pub by: Vec<Group>,
    /// Rank each period of this length by itself, such as 1s
    #[arg(long = "interval", value_name = "T", value_parser = interval)]
    pub interval_ns: Option<i64>,
    #[arg(long, default_value = "iops")]
    pub sort: Ranking,
    /// Rows to show, or with --interval for each period [default: 20 or 5 in a table, otherwise all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: Option<u32>,
}

#[derive(Args)]
pub struct VfsOptions {
    #[command(flatten)]
    pub scope: Scope,
    /// What to group by, separated by commas. Short calls have no file, dir or process
    #[arg(long, value_delimiter = ',', default_value = "device,op")]
    pub by: Vec<Group>,
    /// Also group by periods of this length, such as 1s
    #[arg(long = "interval", value_name = "T", value_parser = interval,
        conflicts_with_all = ["histogram", "slowest"])]
    pub interval_ns: Option<i64>,
    /// Only these operations, separated by commas. `sync` stands for every kind of sync
    #[arg(long = "op", value_name = "OP", value_delimiter = ',', ignore_case = true,
        value_parser = operation(CALL_OPS.split(' ')))]
    pub ops: Vec<String>,
    /// Only calls on files whose path contains this text. May be repeated
    #[arg(long = "file", value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    pub files: Vec<String>,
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

#[derive(Args)]
pub struct WaitsOptions {
    #[command(flatten)]
    pub scope: Scope,
    /// What to group by, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "kind,site,cgroup,comm")]
    pub by: Vec<WaitKey>,
    /// Only these kinds of wait, separated by commas
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',',
        value_parser = PossibleValuesParser::new(waits::KINDS))]
    pub kinds: Vec<String>,
    /// Rows to show [default: 20 of tasks and 5 of kernel threads in a table, otherwise all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: Option<u32>,
    /// Print folded stacks with microseconds, for a flame graph. --format folded does the same
    #[arg(long, conflicts_with_all = ["by", "limit", "format"])]
    pub folded: bool,
    /// Give only each cgroup's exact totals, in any format
    #[arg(long, conflicts_with_all = ["by", "kinds", "folded", "devices", "pids", "comms"])]
    pub totals: bool,
}

#[derive(Args)]
pub struct NeighboursOptions {
    #[command(flatten)]
    pub scope: Scope,
    /// Who counts as one party [default: cgroup, or process if cgroups do not tell them apart]
    #[arg(long)]
    pub by: Option<PartyKind>,
    /// Pairs to give, the longest waits first
    #[arg(long, value_name = "N", default_value = "20", value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: u32,
}

#[derive(Args)]
pub struct OverlapOptions {
    #[command(flatten)]
    pub scope: Scope,
    /// An I/O is slow from this latency on [default: its kind's p99 outside writeback]
    #[arg(long = "min", value_name = "T", value_parser = threshold)]
    pub min_ns: Option<i64>,
    /// Give only the latency inside and outside writeback, in any format
    #[arg(long)]
    pub latency: bool,
    /// List each stall and slow I/O with its pass, in any format
    #[arg(long, conflicts_with = "latency")]
    pub each: bool,
}

#[derive(Args)]
pub struct ExplainOptions {
    #[command(flatten)]
    pub scope: Scope,
    /// The I/O with this io_id, rather than the slowest call, I/O or sleep
    #[arg(long = "io", value_name = "ID")]
    pub io_id: Option<i64>,
    /// The call with this vfs_id
    #[arg(long = "call", value_name = "ID", conflicts_with = "io_id")]
    pub vfs_id: Option<i64>,
    /// The sleep in the kernel with this wait_id
    #[arg(long = "wait", value_name = "ID", conflicts_with_all = ["io_id", "vfs_id"])]
    pub wait_id: Option<i64>,
    /// The slowest that was under way at this time, whenever it began. 14:05 is that minute
    #[arg(long, value_name = "TIME", allow_hyphen_values = true,
          conflicts_with_all = ["since", "until", "io_id", "vfs_id", "wait_id"])]
    pub at: Option<String>,
}

#[derive(Args)]
pub struct CompareOptions {
    #[command(flatten)]
    pub scope: Scope,
    /// The later recording, to which --since and --until then apply [default: REC]
    #[arg(value_name = "AFTER")]
    pub after: Option<PathBuf>,
    /// Compare what came before this time with what came after
    #[arg(long, value_name = "TIME", allow_hyphen_values = true,
        conflicts_with_all = ["after", "before_since", "before_until"])]
    pub at: Option<String>,
    /// The start of the earlier period
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub before_since: Option<String>,
    /// Its end [default: in one recording, --since]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub before_until: Option<String>,
}

#[derive(Args)]
pub struct HeatmapOptions {
    #[command(flatten)]
    pub scope: Scope,
    /// The latency to draw [default: q2c, or d2c for a lite recording]
    #[arg(long, ignore_case = true)]
    pub stage: Option<Stage>,
}

#[derive(Args)]
pub struct ReportOptions {
    #[command(flatten)]
    pub recorded: Recorded,
    #[command(flatten)]
    pub selection: Selection,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE", default_value = "report.html")]
    pub out: PathBuf,
}

#[derive(Args)]
pub struct ViewOptions {
    #[command(flatten)]
    pub recorded: Recorded,
    /// Where to serve the page. Port 0 is any that is free
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    pub listen: String,
}

#[derive(Args)]
pub struct ExportOptions {
    #[command(flatten)]
    pub recorded: Recorded,
    #[command(flatten)]
    pub selection: Selection,
    #[arg(long, default_value = "parquet")]
    pub format: ExportFormat,
    /// For tables, a new folder or s3://BUCKET/PREFIX. Otherwise a file, or - for standard output
    #[arg(short, long, value_name = "PATH")]
    pub out: PathBuf,
    /// Only these tables, separated by commas [default: all but events]
    #[arg(long = "table", value_name = "TABLE", value_delimiter = ',')]
    pub tables: Vec<String>,
    /// Add only what an earlier export to the same place lacks
    #[arg(long, conflicts_with_all = ["since", "until"])]
    pub incremental: bool,
}

#[derive(Args)]
pub struct ShareOptions {
    #[command(flatten)]
    pub recorded: Recorded,
    #[command(flatten)]
    pub places: Places,
    /// A new folder, or an archive whose name ends in .tar, .tar.gz or .tar.zst
    #[arg(short, long, value_name = "PATH")]
    pub out: PathBuf,
    /// Kinds of name to leave as they are, separated by commas
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    pub keep: Vec<NameKind>,
    /// Where the key and the real names go. With an earlier bundle's, the pseudonyms match its own
    /// [default: NAME.names.json beside the bundle]
    #[arg(long, value_name = "FILE")]
    pub map: Option<PathBuf>,
}

fn device_name(text: &str) -> Result<(u32, String), String> {
    let parts = text
        .split_once('=')
        .filter(|(_, name)| !name.is_empty() && !name.contains(char::is_whitespace));
    parts
        .and_then(|(number, name)| Some((parse_device_number(number)?, name.to_owned())))
        .ok_or_else(|| {
            "expected a device's number and a name without spaces, such as 8,0=sda".into()
        })
}

fn operation(
    known: impl IntoIterator<Item = &'static str>,
) -> impl TypedValueParser<Value = String> {
    PossibleValuesParser::new(known).map(|op| op.to_lowercase())
}

/// Sends whoever asks the block layer for `fsync` to the command that has it.
#[derive(Clone)]
struct BlockOperation;

impl TypedValueParser for BlockOperation {
    type Value = String;

    fn parse_ref(
        &self,
        command: &Command,
        flag: Option<&Arg>,
        given: &OsStr,
    ) -> Result<String, clap::Error> {
        operation(IO_OPS).parse_ref(command, flag, given).map_err(|mut error| {
            if let Some(call) = CALL_OPS.split(' ').find(|call| given.eq_ignore_ascii_case(call)) {
                let tip = format!("{call} is a call, not block I/O: see `ioquery vfs --op {call}`");
                error.remove(ContextKind::SuggestedValue);
                error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
            }
            error
        })
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(IO_OPS.into_iter().map(PossibleValue::new)))
    }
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

#[derive(Args)]
pub struct IncidentsOptions {
    #[command(flatten)]
    pub source: Source,
    #[command(flatten)]
    pub selection: Selection,
}
