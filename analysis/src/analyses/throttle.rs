//! Who was held back by dirty throttling, io.max, QoS or a full queue.

use crate::engine::{Engine, Query};
use crate::error::Error;
use crate::model::filter::Level;
use crate::model::selection::Selection;
use crate::sql::{fill, quote};

#[derive(Default)]
pub struct Options {
    /// Of [`iorec_schema::activity::throttle_kind`]. Empty for all.
    pub kinds: Vec<String>,
    /// Lists each wait of at least this length, instead of totals.
    pub min_ns: Option<i64>,
}

pub fn query(engine: &Engine, selection: &Selection, options: &Options) -> Result<Query, Error> {
    let mut filter = engine.filter(selection, Level::Above)?.every_layer();
    if !options.kinds.is_empty() {
        let kinds: Vec<_> = options.kinds.iter().map(|kind| quote(kind)).collect();
        filter += &format!(" AND kind IN ({})", kinds.join(", "));
    }
    let sql = match options.min_ns {
        Some(min_ns) => fill(
            include_str!("throttle_waits.sql"),
            &[("filter", &filter), ("min", &min_ns.to_string())],
        ),
        None => fill(include_str!("throttle.sql"), &[("filter", &filter)]),
    };
    Ok(Query::new(engine, sql))
}
