//! Ranks processes, owners, files, cgroups or devices by their I/O.

use iorec_schema::lack;

use super::bearing;
use super::group::{self, Group};
use super::only::Only;
use super::timeline::{self, Steps, Timeline};
use crate::engine::{Engine, Query};
use crate::error::Error;
use crate::model::filter::{Layer, Level};
use crate::model::recording::Recording;
use crate::model::selection::Selection;
use crate::sql::{fill, literal, quote};
use crate::time::Period;

pub struct Options {
    pub by: Vec<Group>,
    pub only: Only,
    /// Ranks each period of this length by itself.
    pub interval_ns: Option<i64>,
    pub sort: Ranking,
    /// Rows in all, or for each period.
    pub limit: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ranking {
    Iops,
    Bytes,
    Latency,
    Depth,
}

pub fn query(engine: &Engine, selection: &Selection, options: &Options) -> Result<Query, Error> {
    let engine =
        &timeline::able(engine, timeline::lacking(engine, None, &options.by, &options.only))?;
    let filter = engine.filter(selection, Level::Block)?;
    let filter = options.only.narrow(&group::condition(&options.by, &filter, Layer::Top));
    if options.interval_ns.is_some() {
        engine.recording.require(lack::TIMES, "a ranking by interval")?;
    }
    engine.recording.warn_of_lacks(bearing::ON_LOAD);
    let ranking = match options.sort {
        Ranking::Iops => "iops",
        Ranking::Bytes => "bytes_per_s",
        Ranking::Latency => "mean_ns",
        Ranking::Depth => "depth",
    };
    let (io, keys) = (group::table("io", &options.by), group::columns(&options.by));
    let (all_keys, own_keys) = (keys.join(", "), keys[1..].join(", "));
    let steps = options.interval_ns.map(Steps::every);
    let ios = Timeline::of(&engine.recording).map(|timeline| timeline.ios(&keys, &filter, steps));
    let [whole, by_interval] = match ios {
        Some(_) => [include_str!("timeline/top.sql"), include_str!("timeline/top_intervals.sql")],
        None => [include_str!("top.sql"), include_str!("top_intervals.sql")],
    };
    let terms = [
        ("io", &*io),
        ("ios", &ios.unwrap_or_default()),
        ("p99", &timeline::percentile(0.99)),
        ("keys", &all_keys),
        ("filter", &filter),
        ("ranking", ranking),
        ("latency", engine.recording.whole_stage().column()),
    ];
    let sql = match options.interval_ns {
        None => {
            let limit = options.limit.map(|limit| format!("\nLIMIT {limit}")).unwrap_or_default();
            let own = [("recorded", &*totals(&engine.recording)), ("limit", &limit)];
            fill(whole, &[&terms[..], &own].concat())
        }
        Some(ns) => {
            let limit = options.limit.map(|n| format!("\nWHERE place <= {n}")).unwrap_or_default();
            let own = [
                ("spans", &*spans(&engine.recording)),
                ("step_us", &(ns / 1000).to_string()),
                ("own_keys", &own_keys),
                ("limit", &limit),
            ];
            fill(by_interval, &[&terms[..], &own].concat())
        }
    };
    Ok(Query::new(engine, sql))
}

/// Rows of a host, the seconds that it recorded, and their end.
fn totals(recording: &Recording) -> String {
    let rows = recording.coverage().into_iter().map(|(host, coverage)| {
        let known_ns =
            if recording.is_without(host, lack::TIMES) { 0 } else { coverage.recorded_ns };
        format!("({}, {:.9}, {})", quote(host), known_ns as f64 / 1e9, coverage.end_ns)
    });
    Vec::from_iter(rows).join(", ")
}

/// Rows of a host, and the start and end in microseconds of a time that it recorded without a break.
fn spans(recording: &Recording) -> String {
    let periods = recording.segments().map(|segment| {
        let Period { start_ns, end_ns } = segment.period().within(recording.period);
        (segment.host(), start_ns / 1000, end_ns / 1000)
    });
    let mut spans = Vec::from_iter(periods);
    spans.sort_unstable();
    spans.dedup_by(|(host, start, end), (earlier_host, _, earlier_end)| {
        let is_joined = host == earlier_host && start <= earlier_end;
        if is_joined {
            *earlier_end = *end.max(earlier_end);
        }
        is_joined
    });
    let rows =
        spans.iter().map(|(host, start, end)| format!("({}, {start}, {end})", literal(host)));
    Vec::from_iter(rows).join(", ")
}
