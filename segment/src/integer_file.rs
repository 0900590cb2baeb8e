//! Writes a table of integers: one page for each column of each row group.

use std::io;
use std::path::Path;

use bytes::Bytes;
use iorec_schema::table::{Column, ColumnType, Row};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use crate::compression::PageCompressor;
use crate::pages::{Cells, Course, Values};
use crate::parquet_file::{self, FileWriter, Fingerprint};

pub struct IntegerFile {
    file: FileWriter,
    columns: &'static [Column],
    encoder: ChunkEncoder,
}

impl IntegerFile {
    /// `is_sorted` says that times never decrease.
    pub fn create(
        path: &Path,
        table: &str,
        columns: &'static [Column],
        is_sorted: bool,
    ) -> io::Result<Self> {
        let file = parquet_file::create(path, table, columns)?;
        let compressor = PageCompressor::new(columns.len())?;
        Ok(Self {
            file,
            columns,
            encoder: ChunkEncoder { compressor, page: Vec::new(), is_sorted },
        })
    }

    pub fn write_rows<R: Row>(&mut self, rows: &[R]) -> io::Result<()> {
        let mut columns = vec![(Vec::new(), vec![0; rows.len().div_ceil(8)]); R::COLUMNS.len()];
        for (position, row) in rows.iter().enumerate() {
            let mut columns = columns.iter_mut();
            row.each_cell(|cell| {
                if let (Some((values, present)), Some(value)) = (columns.next(), cell.integer()) {
                    present[position / 8] |= 1 << (position % 8);
                    values.push(value as u64);
                }
            });
        }
        let cells =
            columns.iter().map(|(values, present)| Cells { values: Values::U64(values), present });
        self.write_group(&cells.collect::<Vec<_>>(), rows.len())
    }

    pub fn write_group(&mut self, columns: &[Cells<'_>], rows: usize) -> io::Result<()> {
        let descriptors = self.file.schema_descr().columns().to_vec();
        let mut group = self.file.next_row_group()?;
        for ((column, descriptor), cells) in
            self.columns.iter().enumerate().zip(descriptors).zip(columns)
        {
            let (chunk, description) = self.encoder.encode(column, descriptor, cells, rows)?;
            group.append_column(&chunk, description)?;
        }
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

struct ChunkEncoder {
    compressor: PageCompressor,
    page: Vec<u8>,
    is_sorted: bool,
}

impl ChunkEncoder {
    fn encode(
        &mut self,
        (position, column): (usize, &Column),
        descriptor: ColumnDescPtr,
        cells: &Cells<'_>,
        rows: usize,
    ) -> io::Result<(Bytes, ColumnCloseResult)> {
        let course = match column.name {
            "ts_ns" | "row" => Course::Rising,
            // The lowest free one is given out first.
            "id" if column.column_type == ColumnType::Int32 => Course::Wandering,
            _ => Course::Any,
        };
        if column.nullable {
            cells.write_levels(rows, &mut self.page);
        }
        let (encoding, progression) = cells.values.write(course, &mut self.page);
        let data = self.compress(position, |buf| Page::DataPage {
            buf,
            num_values: rows as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;

        let mut chunk = TrackedWrite::new(Vec::new());
        let mut pages = SerializedPageWriter::new(&mut chunk);
        let mut encodings = vec![Encoding::RLE, encoding];
        let mut uncompressed_bytes = 0;
        if let Some(progression) = progression {
            progression
                .write(if column.column_type == ColumnType::Int32 { 4 } else { 8 }, &mut self.page);
            let num_values = progression.length as u32;
            let dictionary = self.compress(position, |buf| Page::DictionaryPage {
                buf,
                num_values,
                encoding: Encoding::PLAIN,
                is_sorted: false,
            })?;
            uncompressed_bytes += pages.write_page(dictionary)?.uncompressed_size;
            encodings.push(Encoding::PLAIN);
        }
        let data = pages.write_page(data)?;
        let chunk = Bytes::from(chunk.into_inner()?);

        let mut metadata = ColumnChunkMetaData::builder(descriptor)
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_encodings(encodings)
            .set_num_values(rows as i64)
            .set_total_compressed_size(chunk.len() as i64)
            .set_total_uncompressed_size((uncompressed_bytes + data.uncompressed_size) as i64)
            .set_dictionary_page_offset(progression.map(|_| 0))
            .set_data_page_offset(data.offset as i64);
        if course == Course::Rising
            && let Values::U64(values) = cells.values
        {
            let mut values = values.iter().map(|&value| value as i64);
            let (first, last) = match self.is_sorted {
                true => (values.clone().next(), values.next_back()),
                false => (values.clone().min(), values.max()),
            };
            metadata =
                metadata.set_statistics(Statistics::int64(first, last, None, Some(0), false));
        }
        let description = ColumnCloseResult {
            bytes_written: chunk.len() as u64,
            rows_written: rows as u64,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok((chunk, description))
    }

    /// Turns the bytes in `self.page` into a page, and empties it.
    fn compress(
        &mut self,
        column: usize,
        page: impl FnOnce(Bytes) -> Page,
    ) -> io::Result<CompressedPage> {
        let compressed = CompressedPage::new(
            page(self.compressor.compress(column, &self.page)?.into()),
            self.page.len(),
        );
        self.page.clear();
        Ok(compressed)
    }
}
