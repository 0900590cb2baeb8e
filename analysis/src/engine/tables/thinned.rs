//! The tables of the thinned past, in a schema of their own. No piece is read until one is queried.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{MemorySchemaProvider, SchemaProvider, Session, TableProvider};
use datafusion::common::{DataFusionError, Result};
use datafusion::datasource::MemTable;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use iorec_schema::activity::{CallCount, Commit, Pass, Throttle};
use iorec_schema::thinned::{IoCount, IoTotal, SlowIo};
use iorec_schema::waits::{CpuWait, WaitTotal};

use super::activity::Stored;
use super::doc::TableDoc;
use super::kernel_log::LogRow;
use super::readings::{PressureRow, StateRow};
use super::scan::{Scan, TableRow};
use super::small::SmallTable;
use super::thinned_io::InWindow;
use super::waits::WaitRow;
use super::{column, samples};
use crate::contention::LazyBaselines;
use crate::model::link::ExplainedCall;
use crate::model::recording::Recording;

pub const SCHEMA: &str = "thinned";

type Open = fn(&Arc<Recording>, &Arc<LazyBaselines>) -> Arc<dyn TableProvider>;

fn open<R: TableRow>() -> (&'static str, Open) {
    (R::TABLE, |recording, baselines| Arc::new(Scan::<R>::thinned(recording, baselines)))
}

/// Those that are not like any other table.
pub fn docs() -> [TableDoc; 3] {
    fn doc<R: TableRow>(name: &'static str) -> TableDoc {
        let columns = samples::after(R::COLUMNS, R::IS_SAMPLED);
        TableDoc { name, meaning: R::MEANING, columns, subjects: R::SUBJECTS }
    }
    [
        doc::<InWindow<IoTotal>>("thinned.io_totals"),
        doc::<InWindow<IoCount>>("thinned.io_histogram"),
        doc::<Stored<SlowIo>>("thinned.slow_io"),
    ]
}

pub fn schema(
    recording: &Arc<Recording>,
    baselines: &Arc<LazyBaselines>,
) -> Result<Arc<dyn SchemaProvider>> {
    let scanned = [
        open::<InWindow<IoTotal>>(),
        open::<InWindow<IoCount>>(),
        open::<Stored<SlowIo>>(),
        open::<ExplainedCall>(),
        open::<Stored<CallCount>>(),
        open::<Stored<Throttle>>(),
        open::<Stored<Pass>>(),
        open::<Stored<Commit>>(),
        open::<WaitRow<false>>(),
        open::<WaitRow<true>>(),
        open::<Stored<WaitTotal>>(),
        open::<Stored<CpuWait>>(),
        open::<PressureRow>(),
        open::<StateRow>(),
        open::<LogRow>(),
    ];
    let schema = MemorySchemaProvider::new();
    for (name, open) in scanned {
        schema.register_table(name.into(), open(recording, baselines))?;
    }
    for table in SmallTable::all() {
        let (name, recording) = (table.doc.name, Arc::clone(recording));
        schema.register_table(name.into(), Arc::new(Small { table, recording }))?;
    }
    Ok(Arc::new(schema))
}

struct Small {
    table: SmallTable,
    recording: Arc<Recording>,
}

impl fmt::Debug for Small {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{SCHEMA}.{}", self.table.doc.name)
    }
}

#[async_trait]
impl TableProvider for Small {
    fn schema(&self) -> SchemaRef {
        column::schema(&self.table.doc.columns, &self.recording.environment.zone)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let past =
            self.recording.past().map_err(|error| DataFusionError::External(error.into()))?;
        let table = MemTable::try_new(self.schema(), vec![vec![self.table.batch(&past)?]])?;
        table.scan(session, projection, filters, limit).await
    }
}
