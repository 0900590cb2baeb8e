//! `ioquery tables`.

use std::fmt::Write;

use serde_json::json;

use super::column::{ColumnDoc, SqlType};
use super::{TableDoc, doc, docs, small};
use crate::cli::Format;
use crate::error::Error;
use crate::output::Output;

const FUNCTIONS: &str = "percentile(value, fraction) is within 0.05% of percentile_cont, in bounded memory.\n\
    Avoid approx_percentile_cont: it can be far off in the tail.\n\
    overlaps('left', 'right', 'column'...) is a table of the pairs of rows whose intervals meet.";

pub async fn print(only: Option<&str>, output: &mut Output) -> Result<(), Error> {
    let tables = match only {
        Some(name) => vec![doc(name)?],
        None => docs(),
    };
    if output.format == Format::Table {
        let text: String = tables.iter().map(as_text).collect();
        return output.line(&format!("{text}{FUNCTIONS}"));
    }
    let columns = ["table", "column", "type", "meaning"].map(|name| ColumnDoc {
        name,
        sql_type: SqlType::Text,
        meaning: "",
    });
    let rows = tables.iter().flat_map(|table| {
        table.columns.iter().map(|column| {
            json!({"table": table.name, "column": column.name, "type": column.sql_type.name(), "meaning": column.meaning})
        })
    });
    output.print_batch(small::batch(&columns, &rows.collect::<Vec<_>>())?).await
}

pub fn as_text(table: &TableDoc) -> String {
    let width = table.columns.iter().map(|column| column.name.len()).max().unwrap_or(0);
    let mut text = format!("{}: {}\n", table.name, table.meaning);
    for ColumnDoc { name, sql_type, meaning } in &table.columns {
        let _ = writeln!(text, "  {name:width$}  {:9}  {meaning}", sql_type.name());
    }
    text + "\n"
}
