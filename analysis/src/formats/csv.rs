//! CSV that is safe to open in a spreadsheet.

use std::io::Write;

use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use futures::TryStreamExt;

use crate::engine::Batches;
use crate::error::Error;
use crate::text::csv_text;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Header {
    With,
    /// For a result that goes on from an earlier one.
    Without,
}

pub async fn write_csv(
    mut batches: Batches,
    header: Header,
    mut out: impl Write,
) -> Result<(), Error> {
    let schema = batches.schema();
    // The first batch comes before the header, so that a failing query writes nothing.
    let mut next = batches.try_next().await?;
    if header == Header::With {
        let names: Vec<_> = schema.fields().iter().map(|field| csv_text(field.name())).collect();
        writeln!(out, "{}", names.join(","))?;
        out.flush()?;
    }
    let options = FormatOptions::new();
    while let Some(batch) = next {
        let columns = batch.columns().iter().map(|column| {
            let kind = column.data_type();
            let is_text = !kind.is_numeric() && !kind.is_temporal() && *kind != DataType::Boolean;
            Ok((ArrayFormatter::try_new(column, &options)?, is_text, column.logical_nulls()))
        });
        let columns = columns.collect::<Result<Vec<_>, Error>>()?;
        let mut cell = String::new();
        for row in 0..batch.num_rows() {
            for (index, (formatter, is_text, nulls)) in columns.iter().enumerate() {
                cell.clear();
                formatter.value(row).write(&mut cell)?;
                if *is_text && nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                    cell = csv_text(&cell);
                }
                out.write_all(cell.as_bytes())?;
                out.write_all(if index + 1 == columns.len() { b"\n" } else { b"," })?;
            }
        }
        next = batches.try_next().await?;
    }
    Ok(out.flush()?)
}
