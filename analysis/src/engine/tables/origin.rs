//! A note in an exported Parquet file's footer: what it was made from, and its checksums. With it,
//! a query can take the file's rows for those that pairing the segments would give.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use datafusion::parquet::file::metadata::{ColumnChunkMetaData, KeyValue, ParquetMetaData};
use serde::{Deserialize, Serialize};

use crate::model::pair::PAIRING_VERSION;
use crate::model::recording::WorkUnit;
use crate::time::Period;

const KEY: &str = "iorec.origin";

/// All that decides the rows of consecutive segments.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// The pairing version. Another may pair differently.
    version: String,
    period: [i64; 2],
    run: String,
    pub sequences: Vec<i64>,
    /// The segment that took up what was open at the end.
    next: Option<i64>,
}

impl Origin {
    /// There must be a unit.
    pub fn of<'a>(units: impl IntoIterator<Item = &'a WorkUnit>, period: Period) -> Self {
        let units = Vec::from_iter(units);
        let last = units[units.len() - 1];
        Self {
            version: spelled(PAIRING_VERSION),
            period: [period.start_ns, period.end_ns],
            run: last.segment.files.name.run.clone(),
            sequences: units.iter().map(|unit| unit.segment.files.name.sequence).collect(),
            next: last.next.as_ref().map(|next| next.files.name.sequence),
        }
    }
}

/// Released exports have the first version under the number of the release that made them.
fn spelled(pairing_version: u32) -> String {
    match pairing_version {
        1 => "0.1.0".to_owned(),
        later => later.to_string(),
    }
}

#[derive(Serialize, Deserialize)]
pub struct Note {
    pub origin: Origin,
    /// By row group and column.
    pub checksums: Vec<Vec<u32>>,
}

impl Note {
    pub fn find(metadata: &ParquetMetaData) -> Option<Self> {
        let pairs = metadata.file_metadata().key_value_metadata()?;
        serde_json::from_str(pairs.iter().find(|pair| pair.key == KEY)?.value.as_deref()?).ok()
    }

    pub fn to_footer_entry(&self) -> KeyValue {
        KeyValue::new(KEY.to_owned(), serde_json::json!(self).to_string())
    }
}

/// The CRC-32 of a column's bytes in one row group, and of its name and number of values.
pub fn checksum(file: &File, chunk: &ColumnChunkMetaData) -> io::Result<u32> {
    let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
    let (mut crc, mut buffer) = (flate2::Crc::new(), [0; 1 << 16]);
    crc.update(chunk.column_descr().name().as_bytes());
    crc.update(&chunk.num_values().to_le_bytes());
    for done in (0..chunk.compressed_size()).step_by(buffer.len()) {
        let length = buffer.len().min((chunk.compressed_size() - done) as usize);
        file.read_exact_at(&mut buffer[..length], start.wrapping_add(done) as u64)?;
        crc.update(&buffer[..length]);
    }
    Ok(crc.sum())
}
