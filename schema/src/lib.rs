//! What a recording holds on disk, and the rules that all who read or write one share.
//!
//! The disk format is stable. This crate's Rust interface is internal to iorec.

#![doc(hidden)]

pub mod activity;
pub mod catalog;
pub mod cgroup_path;
pub mod errno;
pub mod event;
pub mod lack;
pub mod layout;
pub mod operation;
pub mod readings;
pub mod rows;
pub mod subject;
pub mod table;
pub mod terminal;
pub mod thinned;
pub mod waits;

/// The disk format that this build writes, and the newest that it reads.
///
/// New tables and nullable columns leave it as it is. It rises only for a change that an older
/// reader would get wrong by passing over what it does not know: see docs/format.md.
pub const FORMAT_VERSION: i64 = 2;
