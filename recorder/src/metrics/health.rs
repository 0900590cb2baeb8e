//! A recorder's status in Prometheus's text format.

use jiff::Timestamp;

use super::page::Page;
use crate::status::Status;

/// A name without its prefix, what it means, and its value.
type Metric = (&'static str, &'static str, f64);

/// `status` is `None` if no recorder answered.
pub fn health(status: Option<&Status>, now: Timestamp) -> String {
    let mut page = Page::default();
    write_health(&mut page, status, now);
    page.text
}

pub fn write_health(page: &mut Page, status: Option<&Status>, now: Timestamp) {
    page.single("up", "Whether a recorder answered", u8::from(status.is_some()));
    page.single("status_timestamp_seconds", "When it was asked, in Unix time", now.as_second());
    for (name, help, value) in status.into_iter().flat_map(figures) {
        page.single(name, help, value);
    }
}

fn figures(status: &Status) -> Vec<Metric> {
    let is_set = |text: &Option<String>| f64::from(u8::from(text.is_some()));
    let mut metrics = vec![
        ("uptime_seconds", "Time since recording began", status.uptime_seconds),
        ("events_total", "Events recorded", status.events as f64),
        ("events_per_second", "Events over the last few seconds", status.events_per_second),
        ("lost_events_total", "Events known to be missing", status.lost_events as f64),
        ("segments_total", "Segments sealed", status.segments as f64),
        ("written_bytes_total", "Space that sealed segments took", status.written_bytes as f64),
        (
            "written_bytes_per_second",
            "The same over the last few seconds",
            status.written_bytes_per_second,
        ),
        (
            "write_failing",
            "Whether the last segment could not be written",
            is_set(&status.write_error),
        ),
        ("reduced", "Whether --cpu-budget is holding it to less detail", is_set(&status.reduced)),
        ("ring_bytes", "Space that sealed segments and summaries take", status.ring_bytes as f64),
        ("ring_limit_bytes", "The --keep setting", status.ring_limit_bytes as f64),
        ("ring_reach_seconds", "Age of the oldest segment", status.ring_reach_seconds),
        ("summaries_reach_seconds", "Age of the oldest summary", status.summaries_reach_seconds),
        ("thinned_bytes", "Space that the thinned past takes", status.thinned_bytes as f64),
        ("thinned_limit_bytes", "The --keep-thinned setting", status.thinned_limit_bytes as f64),
        ("thinned_reach_seconds", "Age of its oldest piece", status.thinned_reach_seconds),
        (
            "rules_fired_total",
            "Times that a rule of --snapshot-on fired",
            status.rules_fired as f64,
        ),
        ("snapshots", "Snapshots kept", status.snapshots as f64),
        ("snapshot_bytes", "Space that they take", status.snapshot_bytes as f64),
        (
            "snapshot_limit_bytes",
            "The --keep-snapshots setting",
            status.snapshot_limit_bytes as f64,
        ),
        ("cpu_seconds_total", "CPU time of the recorder, without its probes'", status.cpu_seconds),
        ("resident_bytes", "Resident memory of the recorder", status.resident_bytes as f64),
    ];
    metrics.extend(status.upload.iter().flat_map(|upload| {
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
    metrics
}
