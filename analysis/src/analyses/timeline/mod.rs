//! SQL that reads the events and the thinned past as one, with each I/O once.

use iorec_schema::errno;

use super::group::Group;
use super::only::Only;
use crate::engine::Engine;
use crate::error::Error;
use crate::model::recording::Recording;
use crate::model::stage::Stage;
use crate::sql::{fill, literal};
use crate::time::{Bins, Period};
use crate::warning::Warning;

/// Periods of one length, of which one begins at the origin.
#[derive(Clone, Copy)]
pub struct Steps {
    pub origin_ns: i64,
    pub length_ns: i64,
}

impl Steps {
    pub fn of(bins: Bins) -> Self {
        Self { origin_ns: bins.start_ns, length_ns: bins.bin_ns }
    }

    pub fn every(length_ns: i64) -> Self {
        Self { origin_ns: 0, length_ns }
    }

    /// SQL for the start of a row's step.
    pub fn start(self) -> String {
        format!("to_timestamp_micros({} + step * {})", self.origin_ns / 1000, self.length_ns / 1000)
    }
}

pub struct Timeline<'a>(&'a Recording);

/// What a question needs that the thinned past lacks, if anything.
pub fn lacking(
    engine: &Engine,
    stage: Option<Stage>,
    by: &[Group],
    only: &Only,
) -> Option<&'static str> {
    if !only.files.is_empty() || by.iter().any(|group| matches!(group, Group::File | Group::Dir)) {
        return Some("files");
    }
    stage.filter(|&stage| stage != engine.recording.whole_stage()).map(|_| "such stage")
}

/// The engine to ask: without the thinned past, and with a warning of that, if it lacks something.
pub fn able(engine: &Engine, lacking: Option<&'static str>) -> Result<Engine, Error> {
    let recording = &engine.recording;
    match lacking.filter(|_| !recording.filled.is_empty()) {
        None => Ok(engine.clone()),
        Some(what) if !recording.has_events() => Err(Error::NotInThinned(what)),
        Some(what) => {
            recording.environment.warnings.add([Warning::NotInThinned(what)]);
            engine.events_only()
        }
    }
}

impl<'a> Timeline<'a> {
    /// `None` if the events cover all. Otherwise it warns that detail is reduced.
    pub fn of(recording: &'a Recording) -> Option<Self> {
        recording.warn_of_thinned_past();
        (!recording.filled.is_empty()).then_some(Self(recording))
    }

    /// A query for rows that add up to all I/O that meets `filter`. They have the `keys`, each as in
    /// `expression AS name` or a column's name, and with `steps` also the number of their `step`.
    pub fn ios(&self, keys: &[&str], filter: &str, steps: Option<Steps>) -> String {
        let names = keys.iter().map(|key| key.rsplit(" AS ").next().unwrap_or(key));
        let (keys, names) = (keys.join(", "), Vec::from_iter(names).join(", "));
        let stage = self.0.whole_stage().column();
        let terms = [
            ("keys", &*keys),
            ("names", &names),
            ("filter", filter),
            ("stage", stage),
            ("is_failure", &errno::is_failure_sql()),
            ("is_thinned", &self.holds("ts_ns")),
            ("ended_in_thinned", &self.holds(&format!("ts_ns + {stage} - 1"))),
            ("is_after_thinned", &self.is_after()),
        ];
        let (events, windows) =
            (fill(include_str!("events.sql"), &terms), fill(include_str!("windows.sql"), &terms));
        let parts =
            [("events", events.trim_end()), ("windows", windows.trim_end()), ("names", &names)];
        let Some(Steps { origin_ns, length_ns }) = steps else {
            return fill(include_str!("whole.sql"), &parts);
        };
        let [origin, step] = [origin_ns, length_ns].map(|ns| ns.to_string());
        fill(
            include_str!("steps.sql"),
            &[&parts[..], &[("origin", &origin), ("step", &step)]].concat(),
        )
    }

    /// A table that the thinned past has with the same columns, as a query in brackets.
    pub fn table(&self, name: &str) -> String {
        let is_thinned = self.holds("ts_ns");
        format!(
            "(SELECT * FROM {name} WHERE NOT {is_thinned} UNION ALL SELECT * FROM thinned.{name} WHERE {is_thinned})"
        )
    }

    /// Whether the thinned past stands for that moment of a row's host, on the steady clock.
    pub fn holds(&self, moment: &str) -> String {
        let within =
            |span: &Period| format!("{moment} BETWEEN {} AND {}", span.start_ns, span.end_ns - 1);
        self.by_host(|spans| Vec::from_iter(spans.iter().map(within)).join(" OR "), false)
    }

    fn is_after(&self) -> String {
        self.by_host(|spans| format!("ts_ns >= {}", spans[spans.len() - 1].end_ns), true)
    }

    fn by_host(&self, condition: impl Fn(&[Period]) -> String, otherwise: bool) -> String {
        let hosts = self.0.filled.steady_spans.iter();
        let cases =
            hosts.map(|(host, spans)| format!("WHEN {} THEN {} ", literal(host), condition(spans)));
        format!("(CASE host {}ELSE {otherwise} END)", String::from_iter(cases))
    }
}

/// Percentiles of the rows of [`Timeline::ios`]: estimates only for a group with thinned rows.
pub fn percentile(fraction: f64) -> String {
    format!(
        "CAST(round(CASE WHEN bool_or(is_thinned) THEN least(histogram_percentile(gt_ns, le_ns, weight, {fraction}), max(max_ns)) \
         ELSE percentile(exact_ns, {fraction}) END) AS BIGINT)"
    )
}
