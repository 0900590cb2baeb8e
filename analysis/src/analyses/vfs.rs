//! The latency of file operations, and what the slow ones waited for.

use iorec_schema::activity::FileCall;

use super::group::{self, Group};
use crate::engine::{Engine, Query};
use crate::error::Error;
use crate::model::filter::Level;
use crate::model::selection::Selection;
use crate::sql::{fill, op_is_among};

pub struct Options {
    /// Not [`Group::Owner`].
    pub by: Vec<Group>,
    /// How many of the slowest calls to list.
    pub slowest: u32,
}

pub struct Vfs {
    pub summary: Query,
    pub histogram: Query,
    pub slowest: Query,
    /// What the summary and the histogram are of.
    pub basis: Basis,
}

/// The kernel counts all reads, writes, syncs of a file, opens and faults, but not by process or file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// Every call, with times that are the ends of histogram buckets.
    Counted,
    /// The calls that took at least `min_ns`, with exact times.
    Kept { min_ns: i64 },
}

impl Options {
    pub fn check(&self) -> Result<(), Error> {
        if self.by.contains(&Group::Owner) { Err(Error::CallsByOwner) } else { Ok(()) }
    }
}

pub fn queries(engine: &Engine, selection: &Selection, options: &Options) -> Result<Vfs, Error> {
    options.check()?;
    let filter = engine.filter(selection, Level::Above)?.every_layer();
    let needs_rows = selection.is_by_process()
        || options.by.iter().any(|group| matches!(group, Group::Process | Group::File));
    let limits = engine.recording.segments().filter_map(|segment| segment.files.marker.vfs_min_ns);
    let (basis, calls, summary) = match needs_rows {
        true => (
            Basis::Kept { min_ns: limits.max().unwrap_or(0) },
            "(SELECT *, dur_ns AS le_ns, 1 AS count FROM vfs WHERE dur_ns IS NOT NULL)",
            include_str!("vfs_kept.sql"),
        ),
        false => (Basis::Counted, "vfs_histogram", include_str!("vfs.sql")),
    };
    let (keys, limit) = (group::columns(&options.by).join(", "), options.slowest.to_string());
    let counted = op_is_among(FileCall::COUNTED);
    let terms = [
        ("counted", &*counted),
        ("keys", &*keys),
        ("filter", &filter),
        ("calls", calls),
        ("limit", &limit),
    ];
    let query = |template| Query::new(engine, fill(template, &terms));
    Ok(Vfs {
        summary: query(summary),
        histogram: query(include_str!("vfs_histogram.sql")),
        slowest: query(include_str!("vfs_slowest.sql")),
        basis,
    })
}
