//! Writes a piece of the thinned past: a file of one row, with a list of structs for each table.
//!
//! As one file it costs one upload, and one block of a tmpfs beyond its size.

use std::io;
use std::path::Path;
use std::sync::Arc;

use iorec_schema::layout::SegmentName;
use iorec_schema::table::{Column, ColumnType, Row, Value};
use iorec_schema::thinned::PIECE;
use parquet::basic::{Encoding, LogicalType, Repetition};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::writer::SerializedColumnWriter;
use parquet::schema::types::{ColumnPath, Type};

use crate::error::WriteError;
use crate::parquet_file::{self, Fingerprint};
use crate::publish::write_whole;

/// How many bytes come before the footer, and their XXH64.
pub const CHECKSUM_KEY: &str = "iorec.pages_xxh64";

pub fn checksum(Fingerprint { bytes, hash }: Fingerprint) -> String {
    format!("{bytes}:{hash:016x}")
}

/// The path of a table's column, by Parquet's rule for lists.
pub fn column_path(table: &str, column: &Column) -> ColumnPath {
    ColumnPath::new([table, "list", "element", column.name].map(str::to_owned).into())
}

/// One column's cells. A level is 1 for a row, and 1 more if a nullable cell is not NULL.
#[derive(Default)]
pub struct Cells {
    pub levels: Vec<i16>,
    pub integers: Vec<i64>,
    pub booleans: Vec<bool>,
    pub texts: Vec<ByteArray>,
}

/// A table's rows, which are taken apart only when it is their turn.
pub struct PieceTable<'a> {
    name: String,
    columns: &'static [Column],
    cells: Box<dyn FnOnce() -> Vec<Cells> + 'a>,
}

impl<'a> PieceTable<'a> {
    /// `None` if there are no rows.
    pub fn new<R: Row + 'a>(name: &str, rows: impl Iterator<Item = &'a R> + 'a) -> Option<Self> {
        let mut rows = rows.peekable();
        rows.peek()?;
        Some(Self { name: name.to_owned(), columns: R::COLUMNS, cells: Box::new(|| cells(rows)) })
    }

    fn field(&self) -> Result<Arc<Type>, ParquetError> {
        let group = |name, repetition, fields| {
            Type::group_type_builder(name).with_repetition(repetition).with_fields(fields)
        };
        let columns = self.columns.iter().map(parquet_file::field).collect::<Result<_, _>>()?;
        let element = group("element", Repetition::REQUIRED, columns).build()?;
        let list = group("list", Repetition::REPEATED, vec![element.into()]).build()?;
        let table = group(&self.name, Repetition::REQUIRED, vec![list.into()]);
        Ok(table.with_logical_type(Some(LogicalType::List)).build()?.into())
    }
}

fn cells<'a, R: Row + 'a>(rows: impl Iterator<Item = &'a R>) -> Vec<Cells> {
    let mut all = Vec::from_iter(R::COLUMNS.iter().map(|_| Cells::default()));
    for row in rows {
        let mut columns = all.iter_mut().zip(R::COLUMNS);
        row.each_cell(|cell| {
            let Some((cells, column)) = columns.next() else { return };
            cells.levels.push(1 + i16::from(column.nullable && !matches!(cell, Value::Null)));
            match cell {
                Value::Null => {}
                Value::Integer(value) => cells.integers.push(value),
                Value::Boolean(value) => cells.booleans.push(value),
                Value::Text(value) => cells.texts.push(value.into()),
            }
        });
    }
    all
}

/// Writes it to its place in the recording at `root`.
pub fn write_piece(
    root: &Path,
    name: &SegmentName,
    tables: Vec<PieceTable>,
) -> Result<(), WriteError> {
    write_whole(root, name, PIECE, |path| write(path, tables))
}

fn write(path: &Path, tables: Vec<PieceTable>) -> io::Result<()> {
    let fields = tables.iter().map(PieceTable::field).collect::<Result<_, _>>()?;
    let schema = Type::group_type_builder(PIECE).with_fields(fields).build()?;
    let mut properties = parquet_file::properties();
    for table in &tables {
        // Sums have few high bytes, which compress to nothing once they stand together.
        for column in table.columns.iter().filter(|one| one.column_type == ColumnType::Int64) {
            let path = column_path(&table.name, column);
            properties = properties.set_column_encoding(path, Encoding::BYTE_STREAM_SPLIT);
        }
    }
    let mut file = parquet_file::create_with(path, schema, properties)?;
    let mut group = file.next_row_group()?;
    for table in tables {
        for (column, cells) in table.columns.iter().zip((table.cells)()) {
            let mut writer = group.next_column()?.expect("the schema was made from these columns");
            write_column(&mut writer, column, &cells)?;
            writer.close()?;
        }
    }
    group.close()?;
    file.flush()?;
    let checksum = checksum(file.inner().fingerprint());
    file.append_key_value_metadata(KeyValue::new(CHECKSUM_KEY.to_owned(), checksum));
    file.close()?;
    Ok(())
}

fn write_column(
    writer: &mut SerializedColumnWriter<'_>,
    column: &Column,
    cells: &Cells,
) -> Result<usize, ParquetError> {
    let mut repeats = vec![1; cells.levels.len()];
    repeats[0] = 0;
    let (levels, repeats) = (Some(&cells.levels[..]), Some(&repeats[..]));
    match column.column_type {
        ColumnType::Boolean => {
            writer.typed::<BoolType>().write_batch(&cells.booleans, levels, repeats)
        }
        ColumnType::Text => {
            writer.typed::<ByteArrayType>().write_batch(&cells.texts, levels, repeats)
        }
        ColumnType::Int32 | ColumnType::Int64 => {
            writer.typed::<Int64Type>().write_batch(&cells.integers, levels, repeats)
        }
    }
}
