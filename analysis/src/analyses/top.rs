//! Ranks processes, owners, files, cgroups or devices by their I/O.

use super::group::{self, Group};
use crate::engine::{Engine, Query};
use crate::error::Error;
use crate::model::filter::{Layer, Level};
use crate::model::selection::Selection;
use crate::sql::{fill, quote};

pub struct Options {
    pub by: Vec<Group>,
    pub sort: Ranking,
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
    let filter = engine.filter(selection, Level::Block)?;
    let recorded = engine.recording.coverage().into_iter().map(|(host, coverage)| {
        format!("({}, {:.9}, {})", quote(host), coverage.recorded_ns as f64 / 1e9, coverage.end_ns)
    });
    let recorded: Vec<_> = recorded.collect();
    let ranking = match options.sort {
        Ranking::Iops => "iops",
        Ranking::Bytes => "bytes_per_s",
        Ranking::Latency => "mean_ns",
        Ranking::Depth => "depth",
    };
    let sql = fill(
        include_str!("top.sql"),
        &[
            ("recorded", &recorded.join(", ")),
            ("keys", &group::columns(&options.by).join(", ")),
            ("filter", &group::condition(&options.by, &filter, Layer::Top)),
            ("ranking", ranking),
            ("limit", &options.limit.map(|limit| format!("\nLIMIT {limit}")).unwrap_or_default()),
        ],
    );
    Ok(Query::new(engine, sql))
}
