//! The SQL tables as files, partitioned by host and date.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, FieldRef, Schema};
use datafusion::execution::SendableRecordBatchStream as Batches;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt};

use super::cut::Cutter;
use super::destination::Destination;
use super::manifest::{MANIFEST, Manifest};
use super::origin::{self, Origin};
use super::pieces::{Content, LEDGER, Ledger, Piece, table_file};
use crate::cli::{Format, Places};
use crate::engine::Engine;
use crate::error::Error;
use crate::output::progress::Progress;
use crate::output::{self, Output};
use crate::recording::Recording;
use crate::sql::literal;
use crate::tables::{self, TableDoc};

/// Where the raw segments go, so that an export is a recording too.
pub const RECORDING: &str = "_recording";

pub struct Plan {
    /// The files' extension: parquet, csv or arrow.
    pub format: &'static str,
    pub tables: Vec<TableDoc>,
    pub places: Places,
    pub is_incremental: bool,
}

/// The named tables or, if there are none, all but `events`.
pub fn chosen(names: &[String]) -> Result<Vec<TableDoc>, Error> {
    let names =
        names.iter().map(|name| Ok(tables::doc(name)?.name)).collect::<Result<Vec<_>, Error>>()?;
    let is_chosen = |table: &TableDoc| {
        if names.is_empty() { table.name != "events" } else { names.contains(&table.name) }
    };
    Ok(tables::docs().into_iter().filter(is_chosen).collect())
}

struct Exporter<'a> {
    engine: &'a Engine,
    plan: &'a Plan,
    cutter: Cutter,
    destination: Destination,
    staging: PathBuf,
}

/// Returns how many files of tables it wrote.
pub async fn write(engine: &Engine, plan: &Plan, out: &Path) -> Result<usize, Error> {
    let (destination, period) = (Destination::open(out)?, engine.recording.period);
    let cutter = Cutter::new(&plan.places, &engine.recording)?;
    let manifest = Manifest {
        format: plan.format.to_owned(),
        tables: plan.tables.iter().map(|table| table.name.to_owned()).collect(),
        hosts: plan.places.hosts.clone(),
        devices: plan.places.devices.clone(),
        since_ns: Some(period.start_ns).filter(|&ns| ns != i64::MIN),
        until_ns: Some(period.end_ns).filter(|&ns| ns != i64::MAX),
    };
    check_room(&destination, &manifest, plan.is_incremental).await.map_err(
        |error| match error {
            Error::Usage(problem) => Error::Usage(format!("{} {problem}", out.display())),
            error => error,
        },
    )?;
    let pieces =
        Ledger::of(&destination.list(LEDGER).await?).new_pieces(&engine.recording, &cutter)?;
    let mut exporter =
        Exporter { engine, plan, cutter, staging: destination.staging()?, destination };
    exporter.put(MANIFEST, format!("{:#}\n", serde_json::json!(manifest))).await?;
    let (mut progress, mut files) = (Progress::new("exporting"), 0);
    for (done, piece) in pieces.iter().enumerate() {
        progress.show(done as u64, pieces.len() as u64);
        files += exporter.write_tables(piece).await?;
        exporter.write_raw(piece).await?;
        if let Some(entry) = &piece.ledger_entry {
            exporter
                .put(&format!("{LEDGER}/{entry}"), format!("{}\n", piece.first.sequence))
                .await?;
        }
    }
    fs::remove_dir_all(&exporter.staging).map_err(Error::writing(&exporter.staging))?;
    Ok(files)
}

async fn check_room(
    destination: &Destination,
    manifest: &Manifest,
    is_incremental: bool,
) -> Result<(), Error> {
    let problem = match destination.read(MANIFEST).await? {
        None if destination.list("").await?.iter().all(|name| name == "lost+found") => {
            return Ok(());
        }
        None => "is not empty, and is not an export; choose a new folder".to_owned(),
        Some(_) if !is_incremental => {
            "holds an export already; add to it with --incremental, or choose a new folder"
                .to_owned()
        }
        Some(json)
            if serde_json::from_slice::<Manifest>(&json)
                .is_ok_and(|earlier| earlier == *manifest) =>
        {
            return Ok(());
        }
        Some(_) => format!(
            "was exported with another format, tables, hosts, devices or period; its {MANIFEST} says which"
        ),
    };
    Err(Error::Usage(problem))
}

