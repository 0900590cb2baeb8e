//! Misaligned I/O and partitions, splits, merges, sizes and sequential access.

use iorec_schema::lack;

use super::bearing;
use crate::contention::is_misaligned_sql;
use crate::engine::{Engine, Query};
use crate::error::Error;
use crate::model::filter::Level;
use crate::model::selection::Selection;
use crate::sql::fill;

pub struct Alignment {
    pub summary: Query,
    /// A histogram for each row of the summary.
    pub sizes: Query,
}

pub fn queries(engine: &Engine, selection: &Selection) -> Result<Alignment, Error> {
    let filter = engine.filter(selection, Level::Block)?;
    engine.recording.require(lack::EXTENTS, "sizes or alignment")?;
    engine.recording.warn_of_lacks(bearing::ON_ALIGNMENT);
    let terms = [
        ("filter", &*filter.every_layer()),
        ("stacks", &*filter.on_stacks()),
        ("is_misaligned", &*is_misaligned_sql("block", "shift")),
    ];
    let query = |template| Query::new(engine, fill(template, &terms));
    Ok(Alignment {
        summary: query(include_str!("alignment.sql")),
        sizes: query(include_str!("alignment_sizes.sql")),
    })
}
