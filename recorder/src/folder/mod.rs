//! The folders that hold recordings, and the files in them.

pub mod create;
mod file_set;
mod locked;

pub use self::file_set::{FileSet, allocated_bytes, is_table_name};
pub use self::locked::{Error, LockedFolder};
