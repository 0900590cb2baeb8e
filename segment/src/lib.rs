//! Writes rows to segments on disk, and reads them back.
//!
//! Invariants:
//! - A file never changes once it has its final name.
//! - A segment exists when its marker does. The marker is written last and deleted first.
//! - A segment stands alone: `open` repeats the earlier rows of every I/O still open.
//!
//! The disk format is stable. This crate's Rust interface is internal to iorec.

#![doc(hidden)]

mod activity_files;
mod block_file;
mod compression;
mod error;
mod event_reader;
mod event_rows;
mod event_writer;
mod integer_column;
mod integer_file;
mod levels;
mod pages;
mod parquet_file;
mod piece_reader;
mod piece_writer;
mod prefetch;
mod publish;
mod reader;
mod rewrite;
mod row_group;
mod small_table;
mod standalone;
mod writer;

pub use error::{ReadError, WriteError};
pub use event_reader::EventReader;
pub use event_rows::{GROUP_ROWS, Group, Rows};
pub use parquet_file::is_decoding;
pub use piece_writer::{PieceTable, write_piece};
pub use prefetch::prefetch_bytes;
pub use reader::{Local, SegmentFiles, Source, list_files};
pub use rewrite::SegmentCopy;
pub use standalone::{read_standalone, write_standalone};
pub use writer::{Description, Sealed, SegmentWriter, Unwritten};
