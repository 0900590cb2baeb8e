//! What a recording holds, and what it lost.

use std::collections::BTreeSet;

use datafusion::arrow::datatypes::DataType;
use iorec_schema::subject;
use serde_json::json;

use crate::engine::{Answer, Engine, Query, tables};
use crate::error::Error;
use crate::warning::Warning;

const DEVICES: &str = "SELECT host, device, major || ':' || minor AS number, size_bytes, coalesce(mapper_name, model) AS name, \
    scheduler, coalesce(parent, lower) AS \"on\", cloud_volume, mount_points FROM devices WHERE recorded ORDER BY host, device";
const SNAPSHOTS: &str = "SELECT host, snapshot, ts, rule, detail FROM triggers ORDER BY host, ts";
const THINNED: &str = "SELECT host, min(ts) AS since, sum(dur_ns) AS recorded_ns, count(*) AS pieces, sum(bytes) AS bytes \
    FROM thinned.segments GROUP BY host ORDER BY host";
const LOSSES: &str = "SELECT host, source, kind, sum(events) AS events, min(ts) AS since FROM loss \
    GROUP BY host, source, kind ORDER BY host, source, kind";

pub struct Info {
    pub runs: Query,
    pub devices: Query,
    pub gaps: Query,
    pub snapshots: Query,
    pub losses: Query,
    /// `None` if the period has none.
    pub thinned_past: Option<Query>,
    /// A row for each subject that some segment of a host lacks.
    pub not_recorded: Answer,
    /// The standing ones, which other commands only sum up, and all that an import lacks.
    pub warnings: Vec<Warning>,
}

pub fn queries(engine: &Engine) -> Result<Info, Error> {
    if !engine.recording.has_pieces() {
        engine.recording.require_segments()?;
    }
    let mut warnings = engine.recording.warnings_to_sum_up(engine.zone());
    warnings.retain(Warning::is_standing);
    warnings.extend(engine.recording.all_lacks());
    Ok(Info {
        runs: Query::new(engine, include_str!("info.sql")),
        devices: Query::new(engine, DEVICES),
        gaps: Query::new(engine, include_str!("gaps.sql")),
        snapshots: Query::new(engine, SNAPSHOTS),
        losses: Query::new(engine, LOSSES),
        thinned_past: engine.recording.has_pieces().then(|| Query::new(engine, THINNED)),
        not_recorded: not_recorded(engine)?,
        warnings,
    })
}

fn not_recorded(engine: &Engine) -> Result<Answer, Error> {
    let mut lacking = BTreeSet::new();
    for segment in engine.recording.segments() {
        let lacks = |&index: &usize| !segment.files.marker.has_recorded(subject::ALL[index].0);
        lacking.extend((0..subject::ALL.len()).filter(lacks).map(|index| (segment.host(), index)));
    }
    let rows = lacking.into_iter().map(|(host, index)| {
        let (subject, meaning) = subject::ALL[index];
        let tables = tables::needing(subject).join(" ");
        json!({"host": host, "subject": subject, "meaning": meaning, "missing_from": Some(&tables).filter(|names| !names.is_empty())})
    });
    let columns = ["host", "subject", "meaning", "missing_from"].map(|name| (name, DataType::Utf8));
    Answer::of(&columns, &Vec::from_iter(rows))
}
