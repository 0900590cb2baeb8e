//! Counts what a run has lost, for the `loss` table.

use std::collections::BTreeMap;

use iorec_schema::rows::{Loss, loss_source};

/// Rows kept apart for each cause and kind. Later ones widen the last.
const MAX_ROWS: usize = 256;

/// What no segment on disk tells of yet.
#[derive(Default)]
pub struct Losses {
    rows: BTreeMap<(&'static str, &'static str), Vec<Loss>>,
    /// Probe runs skipped in the previous segment.
    last_skipped: i64,
}

impl Losses {
    pub fn add(
        &mut self,
        source: &'static str,
        kind: &'static str,
        during: (i64, i64),
        events: i64,
    ) {
        let (start_ts_ns, end_ts_ns) = during;
        let rows = self.rows.entry((source, kind)).or_default();
        let is_full = rows.len() >= MAX_ROWS;
        match rows.last_mut() {
            Some(last) if is_full || start_ts_ns <= last.end_ts_ns => {
                last.start_ts_ns = start_ts_ns.min(last.start_ts_ns);
                last.end_ts_ns = end_ts_ns.max(last.end_ts_ns);
                last.events += events;
            }
            _ => rows.push(Loss {
                start_ts_ns,
                end_ts_ns,
                source: source.into(),
                kind: kind.into(),
                events,
            }),
        }
    }

    /// How many missed ends the skipped probe runs can explain. Call it once for each segment.
    pub fn take_explained(&mut self) -> i64 {
        let skips = self.rows().filter(|loss| loss.source == loss_source::PROBE_SKIPPED);
        let skipped: i64 = skips.map(|loss| loss.events).sum();
        // A skip late in one segment shows early in the next.
        skipped + std::mem::replace(&mut self.last_skipped, skipped)
    }

    pub fn rows(&self) -> impl Iterator<Item = &Loss> {
        self.rows.values().flatten()
    }

    /// For when its rows have been written.
    pub fn clear(&mut self) {
        self.rows.clear();
    }
}
