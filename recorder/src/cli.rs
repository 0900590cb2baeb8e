use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use jiff::{Span, SpanRelativeTo};

const MIN_ROTATE: Duration = Duration::from_millis(100);
/// The most that a BPF array can be mapped with on every supported kernel.
const MAX_BUFFER: u64 = 2 << 30;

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
        iorec record --device /dev/mapper/vg0-data --out rec -- fio job.fio")]
    Record(RecordOptions),
    /// Say what this host supports, and what to do about what it lacks
    Check,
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
    /// Folder for the recording. Keep it off the recorded disks
    #[arg(short, long, value_name = "DIR", default_value = "/run/iorec")]
    pub out: PathBuf,
    /// Stop after this long, such as 30s or 1h30m
    #[arg(long, value_name = "T", value_parser = duration)]
    pub duration: Option<Duration>,
    /// Probe families, separated by commas
    #[arg(
        long,
        value_name = "FAMILIES",
        value_delimiter = ',',
        default_value = "block,writeback,vfs"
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
    /// Run this command, stop when it ends, and exit with its status
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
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

/// A bare number is seconds.
fn length_of_time(text: &str) -> Option<Duration> {
    match text.trim().parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => text.trim().parse::<Span>().ok().and_then(|span| {
            span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
        }),
    }
}

fn duration(text: &str) -> Result<Duration, String> {
    length_of_time(text)
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "expected a length of time above zero, such as 500ms, 30s or 1h30m".into())
}

/// A bare number could be meant in any unit, and in seconds it would quietly keep nothing.
fn threshold(text: &str) -> Result<Duration, String> {
    length_of_time(text)
        .filter(|length| length.is_zero() || text.trim().parse::<f64>().is_err())
        .filter(|length| i64::try_from(length.as_nanos()).is_ok())
        .ok_or_else(|| "expected 0, or a length of time with its unit, such as 100us or 5ms".into())
}

fn rotation(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|&period| period >= MIN_ROTATE)
        .ok_or_else(|| format!("the shortest rotation is {MIN_ROTATE:?}"))
}

/// K, M and G are powers of 1024, as for dd and fio; KB, MB and GB are powers of 1000.
fn size(text: &str) -> Result<u64, String> {
    let text = text.trim();
    let is_bare_prefix = text.ends_with(|last: char| "KMGTkmgt".contains(last));
    let size =
        format!("{text}{}", if is_bare_prefix { "iB" } else { "" }).parse::<bytesize::ByteSize>();
    size.ok()
        .map(|size| size.as_u64())
        .filter(|&bytes| bytes > 0)
        .ok_or_else(|| "expected a size above zero, such as 512K, 64MiB or 1GB".into())
}

fn buffer_size(text: &str) -> Result<u64, String> {
    Some(size(text)?)
        .filter(|&bytes| bytes <= MAX_BUFFER)
        .ok_or_else(|| "the largest buffer is 2 GiB".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_as_people_type_them() {
        for (text, millis) in [
            ("30", 30_000),
            ("0.5", 500),
            ("1h30m", 5_400_000),
            (" 2 min", 120_000),
            ("1d", 86_400_000),
        ] {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "0", "-5s", "soon", "nan", "1 month"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_threshold_needs_a_unit_unless_it_is_zero() {
        for (text, micros) in
            [("0", 0), ("0ms", 0), ("100us", 100), ("100µs", 100), ("1.5ms", 1500)]
        {
            assert_eq!(threshold(text), Ok(Duration::from_micros(micros)), "{text}");
        }
        for text in ["", "5", "-1ms", "fast", "400000d"] {
            assert!(threshold(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_as_people_type_them() {
        for (text, bytes) in [
            ("4096", 4096),
            ("64M", 64 << 20),
            ("64m", 64 << 20),
            ("1.5 GiB", 3 << 29),
            ("2MB", 2_000_000),
        ] {
            assert_eq!(size(text), Ok(bytes), "{text}");
        }
        for text in ["", "0", "-1M", "lots"] {
            assert!(size(text).is_err(), "{text}");
        }
    }
}
