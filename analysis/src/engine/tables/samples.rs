//! The columns that say what a row of the thinned past stands for.

use datafusion::arrow::array::ArrayRef;
use iorec_schema::thinned::Sample;

use super::added;
use super::column::{self, ColumnDoc, SqlType};
use crate::model::recording::names::Names;

const COLUMNS: [(&str, SqlType, &str); 4] = [
    (
        "stands_for",
        SqlType::Integer,
        "How many rows it stands for: itself, and shorter ones like it in its window.",
    ),
    ("total_ns", SqlType::Integer, "All of their time."),
    ("span_ts", SqlType::Timestamp, "When the first of them began."),
    ("span_ns", SqlType::Integer, "From then until the last of them ended."),
];

/// A table's own, and then these if it `is_sampled`, and last those that it has gained.
pub fn after(own: &[ColumnDoc], is_sampled: bool) -> Vec<ColumnDoc> {
    let sampled = COLUMNS.map(|(name, sql_type, meaning)| ColumnDoc { name, sql_type, meaning });
    added::put_last(own.iter().copied().chain(sampled.into_iter().filter(|_| is_sampled)))
}

/// From each row's start and sample. `None` for any other column.
pub fn column<'a>(
    name: &str,
    rows: impl Iterator<Item = (i64, Option<&'a Sample>)>,
    names: &Names,
) -> Option<ArrayRef> {
    Some(match name {
        "stands_for" => column::integers(rows.map(|(_, sample)| Some(sample?.count))),
        "total_ns" => column::integers(rows.map(|(_, sample)| Some(sample?.total_ns))),
        "span_ts" => column::timestamps(
            rows.map(|(ts_ns, sample)| Some(ts_ns - sample?.lead_ns + names.wall_drift_ns)),
        ),
        "span_ns" => column::integers(rows.map(|(_, sample)| Some(sample?.span_ns))),
        _ => return None,
    })
}
