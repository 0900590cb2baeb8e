//! Encodes the `block` and `open` tables.

use std::io;
use std::path::Path;

use iorec_schema::event::{BLOCK_COLUMNS, BLOCK_TABLE, Event, OPEN_COLUMNS, OPEN_TABLE, OpenEvent};
use iorec_schema::table::Column;
use parquet::basic::Encoding;
use parquet::data_type::{DataType, Int32Type, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::properties::EnabledStatistics;
use parquet::file::writer::SerializedRowGroupWriter;

use crate::parquet_file::{self, FileWriter, Fingerprint, HashedFile};
use crate::small_table::write_cells;

/// Rows in a row group. This bounds the memory that holds events before they are compressed.
pub const GROUP_ROWS: usize = 1 << 15;

type Group<'a> = SerializedRowGroupWriter<'a, HashedFile>;

pub struct EventWriter {
    file: FileWriter,
}

impl EventWriter {
    pub fn create(path: &Path) -> io::Result<Self> {
        Self::with_columns(path, BLOCK_TABLE, BLOCK_COLUMNS)
    }

    fn with_columns(path: &Path, table: &str, columns: &[Column]) -> io::Result<Self> {
        let properties = parquet_file::properties()
            .set_dictionary_enabled(false)
            .set_data_page_row_count_limit(GROUP_ROWS)
            .set_column_encoding("ts_ns".into(), Encoding::DELTA_BINARY_PACKED)
            .set_column_encoding("sector".into(), Encoding::DELTA_BINARY_PACKED)
            .set_column_statistics_enabled("ts_ns".into(), EnabledStatistics::Chunk);
        Ok(Self { file: parquet_file::create(path, table, columns, properties)? })
    }

    pub fn write_group(&mut self, events: &[Event]) -> io::Result<()> {
        let mut group = self.file.next_row_group()?;
        write_columns(&mut group, events)?;
        group.close()?;
        Ok(())
    }

    pub fn bytes_written(&self) -> u64 {
        self.file.bytes_written() as u64
    }

    pub fn finish(self) -> io::Result<Fingerprint> {
        Ok(self.file.into_inner()?.fingerprint())
    }
}

pub fn write_open(path: &Path, rows: &[OpenEvent]) -> io::Result<Fingerprint> {
    let mut writer = EventWriter::with_columns(path, OPEN_TABLE, OPEN_COLUMNS)?;
    for rows in rows.chunks(GROUP_ROWS) {
        let mut group = writer.file.next_row_group()?;
        write_columns(&mut group, &rows.iter().map(|row| row.event).collect::<Vec<_>>())?;
        column::<Int64Type>(&mut group, rows.iter().map(|row| Some(row.row)))?;
        group.close()?;
    }
    writer.finish()
}

fn write_columns(group: &mut Group<'_>, events: &[Event]) -> Result<(), ParquetError> {
    let rows = || events.iter();
    let extents = || events.iter().map(|event| event.extent);
    column::<Int64Type>(group, rows().map(|event| Some(event.ts_ns)))?;
    column::<Int32Type>(group, rows().map(|event| Some(event.action as i32)))?;
    column::<Int32Type>(group, rows().map(|event| Some(event.cpu.into())))?;
    column::<Int32Type>(group, rows().map(|event| Some(event.id as i32)))?;
    column::<Int32Type>(group, extents().map(|extent| Some(extent?.context as i32)))?;
    column::<Int64Type>(group, extents().map(|extent| Some(extent?.sector)))?;
    column::<Int64Type>(group, extents().map(|extent| Some(extent?.bytes.into())))?;
    column::<Int32Type>(group, rows().map(|event| (event.peer != 0).then_some(event.peer as i32)))?;
    column::<Int64Type>(group, rows().map(|event| (event.source != 0).then_some(event.source.into())))?;
    column::<Int64Type>(group, rows().map(|event| event.value))
}

fn column<T: DataType>(
    group: &mut Group<'_>,
    cells: impl Iterator<Item = Option<T::T>>,
) -> Result<(), ParquetError> {
    let mut writer = group.next_column()?.expect("one call for each column of the schema");
    write_cells::<T>(&mut writer, cells)?;
    writer.close()
}
