//! One scan of a table that feeds several queries, so that its segments are paired once.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::utils::{conjunction, disjunction};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType, lit};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, execute_stream_partitioned};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc::{Receiver, Sender, channel};

/// Plan every query first, and then run them beside [`Self::feed`]. The slowest sets the pace, so
/// none may wait for one of its scans to end before it reads another, as a join does.
#[derive(Debug)]
pub struct SharedScan {
    table: Arc<dyn TableProvider>,
    readers: Mutex<Vec<Reader>>,
}

#[derive(Debug)]
struct Reader {
    columns: Vec<usize>,
    filter: Expr,
    partitions: Vec<Sender<RecordBatch>>,
}

impl SharedScan {
    pub fn new(table: Arc<dyn TableProvider>) -> Self {
        Self { table, readers: Mutex::default() }
    }

    pub async fn feed(&self, session: &dyn Session) -> Result<()> {
        let readers = take(&self.readers);
        let filters = readers.iter().map(|reader| reader.filter.clone());
        let Some(filter) = disjunction(filters) else { return Ok(()) };
        let all: BTreeSet<_> = readers.iter().flat_map(|reader| reader.columns.clone()).collect();
        let all = Vec::from_iter(all);
        let plan = self.table.scan(session, Some(&all), &[filter], None).await?;
        let pass_on = async |(partition, mut batches): (usize, SendableRecordBatchStream)| {
            while let Some(batch) = batches.try_next().await? {
                for Reader { columns, partitions, .. } in &readers {
                    let position = |column| all.partition_point(|other| other < column);
                    let batch = batch.project(&Vec::from_iter(columns.iter().map(position)))?;
                    // A query that has its answer has stopped listening.
                    let _ = partitions[partition % partitions.len()].send(batch).await;
                }
            }
            Ok(())
        };
        let streams = execute_stream_partitioned(plan, session.task_ctx())?;
        try_join_all(streams.into_iter().enumerate().map(pass_on)).await.map(drop)
    }
}

#[async_trait]
impl TableProvider for SharedScan {
    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn table_type(&self) -> TableType {
        self.table.table_type()
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let whole = self.schema();
        let columns = projection.map_or_else(|| (0..whole.fields().len()).collect(), Vec::from);
        let schema = Arc::new(whole.project(&columns)?);
        let connect = |_| -> (_, Arc<dyn PartitionStream>) {
            let ((sender, receiver), schema) = (channel(2), Arc::clone(&schema));
            (sender, Arc::new(Partition { schema, batches: Mutex::new(Some(receiver)) }))
        };
        let (partitions, streams) = (0..session.config().target_partitions()).map(connect).unzip();
        let filter = conjunction(filters.iter().cloned()).unwrap_or(lit(true));
        let reader = Reader { columns, filter, partitions };
        self.readers.lock().unwrap_or_else(PoisonError::into_inner).push(reader);
        Ok(Arc::new(StreamingTableExec::try_new(schema, streams, None, None, false, limit)?))
    }
}

#[derive(Debug)]
struct Partition {
    schema: SchemaRef,
    batches: Mutex<Option<Receiver<RecordBatch>>>,
}

impl PartitionStream for Partition {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut receiver = take(&self.batches).expect("a plan is run once");
        let batches = stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok);
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches))
    }
}

fn take<T: Default>(shared: &Mutex<T>) -> T {
    std::mem::take(&mut shared.lock().unwrap_or_else(PoisonError::into_inner))
}
