//! Turns probe records into segments on disk, and reads segments back.
//!
//! Invariants:
//! - A file never changes once it has its final name.
//! - A segment exists when its marker does. The marker is written last and deleted first.
//! - A segment stands alone: `open` repeats the earlier rows of every I/O still open.
//! - No kernel address reaches a file.
//!
//! The disk format is stable. This crate's Rust interface is internal to iorec.

#![doc(hidden)]

mod activity_files;
mod block_file;
mod carry;
mod contexts;
mod error;
mod event_reader;
mod event_rows;
mod event_writer;
mod integer_file;
mod pages;
mod parquet_file;
mod reader;
mod rewrite;
mod small_table;
mod standalone;
mod summary;
mod tracker;
mod writer;

pub use contexts::Namer;
pub use error::{ReadError, WriteError};
pub use event_reader::EventReader;
pub use parquet_file::is_decoding;
pub use reader::{Local, SegmentFiles, Source, list_files};
pub use rewrite::SegmentCopy;
pub use standalone::{read_standalone, write_standalone};
pub use tracker::{Alarm, AlarmKind, AlarmLimits, status_of_errno};
pub use writer::{Sealed, SegmentWriter};
