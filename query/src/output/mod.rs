//! Results go to standard output, in the chosen format. Everything else goes to standard error.

pub mod answer;
pub mod file;
pub mod progress;
pub mod table;
pub mod text;

use std::collections::{BTreeSet, HashSet};
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::ipc::writer::FileWriter;
use datafusion::arrow::json::writer::{LineDelimited, WriterBuilder};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::execution::SendableRecordBatchStream as Batches;
use datafusion::logical_expr::LogicalPlan;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::{Compression, ZstdLevel};
use datafusion::parquet::errors::ParquetError;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt};

use self::answer::Answer;
use self::table::TextTable;
use crate::cli::Format;
use crate::error::Error;

/// Rows that set a table's column widths before any is printed.
const ROWS_TO_MEASURE: usize = 2000;
const PARQUET_GROUP_ROWS: usize = 1 << 17;

/// Prints a message on standard error. It may quote names from the recording.
pub fn report(level: &str, message: impl Display) {
    static WARNED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let message = message.to_string().replace('\t', "  ");
    // A command may open a table, or part of a recording, many times.
    if level == "warning"
        && !WARNED.lock().unwrap_or_else(PoisonError::into_inner).insert(message.clone())
    {
        return;
    }
    let lines: Vec<_> = message.split('\n').map(text::for_terminal).collect();
    // With standard error gone, there is nowhere to say so.
    let _ = writeln!(io::stderr(), "ioquery: {level}: {}", lines.join("\n  "));
}

/// Of the terminal, or `COLUMNS`.
pub fn width() -> usize {
    let given = std::env::var("COLUMNS").ok().and_then(|text| text.trim().parse().ok());
    let measured = || Some(rustix::termios::tcgetwinsize(io::stdout()).ok()?.ws_col.into());
    given.or_else(measured).filter(|&columns| columns > 0).unwrap_or(100)
}

pub struct Output {
    pub format: Format,
    /// Leaves out CSV's header, for a result that goes on from an earlier one.
    pub is_continuing: bool,
    writer: BufWriter<Box<dyn Write + Send>>,
}

impl Output {
    pub fn stdout(format: Format) -> Result<Self, Error> {
        if format == Format::Parquet && io::stdout().is_terminal() {
            return Err(Error::Usage(
                "Parquet is binary; send it to a file with > result.parquet".into(),
            ));
        }
        Ok(Self::to_file(io::stdout(), format))
    }

    pub fn to_file(file: impl Write + Send + 'static, format: Format) -> Self {
        Self {
            format,
            is_continuing: false,
            writer: BufWriter::with_capacity(1 << 16, Box::new(file)),
        }
    }

    /// The text must be safe for a terminal already.
    pub fn line(&mut self, line: &str) -> Result<(), Error> {
        self.lines([line])
    }

    pub fn text(&mut self, text: &str) -> Result<(), Error> {
        self.writer.write_all(text.as_bytes())?;
        Ok(self.writer.flush()?)
    }

    pub fn lines(&mut self, lines: impl IntoIterator<Item: Display>) -> Result<(), Error> {
        lines.into_iter().try_for_each(|line| writeln!(self.writer, "{line}"))?;
        Ok(self.writer.flush()?)
    }

    pub async fn print_batch(&mut self, batch: RecordBatch) -> Result<(), Error> {
        self.print_answer(Answer { schema: batch.schema(), batches: vec![batch] }).await
    }

    pub async fn print_answer(&mut self, Answer { schema, batches }: Answer) -> Result<(), Error> {
        let batches = futures::stream::iter(batches.into_iter().map(Ok));
        self.print(Box::pin(RecordBatchStreamAdapter::new(schema, batches))).await
    }

    /// Streams the result. A statement without one, such as CREATE VIEW, prints nothing.
    pub async fn print(&mut self, batches: Batches) -> Result<(), Error> {
        let batches = with_distinct_names(batches);
        match self.format {
            _ if batches.schema().fields().is_empty() => {
                drop(batches.try_collect::<Vec<_>>().await?)
            }
            Format::Table if is_plan(&batches.schema()) => self.plans(batches).await?,
            Format::Table => self.table(batches).await?,
            Format::Csv => self.csv(batches).await?,
            Format::Json => self.json(batches).await?,
            Format::Parquet => self.parquet(batches).await?,
        }
        Ok(self.writer.flush()?)
    }

    async fn table(&mut self, mut batches: Batches) -> Result<(), Error> {
        let (mut table, mut is_first) = (TextTable::new(&batches.schema()), true);
        while let Some(batch) = batches.try_next().await? {
            table.add(&batch)?;
            if table.rows.len() >= ROWS_TO_MEASURE {
                self.lines(table.take_lines(std::mem::take(&mut is_first)))?;
            }
        }
        self.lines(table.take_lines(is_first))
    }

