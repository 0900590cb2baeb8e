//! Writes the `block` and `open` tables: one page for each column of each row group.

use std::io;
use std::path::Path;

use bytes::Bytes;
use iorec_schema::event::{BLOCK_COLUMNS, BLOCK_TABLE, Event, OPEN_COLUMNS, OPEN_TABLE, OpenEvent};
use iorec_schema::table::{Column, ColumnType};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use zstd::bulk::Compressor;

use crate::pages::{Cells, write_values};
use crate::parquet_file::{self, FileWriter, Fingerprint};

/// Rows in a row group. This bounds the memory that holds events before they are compressed.
pub const GROUP_ROWS: usize = 1 << 15;
const ZSTD_LEVEL: i32 = 1;
/// Columns whose values only grow.
const SEQUENCES: [&str; 2] = ["ts_ns", "row"];

pub struct EventWriter {
    file: FileWriter,
    columns: &'static [Column],
    /// In the order of [`OPEN_COLUMNS`].
    cells: [Cells; OPEN_COLUMNS.len()],
    encoder: ChunkEncoder,
}

impl EventWriter {
    pub fn create(path: &Path) -> io::Result<Self> {
        Self::with_columns(path, BLOCK_TABLE, BLOCK_COLUMNS)
    }

    fn with_columns(path: &Path, table: &str, columns: &'static [Column]) -> io::Result<Self> {
        let file = parquet_file::create(path, table, columns)?;
        let encoder = ChunkEncoder { compressor: Compressor::new(ZSTD_LEVEL)?, page: Vec::new() };
        Ok(Self { file, columns, cells: Default::default(), encoder })
    }

    pub fn write_group(&mut self, events: &[Event]) -> io::Result<()> {
        self.write_rows(events, &[])
    }

