//! The tables that are read segment by segment, streamed to DataFusion with a partition for each core.

use std::fmt;
use std::marker::PhantomData;
use std::ops::ControlFlow;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_expr::expressions::col;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};

use iorec_schema::thinned::Sample;

use super::column::{self, ColumnDoc};
use super::exported::{self, READ_FROM_EXPORTS};
use super::prefilter::Prefilter;
use super::{added, pruning, samples};
use crate::contention::LazyBaselines;
use crate::error::Error;
use crate::model::recording::names::Names;
use crate::model::recording::{Recording, WorkUnit};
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
    pub baselines: &'a LazyBaselines,
    pub prefilter: &'a Prefilter,
}

pub trait TableRow: Sized + Send + Sync + 'static {
    const TABLE: &'static str;
    const MEANING: &'static str;
    const COLUMNS: &'static [ColumnDoc];
    /// The columns by which a segment's rows come sorted.
    const ORDER: &'static [&'static str] = &[];
    /// Whether a row that began before its segment was among the I/Os and calls open at its start.
    const IS_CARRIED: bool = false;
    /// Whether it holds a whole segment in memory to make its rows.
    const HOLDS_SEGMENT: bool = false;
    /// The columns on which conditions let it spare work, through [`Reading::prefilter`].
    const PREFILTERED_BY: &'static [&'static str] = &[];
    /// What must have been recorded for the table to be whole.
    const SUBJECTS: &'static [&'static str];
    /// The stored table without which a segment has no rows. Its names are then not read.
    const STORED_IN: Option<&'static str> = None;
    /// Whether the thinned past keeps only some rows, each with a [`Self::sample`].
    const IS_SAMPLED: bool = false;

    fn read(
        unit: &WorkUnit,
        reading: &Reading,
        deliver: Deliver<'_, Self>,
    ) -> Result<ControlFlow<()>, Error>;
    fn ts_ns(&self) -> i64;
    /// A row is in each period that has a moment from its start to this one.
    fn last_ns(&self) -> i64 {
        self.ts_ns()
    }
    /// Not asked of a table that is delivered with [`Names::without_contexts`].
    fn context(&self) -> u32 {
        0
    }
    fn sample(&self) -> Option<&Sample> {
        None
    }
    /// Makes a sum over a window of the thinned past that of its part in the period, which is on
    /// the steady clock.
    fn cut_to(&mut self, _: Period) {}
    fn column(name: &str, rows: &[Self], names: &Names) -> ArrayRef;
}

pub struct Scan<R> {
    /// It is of the recording's thinned past.
    is_thinned: bool,
    schema: SchemaRef,
    recording: Arc<Recording>,
    baselines: Arc<LazyBaselines>,
    row: PhantomData<R>,
}

/// One core's share of a scan.
struct Partition<R> {
    /// Of the columns that the query wants.
    schema: SchemaRef,
    units: Vec<WorkUnit>,
    exported: Vec<exported::Group>,
    recording: Arc<Recording>,
    baselines: Arc<LazyBaselines>,
    prefilter: Prefilter,
    row: PhantomData<R>,
}

impl<R: TableRow> Scan<R> {
    pub fn new(recording: &Arc<Recording>, baselines: &Arc<LazyBaselines>) -> Self {
        let columns = added::put_last(R::COLUMNS.iter().copied());
        Self {
            is_thinned: false,
            schema: column::schema(&columns, &recording.environment.zone),
            recording: Arc::clone(recording),
            baselines: Arc::clone(baselines),
            row: PhantomData,
        }
    }

    pub fn thinned(recording: &Arc<Recording>, baselines: &Arc<LazyBaselines>) -> Self {
        let schema =
            column::schema(&samples::after(R::COLUMNS, R::IS_SAMPLED), &recording.environment.zone);
        Self { is_thinned: true, schema, ..Self::new(recording, baselines) }
    }

