//! The command line.

mod choices;
mod options;
mod scope;

use clap::{Parser, Subcommand};

pub use self::choices::{ExportFormat, Format, each};
pub use self::options::{
    CompareOptions, EventsOptions, ExplainOptions, ExportOptions, HeatmapOptions, ImportOptions,
    IncidentsOptions, LatencyOptions, NeighboursOptions, OverlapOptions, ReportOptions,
    ShareOptions, ThrottleOptions, TopOptions, VfsOptions, ViewOptions, WaitsOptions,
    WritebackOptions,
};
pub use self::scope::{Recorded, Scope, Source};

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
    /// Find the bad periods, and say who waited, why, and what to do
    #[command(after_help = "Examples:\n  ioquery diagnose REC\n  \
        ioquery diagnose REC --cgroup /db.service --since 14:05 --format json")]
    Diagnose {
        #[command(flatten)]
        scope: Scope,
        /// Only what was under way at this time, from its start to its end. 14:05 is that minute
        #[arg(long, value_name = "TIME", allow_hyphen_values = true, conflicts_with_all = ["since", "until"])]
        at: Option<String>,
    },
    /// List what happened, a line each, for one host or a fleet
    #[command(
        after_help = "Examples:\n  ioquery incidents REC\n  ioquery incidents FLEET --since 12h"
    )]
    Incidents(IncidentsOptions),
    /// Write the findings and charts as one HTML file that works offline
    Report(ReportOptions),
    /// Explore a recording in the browser, from its findings down to single I/Os
    #[command(
        after_help = "Examples:\n  ioquery view REC\n  ioquery view REC --listen 127.0.0.1:8080"
    )]
    View(ViewOptions),
    /// Follow one slow call, I/O or sleep to what it waited for, with what was ahead of it
    #[command(
        after_help = "Examples:\n  ioquery explain REC --comm postgres\n  ioquery explain REC --io 52113"
    )]
    Explain(ExplainOptions),
    /// Show whose I/O made whom wait
    #[command(visible_alias = "neighbors")]
    Neighbours(NeighboursOptions),
    /// Show the stalls and slow I/Os that coincided with writeback
    Overlap(OverlapOptions),
    /// Show misaligned I/O and partitions, splits, merges, sizes and sequential access
    Alignment {
        #[command(flatten)]
        scope: Scope,
    },
    /// Say what changed between two recordings, or two periods of one
    #[command(
        after_help = "Examples:\n  ioquery compare BEFORE AFTER\n  ioquery compare REC --at 14:05\n  \
        ioquery compare REC --before-since 13:00 --before-until 13:10 --since 14:00 --until 14:10"
    )]
    Compare(CompareOptions),
    /// Draw latency over time in the terminal
    Heatmap(HeatmapOptions),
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
    /// Rank processes, owners, files, folders, cgroups or devices by their I/O
    #[command(after_help = "Examples:\n  ioquery top REC --by cgroup --sort bytes\n  \
        ioquery top REC --by dir --sort bytes --interval 1s")]
    Top(TopOptions),
    /// Show the latency of file operations, and what the slow ones waited for
    #[command(after_help = "Examples:\n  ioquery vfs REC\n  \
        ioquery vfs REC --op sync --interval 1s\n  \
        ioquery vfs REC --by file,op --comm postgres\n  ioquery vfs REC --slowest 20")]
    Vfs(VfsOptions),
    /// List the flushers' passes, with totals
    Writeback(WritebackOptions),
    /// Show who was held back by dirty throttling, io.max, QoS or a full queue
    #[command(after_help = "Examples:\n  ioquery throttle REC\n  \
        ioquery throttle REC --kind dirty --min 5ms")]
    Throttle(ThrottleOptions),
    /// Sum the time that tasks slept in the kernel, by kind, place and owner
    #[command(after_help = "Examples:\n  ioquery waits REC\n  \
        ioquery waits REC --comm postgres --by root\n  \
        ioquery waits REC --folded | flamegraph.pl --countname us > waits.svg")]
    Waits(WaitsOptions),
    /// Print the timeline of block events, as blkparse does
    #[command(after_help = "Example:\n  ioquery events REC -a complete -f '%5T.%9t %d %S + %n\\n'")]
    Events(EventsOptions),
    /// Turn a trace of blktrace, ftrace, perf, biosnoop or iosnoop into a recording
    #[command(
        after_help = "Examples:\n  ioquery import sda --out REC      # sda.blktrace.0, sda.blktrace.1, ...\n  \
        blkparse -i sda | ioquery import - --out REC\n  \
        trace-cmd report -t | ioquery import - --out REC --name 8,0=sda\n  \
        perf script --ns --show-lost-events | ioquery import - --out REC\n  \
        ioquery import biosnoop.txt --out REC --host db1"
    )]
    Import(ImportOptions),
    /// Write the tables as files, or a period in another tool's format
    #[command(after_help = "Examples:\n  ioquery export REC --out tables\n  \
        ioquery export REC --out s3://bucket/tables --incremental\n  \
        ioquery export REC --format perfetto --since 10s --out trace.json")]
    Export(ExportOptions),
    /// Make a bundle for a vendor, with pseudonyms in place of names
    #[command(after_help = "Example:\n  \
        ioquery share REC --device nvme0n1 --since 14:05 --until 14:10 --keep serial --out case.tar.gz")]
    Share(ShareOptions),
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
        /// In the formats for programs, also list the thinned past's tables, which exports lack
        #[arg(long)]
        thinned: bool,
        #[arg(long, default_value = "table")]
        format: Format,
    },
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    #[command(hide = true)]
    Manual { folder: std::path::PathBuf },
}

/// Exits on a mistake.
pub fn parse(mut arguments: Vec<std::ffi::OsString>) -> Cli {
    // For `events`, -f is --follow by itself, and blkparse's -f before a format.
    let is_format = |word: &std::ffi::OsString| {
        word.to_str().is_some_and(|text| text.contains('%') && !std::path::Path::new(text).exists())
    };
    if arguments.get(1).is_some_and(|command| command == "events")
        && let Some(flag) =
            arguments.windows(2).position(|pair| pair[0] == "-f" && is_format(&pair[1]))
    {
        arguments[flag] = "--line-format".into();
    }
    // No other command has this format.
    if arguments.get(1).is_some_and(|command| command == "waits") {
        if let Some(flag) = arguments.windows(2).position(|pair| pair == ["--format", "folded"]) {
            arguments.splice(flag..flag + 2, ["--folded".into()]);
        } else if let Some(word) = arguments.iter_mut().find(|word| *word == "--format=folded") {
            *word = "--folded".into();
        }
    }
    Cli::parse_from(arguments)
}

/// A query may open with a `--` comment, but a mistyped flag is no query.
fn query_text(text: &str) -> Result<String, String> {
    let is_flag = text.starts_with("--") && !text.contains('\n');
    if is_flag { Err("there is no such option".into()) } else { Ok(text.to_owned()) }
}
