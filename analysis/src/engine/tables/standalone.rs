//! `summaries` and `triggers`, whose files belong to no segment. They are read only when asked for.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DataFusionError, Result};
use datafusion::datasource::MemTable;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use iorec_schema::rows::{Summary, Trigger};
use iorec_schema::table::Row;
use iorec_segment::{ReadError, read_standalone};
use serde_json::json;

use super::column::{self, ColumnDoc};
use super::doc::TableDoc;
use super::small::{self, INTERVAL};
use crate::model::recording::Recording;
use crate::model::recording::listing::Listed;
use crate::warning::Warning;

fn doc<R: Row>(name: &'static str, meaning: &'static str) -> TableDoc {
    let stored = small::stored_columns::<R>().filter(|column| column.name != "wall_drift_ns");
    TableDoc { name, meaning, columns: INTERVAL.into_iter().chain(stored).collect() }
}

pub fn summaries() -> TableDoc {
    doc::<Summary>(
        "summaries",
        "The I/Os of one kind and latency that ended in about a minute. These outlast the events, by default for a day.",
    )
}

pub fn triggers() -> TableDoc {
    doc::<Trigger>(
        "triggers",
        "Why a snapshot was taken: from the start of what fired until it did.",
    )
}

pub struct Standalone<R> {
    columns: Vec<ColumnDoc>,
    files: Vec<Listed>,
    recording: Arc<Recording>,
    row: PhantomData<R>,
}

impl<R: Row + Send + Sync + 'static> Standalone<R> {
    pub fn open(
        doc: &TableDoc,
        files: &[Listed],
        recording: &Arc<Recording>,
    ) -> Arc<dyn TableProvider> {
        Arc::new(Self {
            columns: doc.columns.clone(),
            files: files.to_vec(),
            recording: Arc::clone(recording),
            row: PhantomData,
        })
    }

    fn read(&self, file: &Listed) -> Result<Option<RecordBatch>> {
        let read = |folder: &std::path::Path| {
            read_standalone::<R>(
                &*self.recording.location.source(),
                &folder.join(file.name.file_name(R::TABLE)),
            )
        };
        let rows = match file.read(read) {
            Ok(rows) => rows,
            Err(error) if error.is_not_found() => return Ok(None),
            Err(error @ (ReadError::Newer { .. } | ReadError::Io { .. })) => {
                return Err(DataFusionError::External(error.into()));
            }
            Err(error) => {
                let warning = Warning::DamagedFile { cause: error.to_string() };
                self.recording.environment.warnings.add([warning]);
                return Ok(None);
            }
        };
        let as_interval = |row: &R| {
            let mut row = json!(row);
            let [start_ns, end_ns, drift_ns] = ["start_ts_ns", "end_ts_ns", "wall_drift_ns"]
                .map(|name| row[name].as_i64().unwrap_or(0));
            (row["ts"], row["ts_ns"]) = (start_ns.saturating_add(drift_ns).into(), start_ns.into());
            row["dur_ns"] = end_ns.saturating_sub(start_ns).into();
            row
        };
        let rows: Vec<_> = rows.iter().map(as_interval).collect();
        small::batch(&self.columns, &rows, &self.recording.environment.zone).map(Some)
    }
}

impl<R: Row> fmt::Debug for Standalone<R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {} files", self.files.len(), R::TABLE)
    }
}

#[async_trait]
impl<R: Row + Send + Sync + 'static> TableProvider for Standalone<R> {
    fn schema(&self) -> SchemaRef {
        column::schema(&self.columns, &self.recording.environment.zone)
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
        let batches = self.recording.location.in_parallel(&self.files, |file| self.read(file));
        let batches = batches.into_iter().filter_map(Result::transpose).collect::<Result<_>>()?;
        MemTable::try_new(self.schema(), vec![batches])?
            .scan(session, projection, filters, limit)
            .await
    }
}
