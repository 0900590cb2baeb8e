//! The tables that are read segment by segment, streamed to DataFusion with a partition for each core.

use std::fmt;
use std::marker::PhantomData;
use std::ops::ControlFlow;
use std::sync::{Arc, Once};

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_expr::expressions::col;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};

use super::column::{self, ColumnDoc};
use super::sieve::Sieve;
use super::{READ_FROM_EXPORTS, exported, pruning};
use crate::contention::LazyNorms;
use crate::error::Error;
use crate::recording::names::Names;
use crate::recording::{self, Recording, Unit};
use crate::time::Period;

/// Batches that a partition may run ahead of its consumer.
const READ_AHEAD: usize = 2;

/// Takes the rows so far, and says whether more are wanted.
pub type Deliver<'a, R> = &'a mut dyn FnMut(&mut Vec<R>, &Names) -> ControlFlow<()>;

/// What a scan asks of each segment.
pub struct Reading<'a> {
    /// The columns that will be asked for.
    pub wanted: &'a Schema,
    pub period: Period,
    pub norms: &'a LazyNorms,
    pub sieve: &'a Sieve,
}

pub trait TableRow: Sized + Send + Sync + 'static {
    const TABLE: &'static str;
    const MEANING: &'static str;
    const COLUMNS: &'static [ColumnDoc];
    /// The columns by which a segment's rows come sorted.
    const ORDER: &'static [&'static str] = &[];
    /// Whether a row that began before its segment was among the I/Os and calls open at its start.
    const IS_CARRIED: bool = false;
    /// The columns on which conditions let it spare work, through [`Reading::sieve`].
    const SIFTED_BY: &'static [&'static str] = &[];
    /// What must have been recorded for the table to be whole.
    const SUBJECTS: &'static [&'static str];

    fn read(
        unit: &Unit,
        reading: &Reading,
        deliver: Deliver<'_, Self>,
    ) -> Result<ControlFlow<()>, Error>;
    fn ts_ns(&self) -> i64;
    fn context(&self) -> u32;
    fn column(name: &str, rows: &[Self], names: &Names) -> ArrayRef;
}

/// The whole table or, with a projected schema, one partition of a scan.
pub struct Scan<R> {
    schema: SchemaRef,
    units: Arc<[Unit]>,
    exported: Vec<exported::Group>,
    norms: Arc<LazyNorms>,
    sieve: Sieve,
    /// Given once, when a query first reads the table.
    warnings: (Once, Vec<String>),
    row: PhantomData<R>,
}

impl<R: TableRow> Scan<R> {
    pub fn new(recording: &Recording, norms: &Arc<LazyNorms>) -> Self {
        let norms = Arc::clone(norms);
        let units = recording.units.as_slice().into();
        let warnings = (Once::new(), recording::not_recorded(recording, R::TABLE, R::SUBJECTS));
        Self {
            schema: column::schema(R::COLUMNS),
            units,
            exported: Vec::new(),
            norms,
            sieve: Sieve::default(),
            warnings,
            row: PhantomData,
        }
    }

    /// Declaring the order lets a timeline stream instead of being sorted.
    fn ordering(&self, schema: &SchemaRef) -> Option<LexOrdering> {
        let in_sequence = self.units.windows(2).all(|pair| {
            let [earlier, later] = [&pair[0], &pair[1]].map(|unit| &unit.segment.files.marker);
            earlier.run == later.run || earlier.end_ts_ns < later.start_ts_ns
        });
        let columns = R::ORDER.iter().map_while(|name| col(name, schema).ok());
        LexOrdering::new(columns.map(|column| PhysicalSortExpr::new_default(column).nulls_last()))
            .filter(|_| in_sequence)
    }
}

impl<R: TableRow> fmt::Debug for Scan<R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} over {} segments", R::TABLE, self.units.len())
    }
}

#[async_trait]
impl<R: TableRow> TableProvider for Scan<R> {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match pruning::may_help(filter) || Sieve::takes::<R>(filter)
        {
            true => TableProviderFilterPushDown::Inexact,
            false => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (once, warnings) = &self.warnings;
        once.call_once(|| {
            warnings.iter().for_each(|warning| crate::output::report("warning", warning))
        });
        let schema = match projection {
            Some(columns) => Arc::new(self.schema.project(columns)?),
            None => Arc::clone(&self.schema),
        };
        let may_match = |unit: &&Unit| {
            filters.iter().all(|filter| pruning::may_hold(&unit.segment, R::IS_CARRIED, filter))
        };
        let mut units: Vec<_> = self.units.iter().filter(may_match).collect();
        let groups = match R::TABLE == READ_FROM_EXPORTS {
            true => exported::replace(&mut units, R::TABLE, &schema, &self.norms.recording),
            false => Vec::new(),
        };
        let count = session.config().target_partitions().min(units.len().max(groups.len())).max(1);
        let sieve = Sieve::new::<R>(filters, session);
        let partition = |first| -> Arc<dyn PartitionStream> {
            let units = units.iter().copied().skip(first).step_by(count).cloned().collect();
            Arc::new(Self {
                schema: Arc::clone(&schema),
                units,
                exported: groups.iter().skip(first).step_by(count).cloned().collect(),
                norms: Arc::clone(&self.norms),
                sieve: sieve.clone(),
                warnings: (Once::new(), Vec::new()),
                row: PhantomData,
            })
        };
        let (partitions, ordering) = ((0..count).map(partition).collect(), self.ordering(&schema));
        Ok(Arc::new(StreamingTableExec::try_new(schema, partitions, None, ordering, false, limit)?))
    }
}

impl<R: TableRow> PartitionStream for Scan<R> {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (schema, units, norms) =
            (Arc::clone(&self.schema), Arc::clone(&self.units), Arc::clone(&self.norms));
        let (period, sieve) = (norms.recording.period, self.sieve.clone());
        let mut stream = RecordBatchReceiverStreamBuilder::new(Arc::clone(&schema), READ_AHEAD);
        let batches = stream.tx();
        let exported = self.exported.clone();
        stream.spawn_blocking(move || {
            for group in &exported {
                if group.read(&schema)?.any(|batch| batches.blocking_send(batch).is_err()) {
                    return Ok(());
                }
            }
            let mut deliver = |rows: &mut Vec<R>, names: &Names| {
                if period != Period::ALWAYS {
                    rows.retain(|row| period.contains(row.ts_ns() + names.wall_drift_ns));
                }
                if names.has_own_io {
                    rows.retain(|row| !names.context(row.context()).is_of_recorder());
                }
                let is_wanted = match rows.is_empty() {
                    true => !batches.is_closed(),
                    false => batches.blocking_send(batch(&schema, rows, names)).is_ok(),
                };
                rows.clear();
                if is_wanted { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            };
            let reading = Reading { wanted: &schema, period, norms: &norms, sieve: &sieve };
            for unit in units.iter() {
                match R::read(unit, &reading, &mut deliver) {
                    Ok(ControlFlow::Continue(())) => {}
                    Ok(ControlFlow::Break(())) => break,
                    // A running recorder deletes its oldest segments.
                    Err(Error::Read(error)) if error.is_not_found() => {
                        crate::output::report(
                            "warning",
                            format!("skipping a segment that has been deleted: {error}"),
                        );
                    }
                    Err(error) => return Err(DataFusionError::External(error.into())),
                }
            }
            Ok(())
        });
        stream.build()
    }
}

pub fn batch<R: TableRow>(schema: &SchemaRef, rows: &[R], names: &Names) -> Result<RecordBatch> {
    let columns =
        schema.fields().iter().map(|field| R::column(field.name(), rows, names)).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?)
}
