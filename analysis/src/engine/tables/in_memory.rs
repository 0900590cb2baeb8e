//! Rows that a pass has set aside, as a table for a query that would otherwise take a pass of its own.

use std::marker::PhantomData;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::BatchCoalescer;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::datasource::MemTable;

use super::column::{self, BATCH_ROWS};
use super::scan::TableRow;
use crate::model::recording::names::Names;
use crate::time::Zone;

/// Makes each segment's rows into a piece of the table, on any thread.
pub struct Shape<R>(SchemaRef, PhantomData<R>);

impl<R: TableRow> Shape<R> {
    pub fn new(zone: &Zone) -> Self {
        Self(column::schema(R::COLUMNS, zone), PhantomData)
    }

    pub fn piece(&self, rows: &[R], names: &Names) -> Result<RecordBatch> {
        column::batch(&self.0, rows.len(), |field| R::column(field.name(), rows, names))
    }

    pub fn table(&self) -> InMemory {
        let pieces = BatchCoalescer::new(self.0.clone(), BATCH_ROWS);
        InMemory { name: R::TABLE, pieces, rows: 0 }
    }
}

pub struct InMemory {
    pub name: &'static str,
    pieces: BatchCoalescer,
    pub rows: usize,
}

impl InMemory {
    pub fn add(&mut self, piece: RecordBatch) -> Result<()> {
        self.rows += piece.num_rows();
        Ok(self.pieces.push_batch(piece)?)
    }

    pub fn into_provider(mut self) -> Result<MemTable> {
        self.pieces.finish_buffered_batch()?;
        let batches = Vec::from_iter(std::iter::from_fn(|| self.pieces.next_completed_batch()));
        MemTable::try_new(self.pieces.schema(), vec![batches])
    }
}
