//! Counts what a run has lost, for the `loss` table.

use std::collections::BTreeMap;

use iorec_schema::rows::Loss;

/// Rows kept apart for each cause and kind. Later ones widen the last.
const MAX_ROWS: usize = 256;

/// What no segment on disk tells of yet.
#[derive(Default)]
pub struct Losses {
    rows: BTreeMap<(&'static str, &'static str), Vec<Loss>>,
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

    pub fn rows(&self) -> impl Iterator<Item = &Loss> {
        self.rows.values().flatten()
    }

    /// For when its rows have been written.
    pub fn clear(&mut self) {
        self.rows.clear();
    }
}
