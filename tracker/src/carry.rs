//! The earlier rows of whatever is still open, with which the next segment begins.

use iorec_schema::event::{Action, OpenEvent};

use crate::contexts::Namer;
use crate::tracker::Tracker;

/// Bounds memory when I/Os stay open and keep producing rows, as in a requeue storm.
const MAX_ROWS: usize = 1 << 18;

#[derive(Default)]
pub struct Carry {
    pub rows: Vec<OpenEvent>,
}

impl Carry {
    /// Takes what must be kept from the tracker's rows, and drops what no longer has to be.
    pub fn update<N: Namer>(&mut self, tracker: &Tracker<N>) {
        self.rows.retain(|open| open.event.id == 0 || tracker.is_held(open.event.id, open.row));
        let oldest = tracker.oldest_held_row().unwrap_or(i64::MAX);
        tracker.rows.select(
            oldest,
            |row, id| tracker.is_held(id, row),
            |row, mut event| {
                if event.action == Action::Queue {
                    event.value = tracker.q2q_ns(event.id);
                }
                self.rows.push(OpenEvent { row, event });
            },
        );
    }

    /// Keeps a gap or skip row in place of the last one of its kind, which it covers.
    pub fn keep_loss_marker(&mut self, marker: OpenEvent) {
        self.rows.retain(|open| open.event.action != marker.event.action);
        self.rows.push(marker);
    }

    pub fn is_over_limit(&self) -> bool {
        self.rows.len() > MAX_ROWS
    }

    /// Readies the rows for a segment that starts at `start_ns`, and returns when the oldest I/O
    /// among them began.
    pub fn begin_segment(&mut self, start_ns: i64) -> Option<i64> {
        self.rows.sort_by_key(|open| open.row);
        let io_rows = || self.rows.iter().map(|open| open.event).filter(|event| event.id != 0);
        let oldest_ns = io_rows().next().map(|event| event.ts_ns);
        let relevant_from_ns = oldest_ns.unwrap_or(start_ns);
        self.rows.retain(|open| open.event.id != 0 || open.event.loss_end_ns() >= relevant_from_ns);
        oldest_ns
    }

    pub fn contexts_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        self.rows.iter_mut().filter_map(|open| Some(&mut open.event.extent.as_mut()?.context))
    }
}
