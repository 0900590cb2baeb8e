//! A Parquet file in memory, whose columns a test can add, drop and change.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::DataType;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::SerializedFileWriter;
use parquet::record::Field;
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::{Type, TypePtr};
use serde_json::Value;

use crate::files::xxh64;

const CHECKSUM_KEY: &str = "iorec.cells_xxh64";

struct Column {
    /// It has one leaf.
    declaration: TypePtr,
    cells: Vec<Value>,
}

pub struct Table {
    pub footer: BTreeMap<String, String>,
    pub rows: usize,
    columns: Vec<Column>,
}

impl Table {
    pub fn read(path: &Path) -> Self {
        Self::parse(fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display())))
    }

    pub fn parse(content: Vec<u8>) -> Self {
        let reader = SerializedFileReader::new(Bytes::from(content)).unwrap();
        let metadata = reader.metadata().file_metadata();
        let empty = |field: &TypePtr| Column { declaration: Arc::clone(field), cells: Vec::new() };
        let mut columns: Vec<_> = metadata.schema().get_fields().iter().map(empty).collect();
        for row in reader.get_row_iter(None).unwrap() {
            for (column, (_, field)) in columns.iter_mut().zip(row.unwrap().into_columns()) {
                column.cells.push(cell(field));
            }
        }
        let pairs = metadata.key_value_metadata().into_iter().flatten().cloned();
        let footer = pairs.map(|pair| (pair.key, pair.value.unwrap_or_default())).collect();
        Self { footer, rows: metadata.num_rows() as usize, columns }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.declaration.name())
    }

    /// Each column's name and type, as in `ts INT64 TIMESTAMP_MICROS`.
    pub fn declarations(&self) -> impl Iterator<Item = String> {
        self.columns.iter().map(|Column { declaration, .. }| {
            let stored = match declaration.is_primitive() {
                true => declaration.get_physical_type().to_string(),
                false => "GROUP".to_owned(),
            };
            let meant = declaration.get_basic_info().converted_type();
            format!("{} {stored} {meant}", declaration.name()).trim_end_matches(" NONE").to_owned()
        })
    }

    fn position(&self, name: &str) -> usize {
        self.names().position(|known| known == name).unwrap_or_else(|| panic!("no column {name}"))
    }

    pub fn cells(&self, name: &str) -> &[Value] {
        &self.columns[self.position(name)].cells
    }

    pub fn cells_mut(&mut self, name: &str) -> &mut [Value] {
        let position = self.position(name);
        &mut self.columns[position].cells
    }

    pub fn remove(&mut self, name: &str) -> Vec<Value> {
        self.columns.remove(self.position(name)).cells
    }

    /// `declaration` is in Parquet's schema language, such as `OPTIONAL INT64 depth;`.
    pub fn insert(&mut self, position: usize, declaration: &str, cells: Vec<Value>) {
        let message = parse_message_type(&format!("message table {{ {declaration} }}")).unwrap();
        let declaration = Arc::clone(&message.get_fields()[0]);
        self.columns.insert(position, Column { declaration, cells });
    }

    /// With the checksum of its cells brought up to date, if it has one.
    pub fn write(&mut self, path: &Path) {
        if self.footer.contains_key(CHECKSUM_KEY) {
            // Reading it back turns the cells of other types into NULL, as the checksum wants them.
            self.write_with_old_checksum(path);
            let columns = Self::read(path).columns;
            let row = |row| columns.iter().map(move |column| &column.cells[row]);
            let cells: Vec<_> = (0..self.rows).flat_map(row).collect();
            self.footer.insert(CHECKSUM_KEY.into(), xxh64(&serde_json::to_vec(&cells).unwrap()));
        }
        self.write_with_old_checksum(path);
    }

    pub fn write_with_old_checksum(&self, path: &Path) {
        let fields = self.columns.iter().map(|column| Arc::clone(&column.declaration)).collect();
        let schema = Type::group_type_builder("synthetic").with_fields(fields).build().unwrap();
        let pairs = self.footer.clone().into_iter().map(|(key, value)| KeyValue::new(key, value));
        let properties = WriterProperties::builder().set_key_value_metadata(Some(pairs.collect()));
        let (file, properties) = (File::create(path).unwrap(), properties.build());
        let mut file = SerializedFileWriter::new(file, schema.into(), properties.into()).unwrap();
        let mut group = file.next_row_group().unwrap();
        for Column { cells, .. } in &self.columns {
            let mut column = group.next_column().unwrap().unwrap();
            match column.untyped() {
                ColumnWriter::BoolColumnWriter(writer) => write(writer, cells, Value::as_bool),
                ColumnWriter::Int32ColumnWriter(writer) => {
                    write(writer, cells, |cell| cell.as_i64()?.try_into().ok())
                }
                ColumnWriter::Int64ColumnWriter(writer) => write(writer, cells, Value::as_i64),
                ColumnWriter::DoubleColumnWriter(writer) => write(writer, cells, Value::as_f64),
                ColumnWriter::ByteArrayColumnWriter(writer) => {
                    write(writer, cells, |cell| cell.as_str().map(Into::into))
                }
                _ => panic!("no test has a column of this type"),
            }
            column.close().unwrap();
        }
        group.close().unwrap();
        file.close().unwrap();
    }
}

/// A cell of a list becomes its only item.
fn write<T: DataType>(
    writer: &mut ColumnWriterImpl<'_, T>,
    cells: &[Value],
    convert: impl Fn(&Value) -> Option<T::T>,
) {
    let present = writer.get_descriptor().max_def_level();
    let level = |cell: &Value| if cell.is_null() { 0 } else { present };
    let levels: Vec<_> = cells.iter().map(level).collect();
    let values: Vec<_> = cells.iter().filter_map(convert).collect();
    writer.write_batch(&values, Some(&levels), Some(&vec![0; cells.len()])).unwrap();
}

/// NULL unless it has one of the format's four types.
fn cell(field: Field) -> Value {
    match field {
        Field::Bool(value) => value.into(),
        Field::Int(value) => value.into(),
        Field::Long(value) => value.into(),
        Field::Str(value) => value.into(),
        _ => Value::Null,
    }
}
