//! Takes the definition levels off a flat column's pages.
//!
//! The parquet crate unpacks them to 16 bits a row, which for events costs more than the values do.
//! <https://parquet.apache.org/docs/file-format/data-pages/encodings/#RLE>

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::errors::ParquetError;

/// Gives a byte for each row, which is 1 if it has a value, and the pages of a required column that has only
/// those values.
pub fn split(pages: Vec<Page>, rows: usize) -> Result<(Vec<u8>, Vec<Page>), ParquetError> {
    let (mut present, mut kept) = (Vec::new(), Vec::new());
    for page in pages {
        let first = present.len();
        let (count, encoding, content) = (page.num_values(), page.encoding(), page.buffer());
        let levels = match page {
            Page::DictionaryPage { .. } => {
                kept.push(page);
                continue;
            }
            Page::DataPage { def_level_encoding: Encoding::RLE, .. } => {
                content.first_chunk().map(|&length| 4..4 + u32::from_le_bytes(length) as usize)
            }
            Page::DataPage { .. } => None,
            Page::DataPageV2 { def_levels_byte_len, .. } => Some(0..def_levels_byte_len as usize),
        };
        let levels = levels.filter(|_| count as usize <= rows - first).ok_or_else(invalid)?;
        let runs = content.get(levels.clone()).ok_or_else(invalid)?;
        unpack(runs, first + count as usize, &mut present).ok_or_else(invalid)?;
        let num_values = count_values(&present[first..]) as u32;
        kept.extend((num_values > 0).then(|| Page::DataPage {
            buf: content.slice(levels.end..),
            num_values,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        }));
    }
    (present.len() == rows).then_some((present, kept)).ok_or_else(invalid)
}

/// The rows that have one.
pub fn count_values(present: &[u8]) -> usize {
    // A sum that stays in a byte is taken many at a time.
    present.chunks(224).map(|some| usize::from(some.iter().sum::<u8>())).sum()
}

/// Adds levels of one bit until there are `end` in all.
fn unpack(mut runs: &[u8], end: usize, present: &mut Vec<u8>) -> Option<()> {
    while present.len() < end {
        let header = runs.split_off(..=runs.iter().take(5).position(|&byte| byte < 0x80)?)?;
        let header = header.iter().rfold(0, |sum, &byte| sum << 7 | usize::from(byte & 0x7f));
        let (count, left) = (header >> 1, end - present.len());
        if header & 1 == 0 {
            let level = *runs.split_off_first().filter(|&&level| level <= 1)?;
            present.resize(present.len() + count.min(left), level);
        } else {
            let bytes = runs.split_off(..count.min(left.div_ceil(8)))?;
            present.extend(bytes.iter().flat_map(|&byte| BITS[usize::from(byte)]));
        }
    }
    present.truncate(end);
    Some(())
}

/// Those of each byte, lowest first.
static BITS: [[u8; 8]; 256] = {
    let (mut bits, mut at) = ([[0; 8]; 256], 0);
    while at < 8 * 256 {
        bits[at / 8][at % 8] = ((at / 8) >> (at % 8)) as u8 & 1;
        at += 1;
    }
    bits
};

fn invalid() -> ParquetError {
    ParquetError::General("it holds an invalid row count".into())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use parquet::basic::Compression;
    use parquet::data_type::Int64Type;
    use parquet::file::properties::{WriterProperties, WriterVersion};
    use parquet::file::reader::{FileReader, SerializedFileReader};
    use parquet::file::writer::SerializedFileWriter;
    use parquet::schema::parser::parse_message_type;

    use super::*;
    use crate::integer_column::IntegerColumn;
    use crate::row_group::RowGroup;

    #[test]
    fn cells_come_back_as_the_parquet_crate_wrote_them() {
        let schema = Arc::new(parse_message_type("message m { optional int64 value; }").unwrap());
        let column = iorec_schema::event::OPEN_COLUMNS.iter().find(|it| it.name == "value");
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (changes, mut has_value) = (random.f64().powi(4), random.bool());
            let cells = Vec::from_iter((0..random.i64(1..3000)).map(|row| {
                has_value ^= random.f64() < changes;
                has_value.then_some(row % 50)
            }));
            let version = [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0];
            let zstd = Compression::ZSTD(Default::default());
            let properties = WriterProperties::builder()
                .set_writer_version(version[seed as usize % 2])
                .set_compression([zstd, zstd, Compression::UNCOMPRESSED][seed as usize % 3])
                .set_dictionary_enabled(random.bool())
                .set_write_batch_size(random.usize(1..500))
                .set_data_page_row_count_limit(random.usize(1..2000));
            let mut file =
                SerializedFileWriter::new(Vec::new(), schema.clone(), properties.build().into())
                    .unwrap();
            let mut group = file.next_row_group().unwrap();
            let mut writer = group.next_column().unwrap().unwrap();
            let values = Vec::from_iter(cells.iter().flatten().copied());
            let levels = Vec::from_iter(cells.iter().map(|cell| i16::from(cell.is_some())));
            writer.typed::<Int64Type>().write_batch(&values, Some(&levels), None).unwrap();
            writer.close().unwrap();
            group.close().unwrap();

            let content = &bytes::Bytes::from(file.into_inner().unwrap());
            let file = SerializedFileReader::new(content.clone()).unwrap();
            let group = RowGroup { content, metadata: file.metadata().row_group(0) };
            let read = IntegerColumn::<Int64Type>::read(&group, column.unwrap()).unwrap();
            assert_eq!(Vec::from_iter(read.into_cells().take(cells.len())), cells, "seed {seed}");
        }
    }

    #[test]
    fn levels_that_are_cut_short_or_too_large_are_refused() {
        for runs in [&[][..], &[16], &[16, 2], &[5, 0xff], &[0x80; 9], &[16, 1]] {
            assert_eq!(unpack(runs, 16, &mut Vec::new()), None, "{runs:?}");
        }
    }
}
