//! What all of a segment's Parquet files share: schema, footer keys and checksums.

use std::cell::Cell;
use std::fs::{File, OpenOptions};
use std::hash::Hasher;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use iorec_schema::FORMAT_VERSION;
use iorec_schema::table::{Column, ColumnType};
use parquet::basic::{Compression, LogicalType, Repetition, Type as PhysicalType, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use twox_hash::XxHash64;

use crate::ReadError;
use crate::row_group::RowGroup;

const VERSION_KEY: &str = "iorec.format_version";
/// Recordings name processes and cgroups, so they are not for everyone to read.
const FILE_MODE: u32 = 0o640;

/// A file's length and XXH64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint {
    pub bytes: u64,
    pub hash: u64,
}

impl Fingerprint {
    pub fn of(content: &[u8]) -> Self {
        Self { bytes: content.len() as u64, hash: XxHash64::oneshot(0, content) }
    }
}

/// A new file that takes its fingerprint as it is written.
pub struct HashedFile {
    file: File,
    hasher: XxHash64,
}

impl HashedFile {
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint { bytes: self.hasher.total_len(), hash: self.hasher.finish() }
    }
}

impl Write for HashedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes)?;
        self.hasher.write(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

pub type FileWriter = SerializedFileWriter<HashedFile>;

pub fn properties() -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_statistics_enabled(EnabledStatistics::None)
        .set_dictionary_enabled(false)
        .set_offset_index_disabled(true)
        .set_key_value_metadata(Some(vec![KeyValue::new(
            VERSION_KEY.to_owned(),
            FORMAT_VERSION.to_string(),
        )]))
}

pub fn create(path: &Path, table: &str, columns: &[Column]) -> io::Result<FileWriter> {
    let fields = columns.iter().map(field).collect::<Result<_, _>>()?;
    create_with(path, Type::group_type_builder(table).with_fields(fields).build()?, properties())
}

pub fn create_with(
    path: &Path,
    schema: Type,
    properties: WriterPropertiesBuilder,
) -> io::Result<FileWriter> {
    let file = OpenOptions::new().write(true).create_new(true).mode(FILE_MODE).open(path)?;
    let file = HashedFile { file, hasher: XxHash64::with_seed(0) };
    Ok(FileWriter::new(file, Arc::new(schema), Arc::new(properties.build()))?)
}

pub fn field(column: &Column) -> Result<Arc<Type>, ParquetError> {
    let (physical, logical) = match column.column_type {
        ColumnType::Int32 => (PhysicalType::INT32, None),
        ColumnType::Int64 => (PhysicalType::INT64, None),
        ColumnType::Boolean => (PhysicalType::BOOLEAN, None),
        ColumnType::Text => (PhysicalType::BYTE_ARRAY, Some(LogicalType::String)),
    };
    Type::primitive_type_builder(column.name, physical)
        .with_logical_type(logical)
        .with_repetition(if column.nullable { Repetition::OPTIONAL } else { Repetition::REQUIRED })
        .build()
        .map(Arc::new)
}

/// A Parquet file in memory that iorec wrote, in a format that this build reads.
pub struct OpenFile {
    pub path: PathBuf,
    pub reader: SerializedFileReader<Bytes>,
    content: Bytes,
}

impl OpenFile {
    pub fn parse(path: PathBuf, content: impl Into<Bytes>) -> Result<Self, ReadError> {
        let content = content.into();
        let reader = decode(&path, || {
            SerializedFileReader::new(content.clone()).map_err(|error| {
                ParquetError::General(format!("truncated, or not Parquet ({error})"))
            })
        })?;
        let file = Self { path, reader, content };
        match file.footer_value(VERSION_KEY).and_then(|version| version.parse().ok()) {
            None => Err(ReadError::Foreign { path: file.path }),
            Some(version) if version > FORMAT_VERSION => {
                Err(ReadError::Newer { path: file.path, version })
            }
            Some(_) => Ok(file),
        }
    }

    pub fn groups(&self) -> impl Iterator<Item = RowGroup<'_>> {
        let all = self.reader.metadata().row_groups().iter();
        all.map(|metadata| RowGroup { content: &self.content, metadata })
    }

    pub fn footer_value(&self, key: &str) -> Option<&str> {
        let pairs = self.reader.metadata().file_metadata().key_value_metadata()?;
        pairs.iter().find(|pair| pair.key == key)?.value.as_deref()
    }
}

thread_local! {
    static DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread will be caught and reported as a damaged file.
pub fn is_decoding() -> bool {
    DECODING.get()
}

/// Runs a decoding step. The parquet crate panics on some corrupt input, which is damage too.
pub fn decode<T>(
    path: &Path,
    step: impl FnOnce() -> Result<T, ParquetError>,
) -> Result<T, ReadError> {
    DECODING.set(true);
    let outcome = catch_unwind(AssertUnwindSafe(step));
    DECODING.set(false);
    let reason = match outcome {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(ParquetError::General(reason))) => reason,
        Ok(Err(error)) => error.to_string(),
        Err(_) => "its Parquet data is corrupt".to_owned(),
    };
    Err(ReadError::Damaged { path: path.to_owned(), reason })
}
