//! Writes a recording's tables as files, or a period in another tool's format.

pub mod blktrace;
mod destination;
mod event_filter;
mod incremental;
pub mod perfetto;
mod pieces;
pub(crate) mod subset;
mod table_file;
pub mod tables;

pub use self::table_file::Format;
mod users;
