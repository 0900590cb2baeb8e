//! Writes one file of an exported table.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, FieldRef, Schema};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt};

use crate::engine::Batches;
use crate::engine::tables::origin::{Note, Origin, checksum};
use crate::error::Error;
use crate::formats::{self, Header, parquet_writer, unwritable};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Parquet,
    Csv,
    Arrow,
}

impl Format {
    pub(super) fn extension(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Csv => "csv",
            Self::Arrow => "arrow",
        }
    }
}

/// Only Parquet keeps the origin.
pub async fn write(
    batches: Batches,
    format: Format,
    origin: Option<Origin>,
    path: &Path,
) -> Result<(), Error> {
    let (batches, file) = (in_utc(batches), File::create(path).map_err(Error::writing(path))?);
    let buffered = |file| BufWriter::with_capacity(1 << 16, file);
    let result = match (format, origin) {
        (Format::Arrow, _) => formats::write_arrow(batches, file).await,
        (Format::Csv, _) => formats::write_csv(batches, Header::With, buffered(file)).await,
        (Format::Parquet, None) => formats::write_parquet(batches, buffered(file)).await,
        (Format::Parquet, Some(origin)) => write_with_origin(batches, file, path, origin).await,
    };
    result.map_err(|error| error.in_file(path))
}

/// `file` is the new file at `path`.
async fn write_with_origin(
    mut batches: Batches,
    file: File,
    path: &Path,
    origin: Origin,
) -> Result<(), Error> {
    let mut writer = parquet_writer(file, batches.schema())?;
    while let Some(batch) = batches.try_next().await? {
        writer.write(&batch).map_err(unwritable)?;
    }
    writer.flush().map_err(unwritable)?;
    writer.sync()?;
    let (written, mut checksums) = (File::open(path)?, Vec::new());
    for group in writer.flushed_row_groups() {
        let of_columns = group.columns().iter().map(|chunk| checksum(&written, chunk));
        checksums.push(of_columns.collect::<io::Result<_>>()?);
    }
    writer.append_key_value_metadata(Note { origin, checksums }.to_footer_entry());
    writer.close().map(drop).map_err(unwritable)
}

/// So that files from hosts in different zones have one schema.
fn in_utc(batches: Batches) -> Batches {
    let field = |field: &FieldRef| match field.data_type() {
        DataType::Timestamp(unit, _) => {
            field.as_ref().clone().with_data_type(DataType::Timestamp(*unit, Some("UTC".into())))
        }
        _ => field.as_ref().clone(),
    };
    let schema =
        Arc::new(Schema::new(batches.schema().fields().iter().map(field).collect::<Vec<_>>()));
    let target = Arc::clone(&schema);
    let batches = batches.map(move |batch| {
        let (batch, fields) = (batch?, target.fields().iter());
        let columns = batch
            .columns()
            .iter()
            .zip(fields)
            .map(|(column, field)| cast(column, field.data_type()));
        Ok(RecordBatch::try_new(Arc::clone(&target), columns.collect::<Result<_, _>>()?)?)
    });
    Box::pin(RecordBatchStreamAdapter::new(schema, batches))
}
