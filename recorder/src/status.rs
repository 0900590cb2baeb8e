//! `iorec status`: how a recorder is doing.

use std::collections::VecDeque;
use std::path::Path;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use jiff::SignedDuration;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::cli::StatusFormat;
use crate::control::{self, Reply, Request};
use crate::error::Error;
use crate::host::read_text;
use crate::store::snapshots;
use crate::terminal::{harmless, print};
use crate::upload::UploadState;

const SAMPLE_EVERY: Duration = Duration::from_secs(1);
/// Rates are over this many samples.
const SAMPLES: usize = 5;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub host: String,
    pub recording: String,
    pub pid: u32,
    pub uptime_seconds: f64,
    pub events: u64,
    pub events_per_second: f64,
    pub lost_events: u64,
    pub segments: u64,
    pub written_bytes: u64,
    pub written_bytes_per_second: f64,
    pub write_error: Option<String>,
    pub ring_bytes: u64,
    pub ring_limit_bytes: u64,
    pub ring_reach_seconds: f64,
    pub summaries_reach_seconds: f64,
    pub snapshots: u64,
    pub snapshot_bytes: u64,
    pub snapshot_limit_bytes: u64,
    pub upload: Option<UploadState>,
    pub cpu_seconds: f64,
    pub cpu_percent: f64,
    pub resident_bytes: u64,
}

pub fn run(folder: &Path, format: StatusFormat) -> Result<(), Error> {
    let Reply::Status(status) = control::ask(folder, &Request::Status)? else {
        return Err(Error::Other("the recorder's answer is not a status".into()));
    };
    // Counted here, as it takes a while.
    let all = snapshots::list(folder);
    let status =
        Status { snapshots: all.len() as u64, snapshot_bytes: snapshots::bytes(&all), ..*status };
    print(&match format {
        StatusFormat::Table => status.table(),
        StatusFormat::Json => {
            serde_json::to_string_pretty(&status).map_err(Error::system("write JSON"))?
        }
        StatusFormat::Prometheus => status.metrics(),
    });
    Ok(())
}

fn time(seconds: f64) -> String {
    format!("{:#}", SignedDuration::from_secs(seconds as i64))
}

impl Status {
    pub fn line(&self) -> String {
        let (rate, ring, reach) =
            (self.events_per_second, ByteSize(self.ring_bytes), time(self.ring_reach_seconds));
        let trouble = if self.write_error.is_some() { "CANNOT WRITE, " } else { "" };
        let backlog = self.upload.as_ref().map(|upload| format!(", {} to upload", upload.backlog));
        format!(
            "{trouble}{rate:.0} events/s, {} lost, ring {ring} ({reach}){}, CPU {:.1}%, {}",
            self.lost_events,
            backlog.unwrap_or_default(),
            self.cpu_percent,
            ByteSize(self.resident_bytes)
        )
    }

    fn table(&self) -> String {
        let of = |used, limit| format!("{} of {}", ByteSize(used), ByteSize(limit));
        let (recording, uptime) = (&self.recording, time(self.uptime_seconds));
        let write_rate = ByteSize(self.written_bytes_per_second as u64);
        let mut rows = vec![
            ("recording", format!("{recording} on {}, for {uptime} (pid {})", self.host, self.pid)),
            ("events", format!("{}, now {:.0} a second", self.events, self.events_per_second)),
            ("lost", self.lost_events.to_string()),
            (
                "written",
                format!(
                    "{} in {} segments, now {write_rate} a second",
                    ByteSize(self.written_bytes),
                    self.segments
                ),
            ),
            (
                "ring",
                format!(
                    "{}, reaching back {}",
                    of(self.ring_bytes, self.ring_limit_bytes),
                    time(self.ring_reach_seconds)
                ),
            ),
            ("summaries", format!("reaching back {}", time(self.summaries_reach_seconds))),
            (
                "snapshots",
                format!(
                    "{}, {}",
                    self.snapshots,
                    of(self.snapshot_bytes, self.snapshot_limit_bytes)
                ),
            ),
        ];
        rows.extend(self.write_error.clone().map(|error| ("write error", error)));
        if let Some(UploadState { sent, dropped, backlog, backlog_bytes, error }) = &self.upload {
            let waiting = format!("{backlog} waiting ({})", ByteSize(*backlog_bytes));
            rows.push(("upload", format!("{sent} segments sent, {waiting}, {dropped} dropped")));
            rows.extend(error.clone().map(|error| ("upload error", error)));
        }
        rows.push((
            "CPU",
            format!("{:.2}% of a core, {:.1} s in all", self.cpu_percent, self.cpu_seconds),
        ));
        rows.push(("memory", format!("{} resident", ByteSize(self.resident_bytes))));
        rows.iter()
            .map(|(name, text)| format!("{name:14}{}", harmless(text)))
            .collect::<Vec<_>>()
            .join("\n")
    }

