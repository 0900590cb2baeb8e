//! What a recording holds, and what it lost.

use crate::engine::{Engine, Query};
use crate::error::Error;

const DEVICES: &str = "SELECT host, device, major || ':' || minor AS number, size_bytes, coalesce(mapper_name, model) AS name, \
    scheduler, coalesce(parent, lower) AS \"on\" FROM devices WHERE recorded ORDER BY host, device";
const SNAPSHOTS: &str = "SELECT host, snapshot, ts, rule, detail FROM triggers ORDER BY host, ts";
const LOSSES: &str = "SELECT host, source, kind, sum(events) AS events, min(ts) AS since FROM loss \
    GROUP BY host, source, kind ORDER BY host, source, kind";

pub struct Info {
    pub runs: Query,
    pub devices: Query,
    pub gaps: Query,
    pub snapshots: Query,
    pub losses: Query,
}

pub fn queries(engine: &Engine) -> Result<Info, Error> {
    engine.recording.require_segments()?;
    Ok(Info {
        runs: Query::new(engine, include_str!("info.sql")),
        devices: Query::new(engine, DEVICES),
        gaps: Query::new(engine, include_str!("gaps.sql")),
        snapshots: Query::new(engine, SNAPSHOTS),
        losses: Query::new(engine, LOSSES),
    })
}
