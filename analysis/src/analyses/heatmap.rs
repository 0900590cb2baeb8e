//! Counts of I/Os by time and latency.

use iorec_schema::lack;
use jiff::Timestamp;
use serde::Deserialize;

use super::bearing;
use super::only::Only;
use super::timeline::{self, Steps, Timeline};
use crate::engine::{Engine, Query};
use crate::error::Error;
use crate::model::filter::Level;
use crate::model::selection::Selection;
use crate::model::stage::Stage;
use crate::sql::{fill, timestamp};
use crate::time::{self, Bins};

pub struct Options {
    /// By default, the longest that the whole recording measures.
    pub stage: Option<Stage>,
    pub most_bins: usize,
}

pub struct Heatmap {
    pub query: Query,
    pub stage: Stage,
    pub bins: Bins,
}

/// A row of the query.
#[derive(Deserialize)]
pub struct Cell {
    pub host: String,
    pub device: String,
    ts: String,
    /// A power of two, up to twice which the latencies go.
    pub ge_ns: i64,
    pub count: i64,
}

pub fn query(engine: &Engine, selection: &Selection, options: &Options) -> Result<Heatmap, Error> {
    let engine =
        &timeline::able(engine, timeline::lacking(engine, options.stage, &[], &Only::default()))?;
    let filter = engine.filter(selection, Level::Block)?;
    engine.recording.require(lack::TIMES, "a heat map")?;
    engine.recording.warn_of_lacks(bearing::ON_STAGES);
    let stage = options.stage.unwrap_or(engine.recording.whole_stage());
    let bins = Bins::over(engine.recording.recorded_period_on(&selection.hosts), options.most_bins);
    if let Some(timeline) = Timeline::of(&engine.recording) {
        let ios = timeline.ios(&["host", "device"], &filter.every_layer(), Some(Steps::of(bins)));
        let sql = fill(
            include_str!("timeline/heatmap.sql"),
            &[("ios", &ios), ("ts", &Steps::of(bins).start())],
        );
        return Ok(Heatmap { query: Query::new(engine, sql), stage, bins });
    }
    let sql = fill(
        include_str!("heatmap.sql"),
        &[
            ("bin", &(bins.bin_ns / 1000).to_string()),
            ("start", &timestamp(bins.start_ns)),
            ("stage", stage.column()),
            ("filter", &filter.every_layer()),
        ],
    );
    Ok(Heatmap { query: Query::new(engine, sql), stage, bins })
}

impl Cell {
    pub fn bin(&self, bins: Bins) -> usize {
        bins.index(self.ts.parse::<Timestamp>().map_or(bins.start_ns, time::nanoseconds))
    }
}