    fn write_rows(&mut self, events: &[Event], positions: &[i64]) -> io::Result<()> {
        self.cells.iter_mut().for_each(|cells| cells.reset(events.len()));
        let [ts_ns, action, cpu, id, context, sector, bytes, peer, source, value, position] =
            &mut self.cells;
        ts_ns.values.extend(events.iter().map(|event| event.ts_ns));
        action.values.extend(events.iter().map(|event| event.action as i64));
        cpu.values.extend(events.iter().map(|event| i64::from(event.cpu)));
        id.values.extend(events.iter().map(|event| i64::from(event.id)));
        position.values.extend(positions);
        for (row, event) in events.iter().enumerate() {
            if let Some(extent) = event.extent {
                context.set(row, extent.context.into());
                sector.values.push(extent.sector);
                bytes.values.push(extent.bytes.into());
            }
            if let Some(number) = event.value {
                value.set(row, number);
            }
            if event.peer | event.source != 0 {
                for (cells, number) in [(&mut *peer, event.peer), (&mut *source, event.source)] {
                    if number != 0 {
                        cells.set(row, number.into());
                    }
                }
            }
        }
        sector.copy_presence(context);
        bytes.copy_presence(context);

        let descriptors = self.file.schema_descr().columns().to_vec();
        let mut group = self.file.next_row_group()?;
        for ((column, descriptor), cells) in self.columns.iter().zip(descriptors).zip(&self.cells) {
            let (chunk, description) =
                self.encoder.encode(column, descriptor, cells, events.len())?;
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

pub fn write_open(path: &Path, rows: &[OpenEvent]) -> io::Result<Fingerprint> {
    let mut writer = EventWriter::with_columns(path, OPEN_TABLE, OPEN_COLUMNS)?;
    for rows in rows.chunks(GROUP_ROWS) {
        let (events, positions): (Vec<_>, Vec<_>) =
            rows.iter().map(|open| (open.event, open.row)).unzip();
        writer.write_rows(&events, &positions)?;
    }
    writer.finish()
}

struct ChunkEncoder {
    compressor: Compressor<'static>,
    page: Vec<u8>,
}

impl ChunkEncoder {
    fn encode(
        &mut self,
        column: &Column,
        descriptor: ColumnDescPtr,
        cells: &Cells,
        rows: usize,
    ) -> io::Result<(Bytes, ColumnCloseResult)> {
        let is_sequence = SEQUENCES.contains(&column.name);
        if column.nullable {
            cells.write_levels(rows, &mut self.page);
        }
        let (encoding, ladder) = write_values(&cells.values, is_sequence, &mut self.page);
        let data = self.compress(|buf| Page::DataPage {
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
        if let Some(ladder) = ladder {
            ladder
                .write(if column.column_type == ColumnType::Int32 { 4 } else { 8 }, &mut self.page);
            let num_values = ladder.length as u32;
            let dictionary = self.compress(|buf| Page::DictionaryPage {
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
            .set_dictionary_page_offset(ladder.map(|_| 0))
            .set_data_page_offset(data.offset as i64);
        if is_sequence {
            let (first, last) = (cells.values.first().copied(), cells.values.last().copied());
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
    fn compress(&mut self, page: impl FnOnce(Bytes) -> Page) -> io::Result<CompressedPage> {
        let compressed = CompressedPage::new(
            page(self.compressor.compress(&self.page)?.into()),
            self.page.len(),
        );
        self.page.clear();
        Ok(compressed)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use iorec_schema::event::{Action, Extent, MAX_IDS};

    use super::*;
    use crate::event_reader::read_open;
    use crate::parquet_file::OpenFile;

    /// Draws numbers of up to `bits` bits, from a range and stride that differ with each column.
    fn source(random: &mut Rng, bits: u32) -> impl FnMut() -> u64 + use<> {
        let (spread, shift, base) = (random.u32(..=bits), random.u32(..bits), random.u64(..));
        let (shift, mut random) = (shift * random.u32(..2), random.fork());
        move || {
            (base ^ (random.u64(..).unbounded_shr(64 - spread) << shift))
                & (u64::MAX >> (64 - bits))
        }
    }

    #[test]
    fn the_parquet_crate_reads_back_what_was_written() {
        let folder = tempfile::tempdir().unwrap();
        for seed in 0..300 {
            let mut random = Rng::with_seed(seed);
            let count = [1, 2, 33, 128, 129, 130, 257, 5000][seed as usize % 8];
            let [
                mut step,
                mut cpu,
                mut id,
                mut context,
                mut sector,
                mut bytes,
                mut peer,
                mut device,
                mut value,
            ] = [40, 16, MAX_IDS.ilog2(), 20, 64, 32, MAX_IDS.ilog2(), 32, 64]
                .map(|bits| source(&mut random, bits));
            let (share, mut ts_ns) = (random.f64() * 1.2 - 0.1, 1_798_179_300_000_000_000);
            let mut event = |row| {
                ts_ns += step() as i64;
                let extent = Extent {
                    sector: sector() as i64,
                    bytes: bytes() as u32,
                    context: context() as u32,
                };
                let event = Event {
                    extent: (random.f64() < share).then_some(extent),
                    peer: if random.f64() < share { peer() as u32 } else { 0 },
                    source: if random.f64() < share { device() as u32 } else { 0 },
                    value: (random.f64() < share).then(|| value() as i64),
                    ..Event::new(
                        ts_ns,
                        *random.choice(Action::ALL).unwrap(),
                        cpu() as u16,
                        id() as u32,
                    )
                };
                OpenEvent { row, event }
            };
            let rows: Vec<_> = (0..count).map(&mut event).collect();
            let path = folder.path().join(seed.to_string());
            write_open(&path, &rows).unwrap();
            let file = OpenFile::parse(path.clone(), std::fs::read(path).unwrap()).unwrap();
            assert!(read_open(&file, usize::MAX).unwrap() == rows, "seed {seed}");
        }
    }
}
