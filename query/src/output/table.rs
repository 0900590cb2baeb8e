//! Results as aligned text in human units.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{
    DataType, Field, Float64Type, Schema, TimeUnit, TimestampNanosecondType,
};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use jiff::tz::TimeZone;
use unicode_width::UnicodeWidthStr;

use super::text;
use crate::time;

const NULL: &str = "-";
/// About thirty years. A larger `_ns` value is a point in time, and is shown as the number it is.
const LONGEST_NS: f64 = 1e18;

#[derive(Clone)]
struct Heading {
    name: String,
    is_number: bool,
    width: usize,
}

/// Cells are ready for the terminal.
#[derive(Clone)]
pub struct TextTable {
    headings: Vec<Heading>,
    pub rows: Vec<Vec<String>>,
    zone: TimeZone,
}

impl TextTable {
    pub fn new(schema: &Schema) -> Self {
        let heading = |field: &Field| Heading {
            name: text::for_terminal(field.name()).into_owned(),
            is_number: field.data_type().is_numeric(),
            width: 0,
        };
        let headings = schema.fields().iter().map(|field| heading(field)).collect();
        Self { headings, rows: Vec::new(), zone: TimeZone::system() }
    }

    /// For cells that are given as text. The numbers' columns come last.
    pub fn with_headings<'a>(
        texts: impl IntoIterator<Item = &'a str>,
        numbers: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let fields = texts.into_iter().map(|name| Field::new(name, DataType::Utf8, true));
        let table = Self::new(&Schema::new(fields.collect::<Vec<_>>()));
        let position = table.headings.len();
        table.with_numbers(position, numbers)
    }

    pub fn with_numbers<'a>(
        mut self,
        position: usize,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let heading = |name| Heading {
            name: text::for_terminal(name).into_owned(),
            is_number: true,
            width: 0,
        };
        self.headings.splice(position..position, names.into_iter().map(heading));
        self
    }

    pub fn push(&mut self, cells: impl IntoIterator<Item = Option<String>>) {
        let safe =
            |cell: Option<String>| text::for_terminal(cell.as_deref().unwrap_or(NULL)).into_owned();
        self.rows.push(cells.into_iter().map(safe).collect());
    }

    pub fn add(&mut self, batch: &RecordBatch) -> Result<(), ArrowError> {
        let first = self.rows.len();
        self.rows.resize(first + batch.num_rows(), Vec::new());
        for (heading, column) in self.headings.iter().zip(batch.columns()) {
            let cells = cells(&heading.name, column, &self.zone)?;
            self.rows[first..].iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
        }
        Ok(())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.headings.iter().map(|heading| heading.name.as_str())
    }

    /// Takes a column out, and returns its cells.
    pub fn remove(&mut self, name: &str) -> Vec<String> {
        let Some(index) = self.names().position(|found| found == name) else { return Vec::new() };
        self.headings.remove(index);
        self.rows.iter_mut().map(|row| row.remove(index)).collect()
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

    /// The cells show their unit, so a heading need not.
    pub fn drop_unit_suffixes(&mut self) {
        for heading in &mut self.headings {
            heading.name = heading.name.trim_end_matches("_ns").to_owned();
        }
    }

    /// One table for each run of rows that agree in the first `keys` columns, with those cells.
    pub fn sections(self, keys: usize) -> Vec<(Vec<String>, Self)> {
        let section = |rows: &[Vec<String>]| {
            let headings = self.headings[keys..].to_vec();
            let body = rows.iter().map(|row| row[keys..].to_vec()).collect();
            (rows[0][..keys].to_vec(), Self { headings, rows: body, zone: self.zone.clone() })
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
            self.headings
                .iter_mut()
                .zip(row)
                .for_each(|(heading, cell)| heading.width = heading.width.max(cell.width()));
        }
        let line = |row: &Vec<String>| {
            let cells = self.headings.iter().zip(row).map(|(heading, cell)| {
                let padding = " ".repeat(heading.width - cell.width());
                if heading.is_number { padding + cell } else { format!("{cell}{padding}") }
            });
            cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
        };
        rows.iter().map(line).collect()
    }
}

/// The unit comes from the column's name.
fn cells(name: &str, column: &ArrayRef, zone: &TimeZone) -> Result<Vec<String>, ArrowError> {
    let or_null = |cell: Option<String>| cell.unwrap_or_else(|| NULL.to_owned());
    if let DataType::Timestamp(_, Some(stored_zone)) = column.data_type() {
        let times =
            cast(column, &DataType::Timestamp(TimeUnit::Nanosecond, Some(stored_zone.clone())))?;
        let show = |ns| time::zoned(ns, zone).strftime("%F %T%.6f %Z").to_string();
        return Ok(times
            .as_primitive::<TimestampNanosecondType>()
            .iter()
            .map(|ns| or_null(ns.map(show)))
            .collect());
    }
    let plain = ArrayFormatter::try_new(column, &FormatOptions::new().with_null(NULL))?;
    let plain = |row| Ok(text::for_terminal(&plain.value(row).try_to_string()?).into_owned());
    // A ratio such as `d2c_ns / q2c_ns` ends in a unit that it does not have.
    let is_expression = name.contains(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let in_units: fn(f64) -> Option<String> = match name {
        _ if !column.data_type().is_numeric() || is_expression => {
            return (0..column.len()).map(plain).collect();
        }
        _ if name.ends_with("_ns") && !name.ends_with("ts_ns") => {
            |ns| (ns.abs() < LONGEST_NS).then(|| text::duration(ns))
        }
        _ if name == "bytes" || name.ends_with("_bytes") => |bytes| Some(text::size(bytes)),
        _ if name.ends_with("bytes_per_s") => |bytes| Some(text::size(bytes) + "/s"),
        _ if name.ends_with("_pct") => |percent| Some(format!("{percent:.1}%")),
        _ => return (0..column.len()).map(plain).collect(),
    };
    let numbers = cast(column, &DataType::Float64)?;
    let numbers = numbers.as_primitive::<Float64Type>().iter().enumerate();
    numbers.map(|(row, number)| number.and_then(in_units).map_or_else(|| plain(row), Ok)).collect()
}
