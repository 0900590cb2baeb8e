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
use iorec_schema::rows::{Summary, Trigger, loss_source};
use iorec_schema::table::Row;
use iorec_segment::{ReadError, read_standalone};
use serde_json::{Value, json};

use super::column::{self, ColumnDoc};
use super::doc::TableDoc;
use super::small::{self, INTERVAL};
use crate::model::recording::Recording;
use crate::model::recording::listing::Listed;
use crate::warning::Warning;

fn doc<R: Row>(name: &'static str, meaning: &'static str) -> TableDoc {
    let stored = small::stored_columns::<R>().filter(|column| column.name != "wall_drift_ns");
    TableDoc { name, meaning, columns: INTERVAL.into_iter().chain(stored).collect(), subjects: &[] }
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

/// Whether the row is a trigger for a stuck I/O that was open while completions were lost. The
/// recorder may learn of those only after it has fired.
fn may_rest_on_a_loss(row: &Value, recording: &Recording) -> bool {
    let is_stuck =
        row["rule"].as_str().is_some_and(|rule| rule.to_lowercase().starts_with("stuck"));
    let [start_ns, end_ns] = ["start_ts_ns", "end_ts_ns"].map(|name| row[name].as_i64());
    is_stuck
        && recording.losses().any(|(segment, loss)| {
            let is_of_ends =
                loss.source == loss_source::UNEXPLAINED || loss.kind.ends_with("_complete");
            is_of_ends
                && row["host"] == segment.host()
                && Some(loss.start_ts_ns) <= end_ns
                && Some(loss.end_ts_ns) >= start_ns
        })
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
            if may_rest_on_a_loss(&row, &self.recording) {
                let detail = row["detail"].as_str().unwrap_or_default();
                row["detail"] = format!("{detail}; its completion may have been lost").into();
            }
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

#[cfg(test)]
mod tests {
    use iorec_schema::layout::SegmentName;
    use iorec_schema::rows::{Device, Segment};
    use iorec_tracker::{Namer, RunWriter};

    use super::*;
    use crate::engine::Engine;
    use crate::environment::Environment;
    use crate::model::recording::Source;

    struct NoNames;

    impl Namer for NoNames {
        fn operation(&self, _: u32) -> (String, i64) {
            Default::default()
        }

        fn cgroup(&self, _: u32) -> Option<String> {
            None
        }

        fn device(&mut self, number: u32) -> Device {
            Device::unnamed(number)
        }
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_trigger_for_stuck_io_says_if_completions_were_lost_meanwhile() {
        let (folder, host) = (tempfile::tempdir().unwrap(), "synthetic".to_owned());
        let first = Segment { host: host.clone(), run: "run".into(), ..Segment::default() };
        let mut writer = RunWriter::new(folder.path(), first, NoNames);
        writer.count_loss(loss_source::UNEXPLAINED, "completion", (10, 40), 1);
        writer.seal(100).unwrap();
        let trigger = |(rule, start_ts_ns): (&str, i64)| Trigger {
            host: host.clone(),
            start_ts_ns,
            end_ts_ns: start_ts_ns + 10,
            rule: rule.into(),
            detail: Some("late".into()),
            ..Trigger::default()
        };
        let triggers = [("stuck=5s", 10), ("latency=1s", 11), ("stuck=5s", 50)].map(trigger);
        let name = SegmentName::new(0, 100, "run", 0);
        iorec_segment::write_standalone(folder.path(), &name, &triggers).unwrap();

        let engine =
            Engine::open(&Source::whole(folder.path()), &Environment::for_tests()).unwrap();
        let answer = engine.answer("SELECT detail FROM triggers ORDER BY ts_ns").await.unwrap();
        let details =
            Vec::from_iter(answer.rows().unwrap().iter().map(|row| row["detail"].clone()));
        assert_eq!(details, ["late; its completion may have been lost", "late", "late"]);
    }
}
