//! The SQL tables as files, partitioned by host and date.

use std::fs;
use std::path::Path;

use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt};

use super::destination::Destination;
use super::incremental;
use super::pieces::{Content, LEDGER, Ledger, Piece};
use super::subset::Subset;
use super::table_file::{self, Format};
use crate::engine::Engine;
use crate::engine::tables::origin::Origin;
use crate::engine::tables::{self, TableDoc};
use crate::environment::Job;
use crate::error::{Error, ExportError};
use crate::model::recording::Recording;
use crate::model::recording::export_layout::{MANIFEST, Manifest, RECORDING, table_file};
use crate::model::selection::Places;
use crate::scratch::ScratchFolder;
use crate::sql::literal;

pub struct Options {
    pub format: Format,
    pub tables: Vec<TableDoc>,
    pub places: Places,
    /// Adds only what an earlier export to the same place lacks.
    pub is_incremental: bool,
}

impl Options {
    /// All of those tables' rows, as Parquet.
    pub fn new(tables: Vec<TableDoc>) -> Self {
        Self { format: Format::Parquet, tables, places: Places::default(), is_incremental: false }
    }
}

/// The named tables or, if there are none, all but `events`.
pub fn chosen(names: &[String]) -> Result<Vec<TableDoc>, Error> {
    let known = |name: &String| {
        tables::doc(name).map(|table| table.name).map_err(|unknown| {
            tables::doc_among(tables::all_docs(), name)
                .map_or(unknown, |table| ExportError::Thinned(table.name).into())
        })
    };
    let names = names.iter().map(known).collect::<Result<Vec<_>, Error>>()?;
    let is_chosen = |table: &TableDoc| {
        if names.is_empty() { table.name != "events" } else { names.contains(&table.name) }
    };
    Ok(tables::docs().into_iter().filter(is_chosen).collect())
}

struct Exporter<'a> {
    engine: &'a Engine,
    options: &'a Options,
    /// Those of the options, less any that the release that began the export lacked.
    tables: Vec<&'a TableDoc>,
    subset: Subset,
    destination: Destination,
    staging: ScratchFolder,
}

/// `out` is a folder or `s3://BUCKET/PREFIX`. Returns how many files of tables it wrote.
pub async fn write(engine: &Engine, options: &Options, out: &Path) -> Result<usize, Error> {
    let Recording { environment, period, .. } = &*engine.recording;
    let destination = Destination::open(out, &environment.aws)?;
    let subset = Subset::new(&options.places, &engine.recording)?;
    let manifest = Manifest {
        format: options.format.extension().to_owned(),
        tables: options.tables.iter().map(|table| table.name.to_owned()).collect(),
        hosts: options.places.hosts.clone(),
        devices: options.places.devices.clone(),
        since_ns: Some(period.start_ns).filter(|&ns| ns != i64::MIN),
        until_ns: Some(period.end_ns).filter(|&ns| ns != i64::MAX),
    };
    // What a killed export left must not count as content.
    environment.scratch.sweep(out);
    let earlier = earlier_export(&destination, &manifest, options.is_incremental, out).await?;
    let names = &earlier.as_ref().unwrap_or(&manifest).tables;
    let tables = options.tables.iter().filter(|table| names.iter().any(|name| name == table.name));
    let tables = tables.collect();
    let pieces =
        Ledger::of(&destination.list(LEDGER).await?).new_pieces(&engine.recording, &subset)?;
    let staging = destination.staging(&environment.scratch)?;
    let mut exporter = Exporter { engine, options, tables, subset, staging, destination };
    if earlier.is_none() {
        exporter.put(MANIFEST, format!("{:#}\n", serde_json::json!(manifest))).await?;
    }
    let (mut progress, mut files) = ((environment.on_job)(Job::Export), 0);
    for (done, piece) in pieces.iter().enumerate() {
        progress(done as u64, pieces.len() as u64);
        files += exporter.write_tables(piece).await?;
        exporter.write_raw(piece).await?;
        if let Some(entry) = &piece.ledger_entry {
            exporter
                .put(&format!("{LEDGER}/{entry}"), format!("{}\n", piece.first.sequence))
                .await?;
        }
    }
    Ok(files)
}

