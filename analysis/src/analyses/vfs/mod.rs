//! The latency of file operations, and what the slow ones waited for.

pub(crate) mod calls;

use iorec_schema::activity::FileCall;

use self::calls::{Calls, Intervals};
use super::group::{self, Group};
use super::only::Only;
use crate::engine::{Engine, Query};
use crate::error::Error;
use crate::model::filter::Level;
use crate::model::selection::Selection;
use crate::sql::{fill, literal, op_is_among};

/// The histogram cannot tell shorter times apart.
pub const COUNTED_EVERY_NS: i64 = 1_000_000_000;

pub struct Options {
    /// Not [`Group::Owner`].
    pub by: Vec<Group>,
    pub only: Only,
    /// Also groups the summary by periods of this length.
    pub interval_ns: Option<i64>,
    /// How many of the slowest calls to list.
    pub slowest: u32,
}

pub struct Vfs {
    pub summary: Query,
    pub summary_basis: Basis,
    pub histogram: Query,
    /// [`Basis::Counted`] or [`Basis::Kept`].
    pub histogram_basis: Basis,
    pub slowest: Query,
    /// If only one of fsync and fdatasync was chosen, the other's `op` and `count`. Programs' manuals
    /// say fsync for both.
    pub other_sync: Option<Query>,
}

/// The kernel counts all reads, writes, syncs of a file, opens and faults, but not by process or file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// Every call, with times that are the ends of histogram buckets.
    Counted,
    /// The calls that took at least `min_ns`, with exact times.
    Kept { min_ns: i64 },
    /// Every call: exactly from about `min_ns` on, and the shorter ones from the histogram.
    Merged { min_ns: i64 },
    /// In place of that where rows were lost: every call from the histogram.
    Spread,
    /// Each figure twice: as if all the calls under `min_ns` that may be a group's were, and none.
    Ranges { min_ns: i64 },
}

impl Basis {
    /// Whether it knows when each call was made, rather than only in which second.
    pub fn knows_every_time(self) -> bool {
        matches!(self, Self::Merged { min_ns: 0 } | Self::Ranges { min_ns: 0 })
    }

    /// Whether its SQL holds the period itself, and reads from before it.
    pub fn has_own_period(self) -> bool {
        !matches!(self, Self::Counted | Self::Kept { .. })
    }
}

impl Options {
    pub fn check(&self) -> Result<(), Error> {
        if self.by.contains(&Group::Owner) { Err(Error::CallsByOwner) } else { Ok(()) }
    }
}

pub fn queries(engine: &Engine, selection: &Selection, options: &Options) -> Result<Vfs, Error> {
    options.check()?;
    let Options { by, only, interval_ns, .. } = options;
    let who = engine.filter(selection, Level::Above)?.every_layer();
    let anyone = Selection { pids: Vec::new(), comms: Vec::new(), ..selection.clone() };
    let places = engine.filter(&anyone, Level::Above)?.every_layer();
    let needs_rows = selection.is_by_process()
        || !only.files.is_empty()
        || by.iter().any(|group| group.is_unknown_to_histogram());
    let (min_ns, rows) = (calls::kept_from_ns(&engine.recording), group::table("vfs", by));
    let kept =
        format!("(SELECT *, dur_ns AS le_ns, 1 AS count FROM {rows} WHERE dur_ns IS NOT NULL)");
    let (histogram_basis, buckets, plain) = match needs_rows {
        true => (Basis::Kept { min_ns }, &*kept, include_str!("kept.sql")),
        false => (Basis::Counted, "vfs_histogram", include_str!("counted.sql")),
    };
    let terms = [
        ("counted", &*op_is_among(FileCall::COUNTED)),
        ("keys", &group::columns(by).join(", ")),
        ("filter", &only.narrow(&who)),
        ("rows", &rows),
        ("calls", buckets),
        ("limit", &options.slowest.to_string()),
    ];
    let query = |template| Query::new(engine, fill(template, &terms));

    let intervals = interval_ns.map(|length_ns| Intervals { origin_ns: 0, length_ns });
    let calls = Calls { engine, places: &places, only, by, intervals };
    let (summary, summary_basis) = if only.is_everything() && intervals.is_none() {
        (query(plain), histogram_basis)
    } else if needs_rows {
        (calls.ranges(&who)?, Basis::Ranges { min_ns })
    } else if calls::has_lost_rows(&engine.recording) {
        (calls.figures()?, Basis::Spread)
    } else {
        (calls.figures()?, Basis::Merged { min_ns })
    };
    Ok(Vfs {
        summary,
        summary_basis,
        histogram: query(include_str!("histogram.sql")),
        histogram_basis,
        slowest: query(include_str!("slowest.sql")),
        other_sync: other_sync(engine, only, &places),
    })
}

fn other_sync(engine: &Engine, only: &Only, places: &str) -> Option<Query> {
    let other = match ["fsync", "fdatasync"].map(|op| only.has_op(op)) {
        [true, false] => "fdatasync",
        [false, true] => "fsync",
        _ => return None,
    };
    let terms = [("op", &*literal(other)), ("filter", places)];
    Some(Query::new(engine, fill(include_str!("other_sync.sql"), &terms)))
}
