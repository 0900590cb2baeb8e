//! Results, as Arrow.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::arrow::json::{ArrayWriter, ReaderBuilder};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::Error;
use crate::unit::Unit;

/// A result of any size, as a stream.
pub type Batches = SendableRecordBatchStream;

/// The result of a user's statement.
pub struct Reply {
    pub batches: Batches,
    /// Of each column, where the query shows it.
    pub units: Vec<Option<Unit>>,
}

/// A small result, held whole.
#[derive(Clone, Debug)]
pub struct Answer {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

impl Answer {
    /// From rows that serialise as objects.
    pub fn of(columns: &[(&str, DataType)], rows: &[impl Serialize]) -> Result<Self, Error> {
        let fields = columns.iter().map(|(name, kind)| Field::new(*name, kind.clone(), true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let mut decoder = ReaderBuilder::new(Arc::clone(&schema)).build_decoder()?;
        decoder.serialize(rows)?;
        Ok(Self { schema, batches: Vec::from_iter(decoder.flush()?) })
    }

    pub fn into_batches(self) -> Batches {
        let batches = futures::stream::iter(self.batches.into_iter().map(Ok));
        Box::pin(RecordBatchStreamAdapter::new(self.schema, batches))
    }

    pub fn rows(&self) -> Result<Vec<Value>, Error> {
        self.parse()
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<Vec<T>, Error> {
        parse_rows(&self.batches)
    }
}

/// Each row as if from a JSON object that leaves out its NULLs.
pub fn parse_rows<T: DeserializeOwned>(batches: &[RecordBatch]) -> Result<Vec<T>, Error> {
    let mut writer = ArrayWriter::new(Vec::new());
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    writer.finish()?;
    Ok(serde_json::from_slice(&writer.into_inner()).map_err(std::io::Error::from)?)
}
