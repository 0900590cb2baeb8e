//! Results as aligned text in human units.

use std::io::Write;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::Schema;
use datafusion::arrow::error::ArrowError;
use datafusion::logical_expr::LogicalPlan;
use futures::TryStreamExt;
use jiff::tz::TimeZone;
use unicode_width::UnicodeWidthStr;

use super::cells::{NULL, cells};
use crate::engine::{Answer, Batches, Reply};
use crate::error::Error;
use crate::model::recording::Directory;
use crate::text;
use crate::unit::Unit;

/// Rows that set a streamed table's column widths before any is written.
const ROWS_TO_MEASURE: usize = 2000;
/// A wider cell is whole, but moves only the rest of its own row.
const WIDEST_COLUMN: usize = 256;

#[derive(Clone)]
struct Heading {
    name: String,
    is_number: bool,
    unit: Option<Unit>,
    width: usize,
}

impl Heading {
    fn new(name: &str, is_number: bool) -> Self {
        let unit = Unit::of_name(name);
        Self { name: text::for_terminal(name).into_owned(), is_number, unit, width: 0 }
    }
}

/// Cells are ready for the terminal.
#[derive(Clone)]
pub struct TextTable {
    headings: Vec<Heading>,
    pub rows: Vec<Vec<String>>,
}

impl TextTable {
    /// For an analysis's result. The cells show their unit, so the headings leave it out.
    pub fn of(answer: &Answer, zone: &TimeZone) -> Result<Self, Error> {
        let mut table = Self::new(&answer.schema);
        answer.batches.iter().try_for_each(|batch| table.add(batch, zone))?;
        for heading in &mut table.headings {
            heading.name = heading.name.trim_end_matches("_ns").to_owned();
        }
        Ok(table)
    }

    /// For a user's query. A column beyond `units` has the unit that its name gives.
    fn for_reply(schema: &Schema, units: &[Option<Unit>]) -> Self {
        let mut table = Self::new(schema);
        table.headings.iter_mut().zip(units).for_each(|(heading, &unit)| heading.unit = unit);
        table
    }

    fn new(schema: &Schema) -> Self {
        let fields = schema.fields().iter();
        let headings =
            fields.map(|field| Heading::new(field.name(), field.data_type().is_numeric()));
        Self { headings: headings.collect(), rows: Vec::new() }
    }

    /// For cells that are given as text. The numbers' columns come last.
    pub fn with_headings<'a>(
        texts: impl IntoIterator<Item = &'a str>,
        numbers: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let headings: Vec<_> = texts.into_iter().map(|name| Heading::new(name, false)).collect();
        let position = headings.len();
        Self { headings, rows: Vec::new() }.with_numbers(position, numbers)
    }

    pub fn with_numbers<'a>(
        mut self,
        position: usize,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let heading = |name| Heading::new(name, true);
        self.headings.splice(position..position, names.into_iter().map(heading));
        self
    }

    pub fn push(&mut self, cells: impl IntoIterator<Item = Option<String>>) {
        let safe =
            |cell: Option<String>| text::for_terminal(cell.as_deref().unwrap_or(NULL)).into_owned();
        self.rows.push(cells.into_iter().map(safe).collect());
    }

    fn add(&mut self, batch: &RecordBatch, zone: &TimeZone) -> Result<(), ArrowError> {
        let first = self.rows.len();
        self.rows.resize(first + batch.num_rows(), Vec::new());
        for (heading, column) in self.headings.iter().zip(batch.columns()) {
            let cells = cells(heading.unit, column, zone)?;
            self.rows[first..].iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
        }
        Ok(())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.headings.iter().map(|heading| heading.name.as_str())
    }

    /// For each column.
    pub fn are_numbers(&self) -> impl Iterator<Item = bool> {
        self.headings.iter().map(|heading| heading.is_number)
    }

    /// Takes a column out, and returns its cells.
    pub fn remove(&mut self, name: &str) -> Vec<String> {
        let Some(index) = self.names().position(|found| found == name) else { return Vec::new() };
        self.headings.remove(index);
        self.rows.iter_mut().map(|row| row.remove(index)).collect()
    }

    /// Gives cgroups the names that the recorder found for them, in whatever column.
    pub fn name_cgroups(&mut self, directory: &Directory) {
        for cell in self.rows.iter_mut().flatten() {
            if let Some(name) = directory.in_place_of(cell) {
                *cell = text::for_terminal(&name).into_owned();
            }
        }
    }

    pub fn remove_if_all_zero(&mut self, name: &str) {
        self.remove_if_all(name, "0");
    }

    pub fn remove_if_all_null(&mut self, name: &str) {
        self.remove_if_all(name, NULL);
    }

    pub fn remove_empty_columns(&mut self) {
        let names: Vec<_> = self.names().map(str::to_owned).collect();
        names.iter().for_each(|name| self.remove_if_all_null(name));
    }

    fn remove_if_all(&mut self, name: &str, cell: &str) {
        let index = self.names().position(|found| found == name);
        if index.is_some_and(|index| self.rows.iter().all(|row| row[index] == cell)) {
            self.remove(name);
        }
    }

    /// One table for each run of rows that agree in the first `keys` columns, with those cells.
    pub fn sections(self, keys: usize) -> Vec<(Vec<String>, Self)> {
        let section = |rows: &[Vec<String>]| {
            let headings = self.headings[keys..].to_vec();
            let body = rows.iter().map(|row| row[keys..].to_vec()).collect();
            (rows[0][..keys].to_vec(), Self { headings, rows: body })
        };
        self.rows.chunk_by(|a, b| a[..keys] == b[..keys]).map(section).collect()
    }

    /// Formats the rows so far and forgets them. Columns only ever widen.
    pub fn take_lines(&mut self, with_heading: bool) -> Vec<String> {
        let mut rows = std::mem::take(&mut self.rows);
        if with_heading {
            rows.insert(0, self.names().map(str::to_owned).collect());
        }
        for row in &rows {
            for (heading, width) in
                self.headings.iter_mut().zip(row.iter().map(|cell| cell.width()))
            {
                if width <= WIDEST_COLUMN {
                    heading.width = heading.width.max(width);
                }
            }
        }
        let line = |row: &Vec<String>| {
            let cells = self.headings.iter().zip(row).map(|(heading, cell)| {
                let padding = " ".repeat(heading.width.saturating_sub(cell.width()));
                if heading.is_number { padding + cell } else { format!("{cell}{padding}") }
            });
            cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
        };
        rows.iter().map(line).collect()
    }
}

