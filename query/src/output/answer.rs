//! A small result, held whole.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::arrow::json::{ArrayWriter, ReaderBuilder};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::table::TextTable;
use crate::error::Error;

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

    pub fn table(&self) -> Result<TextTable, Error> {
        let mut table = TextTable::new(&self.schema);
        self.batches.iter().try_for_each(|batch| table.add(batch))?;
        table.drop_unit_suffixes();
        Ok(table)
    }

    pub fn rows(&self) -> Result<Vec<Value>, Error> {
        self.parse()
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<Vec<T>, Error> {
        parse(&self.batches)
    }
}

/// Each row as if from a JSON object that leaves out its NULLs.
pub fn parse<T: DeserializeOwned>(batches: &[RecordBatch]) -> Result<Vec<T>, Error> {
    let mut writer = ArrayWriter::new(Vec::new());
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    writer.finish()?;
    Ok(serde_json::from_slice(&writer.into_inner()).map_err(std::io::Error::from)?)
}
