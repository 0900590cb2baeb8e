//! Writes and reads the tables that are small enough to handle row by row.

use std::io;
use std::path::Path;

use iorec_schema::table::{ColumnType, Row, Value as Cell};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, Int32Type, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::reader::FileReader;
use parquet::file::writer::SerializedColumnWriter;
use parquet::record::Field;
use serde::Serialize;
use serde::de::value::MapDeserializer;
use serde_json::Value;

use crate::ReadError;
use crate::parquet_file::{self, Fingerprint, OpenFile, decode};

/// A marker vouches for the other files, so it has to vouch for itself.
const CHECKSUM_KEY: &str = "iorec.cells_xxh64";

/// Hashes the JSON array of the cells, row by row in the order of the file's own columns. So a
/// reader needs to know none of them, and finds damage in all.
fn checksum(cells: &[impl Serialize]) -> String {
    let json = serde_json::to_vec(cells).expect("cells serialize");
    format!("{:016x}", Fingerprint::of(&json).hash)
}

pub fn write<R: Row>(path: &Path, rows: &[R]) -> io::Result<Fingerprint> {
    let mut all = Vec::with_capacity(rows.len() * R::COLUMNS.len());
    rows.iter().for_each(|row| row.each_cell(|cell| all.push(cell)));
    let mut file = parquet_file::create(path, R::TABLE, R::COLUMNS)?;
    let mut group = file.next_row_group()?;
    for (index, column) in R::COLUMNS.iter().enumerate() {
        let mut writer = group.next_column()?.expect("the schema was made from these columns");
        let cells = all.iter().copied().skip(index).step_by(R::COLUMNS.len());
        match column.column_type {
            ColumnType::Int32 => write_cells::<Int32Type>(
                &mut writer,
                cells.map(|cell| cell.integer()?.try_into().ok()),
            ),
            ColumnType::Int64 => write_cells::<Int64Type>(&mut writer, cells.map(Cell::integer)),
            ColumnType::Boolean => write_cells::<BoolType>(&mut writer, cells.map(Cell::boolean)),
            ColumnType::Text => write_cells::<ByteArrayType>(
                &mut writer,
                cells.map(|cell| cell.text().map(ByteArray::from)),
            ),
        }?;
        writer.close()?;
    }
    group.close()?;
    file.append_key_value_metadata(KeyValue::new(CHECKSUM_KEY.to_owned(), checksum(&all)));
    Ok(file.into_inner()?.fingerprint())
}

fn write_cells<T: DataType>(
    writer: &mut SerializedColumnWriter<'_>,
    cells: impl Iterator<Item = Option<T::T>>,
) -> Result<(), ParquetError> {
    let (mut values, mut levels) = (Vec::new(), Vec::new());
    for cell in cells {
        levels.push(i16::from(cell.is_some()));
        values.extend(cell);
    }
    let writer = writer.typed::<T>();
    let nullable = writer.get_descriptor().max_def_level() > 0;
    writer.write_batch(&values, nullable.then_some(&levels), None).map(drop)
}

/// Passes over a column that `R` lacks, and gives `None` for a nullable one that the file lacks.
pub fn read<R: Row>(file: &OpenFile) -> Result<Vec<R>, ReadError> {
    decode(&file.path, || {
        let mut rows = Vec::new();
        for row in file.reader.get_row_iter(None)? {
            let cells = row?.into_columns().into_iter().map(|(name, field)| cell::<R>(name, field));
            rows.push(cells.collect::<Result<Vec<_>, _>>()?);
        }
        let cells = rows.iter().flatten().map(|(_, cell)| cell);
        if file.footer_value(CHECKSUM_KEY) != Some(&checksum(&cells.collect::<Vec<_>>())) {
            return Err(ParquetError::General("its content does not match its checksum".into()));
        }
        rows.into_iter()
            .map(|row| R::deserialize(MapDeserializer::new(row.into_iter())))
            .collect::<Result<_, serde_json::Error>>()
            .map_err(|error| ParquetError::General(format!("not a {} table: {error}", R::TABLE)))
    })
}

/// In an unknown column, a type that the format does not have counts as NULL, in the checksum too.
fn cell<R: Row>(name: String, field: Field) -> Result<(String, Value), ParquetError> {
    let value = match field {
        Field::Bool(value) => value.into(),
        Field::Int(value) => value.into(),
        Field::Long(value) => value.into(),
        Field::Str(value) => value.into(),
        Field::Null => Value::Null,
        _ if R::COLUMNS.iter().any(|column| column.name == name) => {
            return Err(ParquetError::General(format!("its column {name} has another type")));
        }
        _ => Value::Null,
    };
    Ok((name, value))
}