/// Streams any query's result.
pub async fn write_table(
    mut batches: Batches,
    units: &[Option<Unit>],
    zone: &TimeZone,
    mut out: impl Write,
) -> Result<(), Error> {
    let mut write = |lines: Vec<String>| {
        lines.iter().try_for_each(|line| writeln!(out, "{line}")).and_then(|()| out.flush())
    };
    if is_plan(&batches.schema()) {
        while let Some(batch) = batches.try_next().await? {
            write(plan_lines(&batch))?;
        }
        return Ok(());
    }
    let (mut table, mut is_first) = (TextTable::for_reply(&batches.schema(), units), true);
    while let Some(batch) = batches.try_next().await? {
        table.add(&batch, zone)?;
        if table.rows.len() >= ROWS_TO_MEASURE {
            write(table.take_lines(std::mem::take(&mut is_first)))?;
        }
    }
    Ok(write(table.take_lines(is_first))?)
}

/// Up to so many rows of any query's result, and whether it has more.
pub async fn first_rows(
    Reply { mut batches, units }: Reply,
    most: usize,
    zone: &TimeZone,
) -> Result<(TextTable, bool), Error> {
    let is_plan = is_plan(&batches.schema());
    let mut table = match is_plan {
        true => TextTable::with_headings(["plan"], []),
        false => TextTable::for_reply(&batches.schema(), &units),
    };
    while table.rows.len() <= most
        && let Some(batch) = batches.try_next().await?
    {
        match is_plan {
            true => table.rows.extend(plan_lines(&batch).into_iter().map(|line| vec![line])),
            false => table.add(&batch.slice(0, batch.num_rows().min(most + 1)), zone)?,
        }
    }
    let has_more = table.rows.len() > most;
    table.rows.truncate(most);
    Ok((table, has_more))
}

fn is_plan(schema: &Schema) -> bool {
    schema.fields() == LogicalPlan::explain_schema().fields()
}

/// EXPLAIN's result is the one whose line breaks are meant.
fn plan_lines(batch: &RecordBatch) -> Vec<String> {
    let [kinds, plans] =
        [0, 1].map(|column| batch.column(column).as_string::<i32>().iter().flatten());
    let text: String = kinds.zip(plans).map(|(kind, plan)| format!("{kind}:\n{plan}\n")).collect();
    text.lines().map(|line| text::for_terminal(line).into_owned()).collect()
}
