//! Reads the tables of a piece of the thinned past, each when it is asked for.

use std::fmt;
use std::path::PathBuf;

use bytes::Bytes;
use iorec_schema::table::{Column, ColumnType, Row, Value};
use parquet::column::reader::ColumnReader;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, RowGroupReader};

use crate::ReadError;
use crate::parquet_file::{Fingerprint, OpenFile, decode};
use crate::piece_writer::{CHECKSUM_KEY, Cells, checksum, column_path};

pub struct PieceFile(OpenFile);

impl fmt::Debug for PieceFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.path.fmt(formatter)
    }
}

impl PieceFile {
    pub fn parse(path: PathBuf, content: Vec<u8>) -> Result<Self, ReadError> {
        let content = Bytes::from(content);
        let file = OpenFile::parse(path, content.clone())?;
        let stated = file.footer_value(CHECKSUM_KEY).unwrap_or_default();
        let pages =
            stated.split_once(':').and_then(|(bytes, _)| content.get(..bytes.parse().ok()?));
        if pages.is_none_or(|pages| checksum(Fingerprint::of(pages)) != stated) {
            let reason = "its content does not match its checksum".into();
            return Err(ReadError::Damaged { path: file.path, reason });
        }
        Ok(Self(file))
    }

    /// A table that the file lacks is empty, and a column that it lacks is NULL.
    pub fn rows<R: Row>(
        &self,
        table: &str,
        is_sound: impl Fn(&R) -> bool,
    ) -> Result<Vec<R>, ReadError> {
        decode(&self.0.path, || {
            let group = self.0.reader.get_row_group(0)?;
            let columns = R::COLUMNS.iter().map(|column| read_column(&*group, table, column));
            let columns = columns.collect::<Result<Vec<_>, _>>()?;
            let count = columns.iter().map(|cells| cells.levels.len()).max().unwrap_or(0);
            let (mut taken, mut rows) = (vec![0; columns.len()], Vec::with_capacity(count));
            for position in 0..count {
                let mut each = columns.iter().zip(R::COLUMNS).zip(&mut taken);
                let row = R::from_cells(|| match each.next() {
                    Some(((cells, column), taken)) => cell(cells, column, position, taken),
                    None => Value::Null,
                });
                let invalid = || ParquetError::General(format!("its {table} has an invalid row"));
                rows.push(row.filter(&is_sound).ok_or_else(invalid)?);
            }
            Ok(rows)
        })
    }
}

/// `taken` counts the column's values so far.
#[inline]
fn cell<'a>(cells: &'a Cells, column: &Column, row: usize, taken: &mut usize) -> Value<'a> {
    if cells.levels.get(row) != Some(&(1 + i16::from(column.nullable))) {
        return Value::Null;
    }
    let position = std::mem::replace(taken, *taken + 1);
    let value = match column.column_type {
        ColumnType::Boolean => cells.booleans.get(position).copied().map(Value::Boolean),
        ColumnType::Text => {
            cells.texts.get(position).and_then(|text| text.as_utf8().ok()).map(Value::Text)
        }
        ColumnType::Int32 | ColumnType::Int64 => {
            cells.integers.get(position).copied().map(Value::Integer)
        }
    };
    value.unwrap_or(Value::Null)
}

fn read_column(
    group: &dyn RowGroupReader,
    table: &str,
    column: &Column,
) -> Result<Cells, ParquetError> {
    let (path, mut cells) = (column_path(table, column), Cells::default());
    let stored = group.metadata().schema_descr().columns();
    let Some(index) = stored.iter().position(|one| *one.path() == path) else { return Ok(cells) };
    let Cells { levels, integers, booleans, texts } = &mut cells;
    let (levels, repeats) = (Some(levels), &mut Vec::new());
    match (group.get_column_reader(index)?, column.column_type) {
        (ColumnReader::Int64ColumnReader(mut reader), ColumnType::Int64) => {
            reader.read_records(1, levels, Some(repeats), integers)
        }
        (ColumnReader::BoolColumnReader(mut reader), ColumnType::Boolean) => {
            reader.read_records(1, levels, Some(repeats), booleans)
        }
        (ColumnReader::ByteArrayColumnReader(mut reader), ColumnType::Text) => {
            reader.read_records(1, levels, Some(repeats), texts)
        }
        _ => Err(ParquetError::General(format!("its column {path} has the wrong type"))),
    }?;
    Ok(cells)
}
