//! What the lack of a finding rests on: what was checked, what is usual, and what was lost.

use iorec_schema::subject;
use serde_json::{Value, json};

use super::causes::{self, Cause};
use crate::analyses::timeline::{Timeline, percentile};
use crate::diagnosis::{Diagnosis, Note};
use crate::engine::{Answer, Engine};
use crate::error::Error;
use crate::model::filter::{Filter, Level};
use crate::model::recording::{Recording, Segment};
use crate::model::selection::Selection;
use crate::sql::fill;
use crate::text::duration;
use crate::warning::Warning;

/// Less than this between two runs of a recorder is not worth a word.
const LEAST_GAP_NS: i64 = 1_000_000_000;

pub fn summary(engine: &Engine, diagnosis: &Diagnosis) -> Value {
    let recording = &*engine.recording;
    let checks = causes::ALL.iter().map(|cause| {
        let (state, why) = check(cause, recording, &diagnosis.notes);
        let is_found = diagnosis.findings.iter().any(|finding| finding.cause == cause.name);
        let (state, why) = if is_found { ("found", None) } else { (state, why) };
        json!({ "cause": cause.name, "title": cause.title, "state": state, "why": why })
    });
    // A running recorder may have deleted a segment while it was being read.
    let pending = recording.environment.warnings.take();
    recording.environment.warnings.add(pending.clone());
    let arisen = pending.iter().filter(|warning| {
        matches!(warning, Warning::DeletedSegment { .. } | Warning::DamagedFile { .. })
    });
    let lost = diagnosis.warnings.iter().filter(|warning| is_loss(warning));
    let lost = Vec::from_iter(lost.chain(arisen).map(Warning::to_string).chain(gaps(recording)));
    // Another tool's capture need not say what it dropped.
    let (loss, words) = match (lost.is_empty(), !recording.segments().any(Segment::is_imported)) {
        (false, _) => ("some", "Some of what happened is missing from the recording."),
        (true, true) => {
            ("none", "Nothing was lost: no event was dropped, and no segment is missing.")
        }
        (true, false) => {
            ("unknown", "The capture shows no loss, but another tool made it, and may not tell.")
        }
    };
    json!({ "checks": Vec::from_iter(checks), "loss": loss, "loss_in_words": words, "lost": lost })
}

/// `checked`, `partly` or `unchecked`, and why it is not the first.
fn check(cause: &Cause, recording: &Recording, notes: &[Note]) -> (&'static str, Option<String>) {
    let lack = |segment: &Segment| match &segment.files.marker {
        marker if !marker.has_recorded(cause.needs) => {
            Some(format!("not recorded: {}", subject::meaning(cause.needs)))
        }
        marker if marker.is_lite() && !cause.is_in_driver => Some(match &marker.imported_from {
            Some(tool) => format!("the {tool} trace does not show the time before the driver"),
            None if marker.reduced.is_some() => {
                "cut down to whole requests by --cpu-budget".to_owned()
            }
            None => "recorded with --detail lite".to_owned(),
        }),
        _ => None,
    };
    let is_partial =
        |note: &Note| matches!(note, Note::OnlyCgroup { .. } | Note::OnlyPartition { .. });
    let is_of_disk = cause.needs == subject::BLOCK;
    match recording.segments().find_map(lack) {
        Some(why) if recording.segments().all(|it| lack(it).is_some()) => ("unchecked", Some(why)),
        Some(why) => ("partly", Some(format!("on some hosts or at some times, {why}"))),
        None if is_of_disk && notes.contains(&Note::NoDiskIo) => {
            ("unchecked", Some("no I/O was seen to go through a disk".into()))
        }
        None if is_of_disk && notes.iter().any(is_partial) => {
            ("partly", Some("only one cgroup or partition was recorded".into()))
        }
        None if is_of_disk && recording.may_hide_waits() => {
            ("partly", Some("the imported trace can hide that one I/O waited for another".into()))
        }
        None if cause.name == "slow_flush" && !recording.hiding_flushes().is_empty() => {
            ("partly", Some("the imported trace does not show who waited for a flush".into()))
        }
        None if notes.contains(&Note::Thinned) => {
            ("partly", Some("brief or mild trouble may not show in the thinned past".into()))
        }
        None => ("checked", None),
    }
}

fn is_loss(warning: &Warning) -> bool {
    matches!(
        warning,
        Warning::DamagedSegment { .. }
            | Warning::MissingSegments { .. }
            | Warning::LostEvents { .. }
            | Warning::MissingCpu { .. }
    )
}

/// The times at which no recorder ran, between each host's first segment and its last.
fn gaps(recording: &Recording) -> impl Iterator<Item = String> {
    recording.coverage().into_iter().filter_map(|(host, coverage)| {
        let whole = recording.recorded_period_on(&[host.to_owned()]);
        let gap_ns = whole.length_ns() - coverage.recorded_ns;
        (gap_ns >= LEAST_GAP_NS)
            .then(|| format!("{host} has no data for {} of this period", duration(gap_ns as f64)))
    })
}

/// The count and percentiles of each disk's operations, the busiest first. It takes a pass over `io`.
pub async fn usual_latency(engine: &Engine, selection: &Selection) -> Result<Value, Error> {
    let filter = Filter::lenient(selection, &engine.recording, Level::Block).0;
    let sql = usual_sql(&engine.recording, &filter.every_layer());
    usual(&engine.answer(&sql).await?, &sql)
}

pub(super) fn usual(answer: &Answer, sql: &str) -> Result<Value, Error> {
    Ok(json!({ "rows": answer.rows()?, "sql": sql }))
}

pub(super) fn usual_sql(recording: &Recording, filter: &str) -> String {
    let stage = recording.whole_stage().column();
    let (rows, [p50, p99]) = match Timeline::of(recording) {
        Some(all) => {
            (all.ios(&["host", "device", "op"], filter, None), [0.5, 0.99].map(percentile))
        }
        None => (
            format!(
                "  SELECT host, device, op, 1 AS measured, {stage} AS max_ns, false AS is_thinned\n  \
                 FROM io WHERE {stage} IS NOT NULL AND {filter}"
            ),
            [0.5, 0.99].map(|share| format!("CAST(percentile(max_ns, {share}) AS BIGINT)")),
        ),
    };
    fill(include_str!("usual.sql"), &[("rows", &rows), ("p50", &p50), ("p99", &p99)])
}
