//! What tables and their columns mean.

use std::fmt;

use datafusion::arrow::datatypes::DataType;
use serde_json::{Value, json};

use super::column::ColumnDoc;
use crate::engine::Answer;
use crate::error::Error;

pub const FUNCTIONS: &str = "percentile(value, fraction) is within 0.05% of percentile_cont, in bounded memory.\n\
    Avoid approx_percentile_cont: it can be far off in the tail.\n\
    histogram_percentile(gt_ns, le_ns, count, fraction) and histogram_avg(gt_ns, le_ns, count) read vfs_histogram, within 25% and 12.5%.\n\
    overlaps('left', 'right', 'column'...) is a table of the pairs of rows whose intervals meet.\n\
    thinned.NAME is what the thinned past keeps of any table from vfs to kernel_log, and of loss, devices and segments.\n\
    Where it keeps only some rows, they have stands_for, total_ns, span_ts and span_ns, as in thinned.slow_io.";

pub struct TableDoc {
    pub name: &'static str,
    pub meaning: &'static str,
    pub(super) columns: Vec<ColumnDoc>,
    /// What must have been recorded for it to be whole.
    pub(super) subjects: &'static [&'static str],
}

impl TableDoc {
    pub fn columns(&self) -> impl Iterator<Item = Value> {
        self.columns.iter().map(|column| {
            json!({ "name": column.name, "type": column.sql_type.name(), "meaning": column.meaning })
        })
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.name == name)
    }
}

/// Its meaning, a line for each column, and an empty line.
impl fmt::Display for TableDoc {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.columns.iter().map(|column| column.name.len()).max().unwrap_or(0);
        writeln!(out, "{}: {}", self.name, self.meaning)?;
        for ColumnDoc { name, sql_type, meaning } in &self.columns {
            writeln!(out, "  {name:width$}  {:9}  {meaning}", sql_type.name())?;
        }
        writeln!(out)
    }
}

/// A row for each of the tables' columns.
pub fn columns_of(tables: &[TableDoc]) -> Result<Answer, Error> {
    let rows = tables.iter().flat_map(|table| {
        table.columns.iter().map(|column| {
            json!({"table": table.name, "column": column.name, "type": column.sql_type.name(), "meaning": column.meaning})
        })
    });
    let columns = ["table", "column", "type", "meaning"].map(|name| (name, DataType::Utf8));
    Answer::of(&columns, &Vec::from_iter(rows))
}