    /// EXPLAIN's result is the one whose line breaks are meant.
    async fn plans(&mut self, mut batches: Batches) -> Result<(), Error> {
        while let Some(batch) = batches.try_next().await? {
            let [kinds, plans] =
                [0, 1].map(|column| batch.column(column).as_string::<i32>().iter().flatten());
            for (kind, plan) in kinds.zip(plans) {
                self.lines(format!("{kind}:\n{plan}\n").lines().map(text::for_terminal))?;
            }
        }
        Ok(())
    }

    async fn csv(&mut self, mut batches: Batches) -> Result<(), Error> {
        let schema = batches.schema();
        // The first batch comes before the header, so that a failing query prints nothing.
        let mut next = batches.try_next().await?;
        let header: Vec<_> =
            schema.fields().iter().map(|field| text::csv_text(field.name())).collect();
        if !self.is_continuing {
            self.line(&header.join(","))?;
        }
        let options = FormatOptions::new();
        while let Some(batch) = next {
            let columns = batch.columns().iter().map(|column| {
                let kind = column.data_type();
                let is_text =
                    !kind.is_numeric() && !kind.is_temporal() && *kind != DataType::Boolean;
                Ok((ArrayFormatter::try_new(column, &options)?, is_text, column.logical_nulls()))
            });
            let columns = columns.collect::<Result<Vec<_>, Error>>()?;
            let mut cell = String::new();
            for row in 0..batch.num_rows() {
                for (index, (formatter, is_text, nulls)) in columns.iter().enumerate() {
                    cell.clear();
                    formatter.value(row).write(&mut cell)?;
                    if *is_text && nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                        cell = text::csv_text(&cell);
                    }
                    self.writer.write_all(cell.as_bytes())?;
                    self.writer.write_all(if index + 1 == columns.len() { b"\n" } else { b"," })?;
                }
            }
            next = batches.try_next().await?;
        }
        Ok(())
    }

    /// An array of objects, one to a line.
    async fn json(&mut self, mut batches: Batches) -> Result<(), Error> {
        let mut separator = "[\n";
        while let Some(batch) = batches.try_next().await? {
            let mut objects = WriterBuilder::new()
                .with_explicit_nulls(true)
                .build::<_, LineDelimited>(Vec::new());
            objects.write(&batch)?;
            for object in String::from_utf8_lossy(&objects.into_inner()).lines() {
                write!(self.writer, "{separator}{}", text::json_for_terminal(object))?;
                separator = ",\n";
            }
        }
        self.line(if separator == "[\n" { "[]" } else { "\n]" })
    }

    async fn parquet(&mut self, mut batches: Batches) -> Result<(), Error> {
        let mut file = parquet_writer(&mut self.writer, batches.schema())?;
        while let Some(batch) = batches.try_next().await? {
            file.write(&batch).map_err(unwritable)?;
        }
        file.close().map(drop).map_err(unwritable)
    }
}

pub fn parquet_writer<W: Write + Send>(
    file: W,
    schema: Arc<Schema>,
) -> Result<ArrowWriter<W>, Error> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_max_row_group_row_count(Some(PARQUET_GROUP_ROWS));
    ArrowWriter::try_new(file, schema, Some(properties.build())).map_err(unwritable)
}

pub async fn write_arrow(mut batches: Batches, file: File) -> Result<(), Error> {
    let failed = |error| match error {
        ArrowError::IoError(_, cause) => Error::Output(cause),
        error => error.into(),
    };
    let mut writer = FileWriter::try_new_buffered(file, &batches.schema()).map_err(failed)?;
    while let Some(batch) = batches.try_next().await? {
        writer.write(&batch).map_err(failed)?;
    }
    writer.finish().map_err(failed)
}

fn is_plan(schema: &Schema) -> bool {
    schema.fields() == LogicalPlan::explain_schema().fields()
}

/// A join can give two columns one name, which JSON and Parquet readers drop or refuse. The later
/// one becomes `right_NAME`, which keeps the unit at the end.
fn with_distinct_names(batches: Batches) -> Batches {
    let original = batches.schema();
    let mut taken: HashSet<_> =
        original.fields().iter().map(|field| field.name().clone()).collect();
    if taken.len() == original.fields().len() {
        return batches;
    }
    let mut seen = HashSet::new();
    let fields = original.fields().iter().map(|field| {
        let mut name = field.name().clone();
        if !seen.insert(field.name()) {
            while !taken.insert(name.clone()) {
                name.insert_str(0, "right_");
            }
        }
        field.as_ref().clone().with_name(name)
    });
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let renamed = Arc::clone(&schema);
    let batches = batches.map(move |batch| {
        Ok(RecordBatch::try_new(Arc::clone(&renamed), batch?.columns().to_vec())?)
    });
    Box::pin(RecordBatchStreamAdapter::new(schema, batches))
}

/// Keeps a closed pipe recognisable.
pub fn unwritable(error: ParquetError) -> Error {
    Error::Output(match error {
        ParquetError::External(cause) => {
            cause.downcast().map_or_else(io::Error::other, |cause| *cause)
        }
        error => io::Error::other(error),
    })
}