    /// Declaring the order lets a timeline stream instead of being sorted.
    fn ordering(&self, schema: &SchemaRef) -> Option<LexOrdering> {
        let in_sequence = self.recording.units.windows(2).all(|pair| {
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
        write!(formatter, "{} over {} segments", R::TABLE, self.recording.units.len())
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
        let support = |filter: &&Expr| match pruning::may_help(filter)
            || Prefilter::takes(filter, R::PREFILTERED_BY)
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
        let past = self.is_thinned.then(|| self.recording.past()).transpose();
        let past = past.map_err(|error| DataFusionError::External(error.into()))?;
        let recording = past.as_ref().unwrap_or(&self.recording);
        recording.environment.warnings.add(recording.not_recorded(R::TABLE, R::SUBJECTS));
        let schema = match projection {
            Some(columns) => Arc::new(self.schema.project(columns)?),
            None => Arc::clone(&self.schema),
        };
        let may_match = |unit: &&WorkUnit| {
            let segment = &*unit.segment;
            let has = |table| segment.is_thinned() || segment.files.bytes_of(table) > 0;
            R::STORED_IN.is_none_or(has)
                && filters.iter().all(|filter| pruning::may_hold(segment, R::IS_CARRIED, filter))
        };
        let mut units: Vec<_> = recording.units.iter().filter(may_match).collect();
        let groups = match R::TABLE == READ_FROM_EXPORTS {
            true => exported::replace(&mut units, R::TABLE, &schema, recording),
            false => Vec::new(),
        };
        let count = session.config().target_partitions().min(units.len().max(groups.len())).max(1);
        let count = match R::HOLDS_SEGMENT {
            true => count.min(recording.fitting_in_memory(units.iter().copied())),
            false => count,
        };
        let prefilter = Prefilter::new(filters, &self.schema, R::PREFILTERED_BY, session);
        let partition = |first| -> Arc<dyn PartitionStream> {
            Arc::new(Partition::<R> {
                schema: Arc::clone(&schema),
                units: units.iter().copied().skip(first).step_by(count).cloned().collect(),
                exported: groups.iter().skip(first).step_by(count).cloned().collect(),
                recording: Arc::clone(recording),
                baselines: Arc::clone(&self.baselines),
                prefilter: prefilter.clone(),
                row: PhantomData,
            })
        };
        let (partitions, ordering) = ((0..count).map(partition).collect(), self.ordering(&schema));
        Ok(Arc::new(StreamingTableExec::try_new(schema, partitions, None, ordering, false, limit)?))
    }
}

impl<R: TableRow> fmt::Debug for Partition<R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} over {} segments", R::TABLE, self.units.len())
    }
}

impl<R: TableRow> PartitionStream for Partition<R> {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (schema, units) = (Arc::clone(&self.schema), self.units.clone());
        let (recording, baselines) = (Arc::clone(&self.recording), Arc::clone(&self.baselines));
        let (exported, prefilter) = (self.exported.clone(), self.prefilter.clone());
        let mut stream = RecordBatchReceiverStreamBuilder::new(Arc::clone(&schema), READ_AHEAD);
        let batches = stream.tx();
        stream.spawn_blocking(move || {
            let period = recording.period;
            for group in &exported {
                if group.read(&schema)?.any(|batch| batches.blocking_send(batch).is_err()) {
                    return Ok(());
                }
            }
            let mut deliver = |rows: &mut Vec<R>, names: &Names| {
                if period != Period::ALWAYS {
                    let wall = |ns: i64| ns.saturating_add(names.wall_drift_ns);
                    if recording.is_thinned {
                        let steady = |ns: i64| ns.saturating_sub(names.wall_drift_ns);
                        let steady = Period {
                            start_ns: steady(period.start_ns),
                            end_ns: steady(period.end_ns),
                        };
                        rows.iter_mut().for_each(|row| row.cut_to(steady));
                    }
                    rows.retain(|row| period.touches(wall(row.ts_ns()), wall(row.last_ns())));
                }
                if names.has_own_io {
                    rows.retain(|row| !names.context(row.context()).is_of_recorder());
                }
                let values = |field: &Field| {
                    let sampled = rows.iter().map(|row| (row.ts_ns(), row.sample()));
                    let of_sample = samples::column(field.name(), sampled, names);
                    of_sample
                        .filter(|_| R::IS_SAMPLED)
                        .unwrap_or_else(|| R::column(field.name(), rows, names))
                };
                let is_wanted = match rows.is_empty() {
                    true => !batches.is_closed(),
                    false => {
                        batches.blocking_send(column::batch(&schema, rows.len(), values)).is_ok()
                    }
                };
                rows.clear();
                if is_wanted { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            };
            let reading =
                Reading { wanted: &schema, period, baselines: &baselines, prefilter: &prefilter };
            let failed = |error: Error| DataFusionError::External(error.into());
            for unit in &units {
                match R::read(unit, &reading, &mut deliver) {
                    Ok(ControlFlow::Continue(())) => {}
                    Ok(ControlFlow::Break(())) => break,
                    Err(Error::Read(error)) => recording
                        .pass_over_if_deleted(error)
                        .map_err(|error| failed(error.into()))?,
                    Err(error) => return Err(failed(error)),
                }
            }
            Ok(())
        });
        stream.build()
    }
}