    fn metrics(&self) -> String {
        let is_set = |error: &Option<String>| f64::from(u8::from(error.is_some()));
        let mut metrics = vec![
            ("uptime_seconds", "Time since recording began", self.uptime_seconds),
            ("events_total", "Events recorded", self.events as f64),
            ("events_per_second", "Events over the last few seconds", self.events_per_second),
            ("lost_events_total", "Events known to be missing", self.lost_events as f64),
            ("segments_total", "Segments sealed", self.segments as f64),
            ("written_bytes_total", "Space that sealed segments took", self.written_bytes as f64),
            (
                "written_bytes_per_second",
                "The same over the last few seconds",
                self.written_bytes_per_second,
            ),
            (
                "write_failing",
                "Whether the last segment could not be written",
                is_set(&self.write_error),
            ),
            ("ring_bytes", "Space that sealed segments and summaries take", self.ring_bytes as f64),
            ("ring_limit_bytes", "The --keep setting", self.ring_limit_bytes as f64),
            ("ring_reach_seconds", "Age of the oldest segment", self.ring_reach_seconds),
            ("summaries_reach_seconds", "Age of the oldest summary", self.summaries_reach_seconds),
            ("snapshots", "Snapshots kept", self.snapshots as f64),
            ("snapshot_bytes", "Space that they take", self.snapshot_bytes as f64),
            (
                "snapshot_limit_bytes",
                "The --keep-snapshots setting",
                self.snapshot_limit_bytes as f64,
            ),
            (
                "cpu_seconds_total",
                "CPU time of the recorder, without its probes'",
                self.cpu_seconds,
            ),
            ("resident_bytes", "Resident memory of the recorder", self.resident_bytes as f64),
        ];
        metrics.extend(self.upload.iter().flat_map(|upload| {
            [
                ("upload_sent_segments_total", "Segments uploaded", upload.sent as f64),
                (
                    "upload_dropped_segments_total",
                    "Segments deleted or refused before they were uploaded",
                    upload.dropped as f64,
                ),
                ("upload_backlog_segments", "Segments waiting", upload.backlog as f64),
                (
                    "upload_backlog_bytes",
                    "Space that all that is waiting takes",
                    upload.backlog_bytes as f64,
                ),
                ("upload_failing", "Whether the last try failed", is_set(&upload.error)),
            ]
        }));
        let describe = |(name, help, value): (&str, &str, f64)| {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            format!("# HELP iorec_{name} {help}.\n# TYPE iorec_{name} {kind}\niorec_{name} {value}")
        };
        metrics.into_iter().map(describe).collect::<Vec<_>>().join("\n")
    }
}

/// Adds the rates, and the recorder's own use of the host.
pub struct Meter {
    /// Times, with the events, bytes and CPU seconds until then.
    samples: VecDeque<(Instant, [f64; 3])>,
}

impl Meter {
    pub fn new() -> Self {
        Self { samples: [(Instant::now(), [0.0, 0.0, cpu_seconds()])].into() }
    }

    pub fn is_due(&self) -> bool {
        self.samples.back().is_none_or(|(time, _)| time.elapsed() >= SAMPLE_EVERY)
    }

    pub fn measure(&mut self, status: Status) -> Status {
        let status = self.complete(status);
        self.samples.push_back((Instant::now(), totals(&status)));
        if self.samples.len() > SAMPLES {
            self.samples.pop_front();
        }
        status
    }

    pub fn complete(&self, status: Status) -> Status {
        let pages = read_text("/proc/self/statm")
            .and_then(|sizes| sizes.split(' ').nth(1)?.parse::<u64>().ok());
        let resident_bytes = pages.unwrap_or(0) * rustix::param::page_size() as u64;
        let status = Status {
            pid: std::process::id(),
            cpu_seconds: cpu_seconds(),
            resident_bytes,
            ..status
        };
        let ((since, before), now) = (self.samples[0], totals(&status));
        let rate = |index: usize| (now[index] - before[index]) / since.elapsed().as_secs_f64();
        Status {
            events_per_second: rate(0),
            written_bytes_per_second: rate(1),
            cpu_percent: 100.0 * rate(2),
            ..status
        }
    }
}

fn totals(status: &Status) -> [f64; 3] {
    [status.events as f64, status.written_bytes as f64, status.cpu_seconds]
}

fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}
