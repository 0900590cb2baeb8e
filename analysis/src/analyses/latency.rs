//! Latency percentiles and histograms.

use iorec_schema::lack;

use super::bearing;
use super::group::{self, Group};
use super::only::Only;
use super::timeline::{self, Steps, Timeline};
use crate::engine::{Engine, Query};
use crate::error::Error;
use crate::model::filter::{Layer, Level};
use crate::model::selection::Selection;
use crate::model::stage::Stage;
use crate::sql::fill;

pub struct Options {
    pub by: Vec<Group>,
    pub only: Only,
    /// Also groups by periods of this length.
    pub interval_ns: Option<i64>,
    /// By default, the longest that the whole recording measures.
    pub stage: Option<Stage>,
}

pub struct Latency {
    pub percentiles: Query,
    pub histogram: Query,
}

pub fn queries(
    engine: &Engine,
    selection: &Selection,
    options: &Options,
) -> Result<Latency, Error> {
    let engine = &timeline::able(
        engine,
        timeline::lacking(engine, options.stage, &options.by, &options.only),
    )?;
    if options.interval_ns.is_some() {
        engine.recording.require(lack::TIMES, "latencies by interval")?;
    }
    engine.recording.warn_of_lacks(bearing::ON_LATENCY);
    let stage = options.stage.unwrap_or(engine.recording.whole_stage());
    let layer = match stage {
        Stage::Q2c | Stage::Device => Layer::Top,
        Stage::Q2d | Stage::D2c => Layer::Requests,
    };
    let filter = group::condition(&options.by, &engine.filter(selection, Level::Block)?, layer);
    let filter = options.only.narrow(&filter);
    if let Some(timeline) = Timeline::of(&engine.recording) {
        let query = |template| Query::new(engine, over(&timeline, template, options, &filter));
        return Ok(Latency {
            percentiles: query(include_str!("timeline/latency.sql")),
            histogram: query(include_str!("timeline/histogram.sql")),
        });
    }
    let query = |template| Query::new(engine, sql(template, options, stage, &filter));
    Ok(Latency {
        percentiles: query(include_str!("latency.sql")),
        histogram: query(include_str!("histogram.sql")),
    })
}

fn sql(template: &str, options: &Options, stage: Stage, filter: &str) -> String {
    let mut names = group::columns(&options.by);
    let mut keys: Vec<_> = names.iter().map(|&name| name.to_owned()).collect();
    if let Some(ns) = options.interval_ns {
        names.insert(1, "ts");
        keys.insert(1, format!("date_bin(INTERVAL '{} microseconds', ts) AS ts", ns / 1000));
    }
    let positions: Vec<_> = (1..=names.len()).map(|position| position.to_string()).collect();
    let (keys, names, positions) = (keys.join(", "), names.join(", "), positions.join(", "));
    fill(
        template,
        &[
            ("io", &group::table("io", &options.by)),
            ("keys", &keys),
            ("names", &names),
            ("positions", &positions),
            ("stage", stage.column()),
            ("filter", filter),
        ],
    )
}

fn over(timeline: &Timeline, template: &str, options: &Options, filter: &str) -> String {
    const PERCENTILES: [(f64, &str); 5] =
        [(0.5, "p50"), (0.9, "p90"), (0.99, "p99"), (0.999, "p99_9"), (0.9999, "p99_99")];
    let (mut names, steps) = (group::columns(&options.by), options.interval_ns.map(Steps::every));
    let ios = timeline.ios(&names, filter, steps);
    let mut keys = Vec::from_iter(names.iter().map(|&name| name.to_owned()));
    if let Some(steps) = steps {
        names.insert(1, "ts");
        keys.insert(1, format!("{} AS ts", steps.start()));
    }
    let percentiles = PERCENTILES
        .map(|(fraction, name)| format!("{} AS {name}_ns", timeline::percentile(fraction)));
    let positions = Vec::from_iter((1..=names.len()).map(|position| position.to_string()));
    fill(
        template,
        &[
            ("ios", &ios),
            ("keys", &keys.join(", ")),
            ("names", &names.join(", ")),
            ("positions", &positions.join(", ")),
            ("percentiles", &percentiles.join(",\n       ")),
        ],
    )
}