/// The export that this one adds to, or `None` for an empty destination. Anything else is refused.
async fn earlier_export(
    destination: &Destination,
    manifest: &Manifest,
    is_incremental: bool,
    out: &Path,
) -> Result<Option<Manifest>, Error> {
    let refusal = match destination.read(MANIFEST).await? {
        None if destination.list("").await?.iter().all(|name| name == "lost+found") => {
            return Ok(None);
        }
        None => ExportError::NotEmpty(out.to_owned()),
        Some(_) if !is_incremental => ExportError::Exists(out.to_owned()),
        Some(json) => {
            let defaults: Vec<_> = chosen(&[])?.iter().map(|table| table.name).collect();
            match serde_json::from_slice(&json) {
                Ok(earlier) if incremental::continues(manifest, &earlier, &defaults) => {
                    return Ok(Some(earlier));
                }
                _ => ExportError::OtherSettings { out: out.to_owned(), manifest: MANIFEST },
            }
        }
    };
    Err(refusal.into())
}

impl Exporter<'_> {
    async fn put(&self, name: &str, content: String) -> Result<(), Error> {
        let staged = self.staging.join("file");
        fs::write(&staged, content).map_err(Error::writing(&staged))?;
        self.destination.publish(&self.staging, &staged, name).await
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
        for table in self.tables.iter().copied().filter(is_of_piece) {
            let mut batches = engine.run_script(&self.query(table, piece)).await?;
            let (schema, name) = (
                batches.schema(),
                table_file(table.name, &piece.host, &piece.first, self.options.format.extension()),
            );
            let first = (&mut batches)
                .try_filter(|batch| std::future::ready(batch.num_rows() > 0))
                .try_next()
                .await?;
            let Some(first) = first else {
                // An earlier export may have had rows for what was then under way.
                if self.options.is_incremental {
                    self.destination.remove(&name).await?;
                }
                continue;
            };
            let batches = futures::stream::iter([Ok(first)]).chain(batches);
            let staged = self.staging.join("file");
            let batches = Box::pin(RecordBatchStreamAdapter::new(schema, batches));
            table_file::write(batches, self.options.format, self.origin(table, piece), &staged)
                .await?;
            self.destination.publish(&self.staging, &staged, &name).await?;
            files += 1;
        }
        Ok(files)
    }

    fn query(&self, table: &TableDoc, piece: &Piece) -> String {
        let condition = self.subset.condition(&piece.host, table);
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
        (table.name == tables::READ_FROM_EXPORTS && self.subset.disks.is_empty())
            .then(|| Origin::of(units, self.engine.recording.period))
    }

    async fn write_raw(&mut self, piece: &Piece) -> Result<(), Error> {
        let (recording, root): (&Recording, _) =
            (&self.engine.recording, self.staging.to_path_buf());
        let count = match &piece.content {
            Content::Segments(units) => units.len(),
            Content::Summaries(files) | Content::Triggers(files) => files.len(),
        };
        for index in 0..count {
            let paths = match &piece.content {
                Content::Segments(units) => self.subset.copy_segment(&units[index].segment, &root),
                Content::Summaries(files) => {
                    self.subset.copy_summary(&files[index], recording, &root)
                }
                Content::Triggers(files) => {
                    self.subset.copy_trigger(&files[index], recording, &root)
                }
            };
            for path in paths? {
                self.destination
                    .publish(
                        &self.staging,
                        &root.join(&path),
                        &format!("{RECORDING}/{}", path.display()),
                    )
                    .await?;
            }
        }
        Ok(())
    }
}