impl Exporter<'_> {
    async fn put(&self, name: &str, content: String) -> Result<(), Error> {
        let staged = self.staging.join("file");
        fs::write(&staged, content).map_err(Error::writing(&staged))?;
        self.destination.publish(&staged, name).await
    }

    async fn write_tables(&self, piece: &Piece) -> Result<usize, Error> {
        let mut part = self.engine.recording.without_content();
        let only = match &piece.content {
            Content::Segments(units) => {
                part.units = units.clone();
                None
            }
            Content::Summaries(files) => {
                part.summaries = files.clone();
                Some("summaries")
            }
            Content::Triggers(files) => {
                part.triggers = files.clone();
                Some("triggers")
            }
        };
        let (engine, mut files) = (self.engine.over_part(part)?, 0);
        let is_of_piece = |table: &&TableDoc| {
            only.map_or(!["summaries", "triggers"].contains(&table.name), |name| name == table.name)
        };
        for table in self.plan.tables.iter().filter(is_of_piece) {
            let mut batches = in_utc(engine.run_script(&self.query(table, piece)).await?);
            let (schema, name) = (
                batches.schema(),
                table_file(table.name, &piece.host, &piece.first, self.plan.format),
            );
            let first = (&mut batches)
                .try_filter(|batch| std::future::ready(batch.num_rows() > 0))
                .try_next()
                .await?;
            let Some(first) = first else {
                // An earlier export may have had rows for what was then under way.
                if self.plan.is_incremental {
                    self.destination.remove(&name).await?;
                }
                continue;
            };
            let batches = futures::stream::iter([Ok(first)]).chain(batches);
            let staged = self.staging.join("file");
            let batches = Box::pin(RecordBatchStreamAdapter::new(schema, batches));
            self.encode(batches, &staged, self.origin(table, piece)).await?;
            self.destination.publish(&staged, &name).await?;
            files += 1;
        }
        Ok(files)
    }

    fn query(&self, table: &TableDoc, piece: &Piece) -> String {
        let condition = match table.name {
            "devices" => self.cutter.condition(&piece.host, "coalesce(parent, device)"),
            _ if table.has_column("device") => self.cutter.condition(&piece.host, "device"),
            _ => "true".to_owned(),
        };
        // Ids are unique only within a run.
        let run = if table.has_column("run") {
            String::new()
        } else {
            format!(", {} AS run", literal(&piece.first.run))
        };
        format!("SELECT * EXCEPT (host){run} FROM {} WHERE {condition}", table.name)
    }

    /// For a file that queries can read in place of its segments. Cutting devices changes those.
    fn origin(&self, table: &TableDoc, piece: &Piece) -> Option<Origin> {
        let Content::Segments(units) = &piece.content else { return None };
        (table.name == tables::READ_FROM_EXPORTS && self.cutter.disks.is_empty())
            .then(|| Origin::of(units, self.engine.recording.period))
    }

    async fn encode(
        &self,
        batches: Batches,
        path: &Path,
        origin: Option<Origin>,
    ) -> Result<(), Error> {
        let file = File::create(path).map_err(Error::writing(path))?;
        let result = match (self.plan.format, origin) {
            ("arrow", _) => output::write_arrow(batches, file).await,
            ("csv", _) => Output::to_file(file, Format::Csv).print(batches).await,
            (_, Some(origin)) => origin::write(batches, file, path, origin).await,
            (_, None) => Output::to_file(file, Format::Parquet).print(batches).await,
        };
        result.map_err(|error| match error {
            Error::Output(cause) => Error::writing(path)(cause),
            error => error,
        })
    }

    async fn write_raw(&mut self, piece: &Piece) -> Result<(), Error> {
        let (recording, root): (&Recording, _) = (&self.engine.recording, self.staging.clone());
        let count = match &piece.content {
            Content::Segments(units) => units.len(),
            Content::Summaries(files) | Content::Triggers(files) => files.len(),
        };
        for index in 0..count {
            let paths = match &piece.content {
                Content::Segments(units) => self.cutter.copy_segment(&units[index].segment, &root),
                Content::Summaries(files) => {
                    self.cutter.copy_summary(&files[index], recording, &root)
                }
                Content::Triggers(files) => {
                    self.cutter.copy_trigger(&files[index], recording, &root)
                }
            };
            for path in paths? {
                self.destination
                    .publish(&root.join(&path), &format!("{RECORDING}/{}", path.display()))
                    .await?;
            }
        }
        Ok(())
    }
}

/// So that files from hosts in different zones have one schema.
fn in_utc(batches: Batches) -> Batches {
    let field = |field: &FieldRef| match field.data_type() {
        DataType::Timestamp(unit, _) => {
            field.as_ref().clone().with_data_type(DataType::Timestamp(*unit, Some("UTC".into())))
        }
        _ => field.as_ref().clone(),
    };
    let schema =
        Arc::new(Schema::new(batches.schema().fields().iter().map(field).collect::<Vec<_>>()));
    let target = Arc::clone(&schema);
    let batches = batches.map(move |batch| {
        let (batch, fields) = (batch?, target.fields().iter());
        let columns = batch
            .columns()
            .iter()
            .zip(fields)
            .map(|(column, field)| cast(column, field.data_type()));
        Ok(RecordBatch::try_new(Arc::clone(&target), columns.collect::<Result<_, _>>()?)?)
    });
    Box::pin(RecordBatchStreamAdapter::new(schema, batches))
}
