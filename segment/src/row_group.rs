//! Gives a row group's pages, decompressed.
//!
//! The parquet crate makes a zstd context for each column of each group. That asks the processor for its
//! features, which in a virtual machine takes longer than decompressing the page does.

use std::cell::RefCell;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use zstd::bulk::Decompressor;

thread_local! {
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

pub struct RowGroup<'a> {
    /// The whole file.
    pub content: &'a Bytes,
    pub metadata: &'a RowGroupMetaData,
}

impl RowGroup<'_> {
    pub fn rows(&self) -> usize {
        self.metadata.num_rows() as usize
    }

    pub fn pages(&self, column: usize) -> Result<Vec<Page>, ParquetError> {
        let (chunk, content) = (self.metadata.column(column), Arc::new(self.content.clone()));
        if !matches!(chunk.compression(), Compression::ZSTD(_)) {
            return SerializedPageReader::new(content, chunk, self.rows(), None)?.collect();
        }
        let most_bytes = i32::try_from(chunk.uncompressed_size())? as usize;
        let stored = chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED);
        let pages = SerializedPageReader::new(content, &stored.build()?, self.rows(), None)?;
        pages.map(|page| decompressed(page?, most_bytes)).collect()
    }
}

fn decompressed(mut page: Page, most_bytes: usize) -> Result<Page, ParquetError> {
    let (content, level_bytes) = match &mut page {
        Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
        Page::DataPageV2 { is_compressed: false, .. } => return Ok(page),
        Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
            (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
        }
    };
    let (levels, frame) = content.split_at(level_bytes);
    let values = DECOMPRESSOR.with_borrow_mut(|it| it.decompress(frame, most_bytes))?;
    *content = if levels.is_empty() { values } else { [levels, &values].concat() }.into();
    Ok(page)
}

/// For the crate's decoders.
pub struct Pages(pub std::vec::IntoIter<Page>);

impl Iterator for Pages {
    type Item = Result<Page, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(Ok)
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>, ParquetError> {
        Ok(self.0.next())
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>, ParquetError> {
        Ok(self.0.as_slice().first().map(|page| PageMetadata {
            num_rows: None,
            num_levels: page.is_data_page().then(|| page.num_values() as usize),
            is_dict: page.is_dictionary_page(),
        }))
    }

    fn skip_next_page(&mut self) -> Result<(), ParquetError> {
        self.get_next_page().map(drop)
    }
}
