//! The flushers' passes.

use crate::engine::{Engine, Query};
use crate::error::Error;
use crate::model::filter::Level;
use crate::model::selection::Selection;
use crate::sql::fill;

const FOR_PROGRAMS: &str = "host, ts, device, pages, reason, dur_ns, open_ns, cgroup";
const FOR_PEOPLE: &str = r#"host, ts AS "TIME", device AS "DEVICE", pages AS "PAGES", reason AS "REASON",
    CAST(dur_ns / 1e6 AS DECIMAL(18, 3)) AS ms, open_ns, cgroup AS "CGROUP""#;

pub struct Writeback {
    pub passes: Query,
    /// The same with headings and units for reading.
    pub passes_for_people: Query,
    pub totals: Query,
}

pub fn queries(engine: &Engine, selection: &Selection) -> Result<Writeback, Error> {
    let filter = engine.filter(selection, Level::Above)?.every_layer();
    let query = |template, columns| {
        Query::new(engine, fill(template, &[("columns", columns), ("filter", &filter)]))
    };
    Ok(Writeback {
        passes: query(include_str!("writeback.sql"), FOR_PROGRAMS),
        passes_for_people: query(include_str!("writeback.sql"), FOR_PEOPLE),
        totals: query(include_str!("writeback_totals.sql"), ""),
    })
}
