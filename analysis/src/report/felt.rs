//! The latency that a task felt: an I/O's own, and the time for which io.max held it before Q.
//!
//! wbt, iolatency, iocost and the wait for a tag come after Q, so Q2C has them already. So it has
//! the holds of what remains of a split I/O.

use iorec_schema::subject;

use crate::engine::Engine;
use crate::error::Error;
use crate::model::recording::Recording;
use crate::model::stage::Stage;

const HOLDS: &str = "FROM throttle WHERE kind = 'io_max' AND io_id IS NOT NULL AND dur_ns > 0";

/// SQL to put into queries over `io`.
#[derive(Clone, Copy)]
pub struct Felt {
    stage: Stage,
    /// If not, [`Self::table`] is plain `io`.
    pub has_holds: bool,
}

impl Felt {
    /// It reads `throttle` up to its first hold, to spare most recordings a join.
    pub async fn of(engine: &Engine) -> Result<Self, Error> {
        let has_holds = engine.recording.has_any(subject::IO_MAX)
            && !engine.answer(&format!("SELECT io_id {HOLDS} LIMIT 1")).await?.rows()?.is_empty();
        Ok(Self { stage: engine.recording.whole_stage(), has_holds })
    }

    /// For a query that must have `held_ns`, whatever the recording holds.
    pub fn with_any_holds(recording: &Recording) -> Self {
        Self { stage: recording.whole_stage(), has_holds: true }
    }

    /// What follows FROM. The holds are on the left, as that side of a join is held in memory.
    pub fn table(self) -> String {
        if !self.has_holds {
            return "io".into();
        }
        format!(
            "(SELECT io.*, CASE WHEN held_since_ns < ts_ns THEN ts_ns - held_since_ns END AS held_ns\n      \
             FROM (SELECT io_id AS held_id, min(ts_ns) AS held_since_ns {HOLDS} GROUP BY 1)\n      \
             RIGHT JOIN io ON held_id = io_id) AS io"
        )
    }

    /// NULL for an I/O that was not seen to be held.
    pub fn held_ns(self) -> &'static str {
        if self.has_holds { "held_ns" } else { "CAST(NULL AS BIGINT)" }
    }

    /// NULL for an I/O that has no latency.
    pub fn latency_ns(self) -> String {
        match (self.stage.column(), self.has_holds) {
            (own, true) => format!("({own} + coalesce(held_ns, 0))"),
            (own, false) => own.into(),
        }
    }
}

/// The row of a heat map. There are two to each doubling, as in the thinned past: row `b` has
/// `edge(b) < ns <= edge(b + 1)`.
pub fn bucket(ns: &str) -> String {
    let below = format!("CAST(greatest({ns}, 2) - 1 AS DOUBLE)");
    format!(
        "CASE WHEN {ns} IS NOT NULL THEN CAST(floor(log2({below})) + floor(log2({below} / 1.5)) + 1 AS BIGINT) END"
    )
}

/// The same for one latency.
#[inline(always)]
pub fn bucket_of(ns: i64) -> u8 {
    let below = ns.max(2) as u64 - 1;
    2 * below.ilog2() as u8 + u8::from(2 * below >= 3 << below.ilog2())
}

pub fn edge(bucket: i64) -> f64 {
    2f64.powi((bucket / 2) as i32) * if bucket % 2 == 1 { 1.5 } else { 1.0 }
}
