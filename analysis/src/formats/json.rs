use std::io::Write;

use datafusion::arrow::json::writer::{LineDelimited, WriterBuilder};
use futures::TryStreamExt;

use crate::engine::Batches;
use crate::error::Error;
use crate::text::json_for_terminal;

/// An array of objects, one to a line.
pub async fn write_json(mut batches: Batches, mut out: impl Write) -> Result<(), Error> {
    let mut separator = "[\n";
    while let Some(batch) = batches.try_next().await? {
        let mut objects =
            WriterBuilder::new().with_explicit_nulls(true).build::<_, LineDelimited>(Vec::new());
        objects.write(&batch)?;
        for object in String::from_utf8_lossy(&objects.into_inner()).lines() {
            write!(out, "{separator}{}", json_for_terminal(object))?;
            separator = ",\n";
        }
    }
    writeln!(out, "{}", if separator == "[\n" { "[]" } else { "\n]" })?;
    Ok(out.flush()?)
}
