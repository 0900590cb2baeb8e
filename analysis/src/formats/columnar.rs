//! Parquet and Arrow IPC.

use std::io::{self, Write};
use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::ipc::writer::FileWriter;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::{Compression, ZstdLevel};
use datafusion::parquet::errors::ParquetError;
use datafusion::parquet::file::properties::WriterProperties;
use futures::TryStreamExt;

use crate::engine::Batches;
use crate::error::Error;

const PARQUET_GROUP_ROWS: usize = 1 << 17;

pub async fn write_parquet(mut batches: Batches, mut out: impl Write + Send) -> Result<(), Error> {
    let mut file = parquet_writer(&mut out, batches.schema())?;
    while let Some(batch) = batches.try_next().await? {
        file.write(&batch).map_err(unwritable)?;
    }
    file.close().map_err(unwritable)?;
    Ok(out.flush()?)
}

pub fn parquet_writer<W: Write + Send>(
    file: W,
    schema: Arc<Schema>,
) -> Result<ArrowWriter<W>, Error> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_max_row_group_row_count(Some(PARQUET_GROUP_ROWS));
    ArrowWriter::try_new(file, schema, Some(properties.build())).map_err(unwritable)
}

pub async fn write_arrow(mut batches: Batches, out: impl Write) -> Result<(), Error> {
    let failed = |error| match error {
        ArrowError::IoError(_, cause) => Error::Output(cause),
        error => error.into(),
    };
    let mut writer = FileWriter::try_new_buffered(out, &batches.schema()).map_err(failed)?;
    while let Some(batch) = batches.try_next().await? {
        writer.write(&batch).map_err(failed)?;
    }
    writer.finish().map_err(failed)
}

/// Keeps a closed pipe recognisable.
pub fn unwritable(error: ParquetError) -> Error {
    Error::Output(match error {
        ParquetError::External(cause) => {
            cause.downcast().map_or_else(io::Error::other, |cause| *cause)
        }
        error => io::Error::other(error),
    })
}
