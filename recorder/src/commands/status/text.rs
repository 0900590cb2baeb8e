//! A recorder's status for people: as one line, and as a table.

use bytesize::ByteSize;
use iorec_schema::rows::reduced;
use iorec_schema::terminal::{Spelling, escape};
use jiff::SignedDuration;

use crate::status::Status;
use crate::upload::UploadState;

pub fn line(status: &Status) -> String {
    let (rate, ring, reach) =
        (status.events_per_second, ByteSize(status.ring_bytes), time(status.ring_reach_seconds));
    let trouble = if status.write_error.is_some() { "CANNOT WRITE, " } else { "" };
    let only = status.reduced.as_ref().map(|name| format!("{name} only, ")).unwrap_or_default();
    let backlog = status.upload.as_ref().map(|upload| format!(", {} to upload", upload.backlog));
    format!(
        "{trouble}{only}{rate:.0} events/s, {} lost, ring {ring} ({reach}){}, CPU {:.1}%, {}",
        status.lost_events,
        backlog.unwrap_or_default(),
        status.cpu_percent,
        ByteSize(status.resident_bytes)
    )
}

pub fn table(status: &Status) -> String {
    let of = |used, limit| format!("{} of {}", ByteSize(used), ByteSize(limit));
    let (recording, uptime) = (&status.recording, time(status.uptime_seconds));
    let write_rate = ByteSize(status.written_bytes_per_second as u64);
    let mut rows = vec![
        ("recording", format!("{recording} on {}, for {uptime} (pid {})", status.host, status.pid)),
        ("events", format!("{}, now {:.0} a second", status.events, status.events_per_second)),
        ("lost", status.lost_events.to_string()),
        (
            "written",
            format!(
                "{} in {} segments, now {write_rate} a second",
                ByteSize(status.written_bytes),
                status.segments
            ),
        ),
        (
            "ring",
            format!(
                "{}, reaching back {}",
                of(status.ring_bytes, status.ring_limit_bytes),
                time(status.ring_reach_seconds)
            ),
        ),
        ("summaries", format!("reaching back {}", time(status.summaries_reach_seconds))),
        (
            "thinned past",
            format!(
                "{}, reaching back {}",
                of(status.thinned_bytes, status.thinned_limit_bytes),
                time(status.thinned_reach_seconds)
            ),
        ),
        (
            "snapshots",
            format!(
                "{}, {}",
                status.snapshots,
                of(status.snapshot_bytes, status.snapshot_limit_bytes)
            ),
        ),
    ];
    let only = |name| format!("to keep to --cpu-budget, {}", reduced::meaning(name));
    rows.extend(status.reduced.as_deref().map(|name| ("reduced", only(name))));
    rows.extend(status.write_error.clone().map(|error| ("write error", error)));
    if let Some(UploadState { sent, dropped, backlog, backlog_bytes, error }) = &status.upload {
        let waiting = format!("{backlog} waiting ({})", ByteSize(*backlog_bytes));
        rows.push(("upload", format!("{sent} segments sent, {waiting}, {dropped} dropped")));
        rows.extend(error.clone().map(|error| ("upload error", error)));
    }
    rows.push((
        "CPU",
        format!("{:.2}% of a core, {:.1} s in all", status.cpu_percent, status.cpu_seconds),
    ));
    rows.push(("memory", format!("{} resident", ByteSize(status.resident_bytes))));
    rows.iter()
        .map(|(name, text)| format!("{name:14}{}", escape(text, Spelling::Rust)))
        .collect::<Vec<_>>()
        .join("\n")
}

fn time(seconds: f64) -> String {
    format!("{:#}", SignedDuration::from_secs(seconds as i64))
}
