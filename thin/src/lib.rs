//! What a segment leaves behind when it leaves the ring. docs/past.md explains the method.
//!
//! Each segment gives a [`Piece`] with a window for each second. A [`Watch`] looks through it for
//! what should be pinned, and the [`Past`] joins it to those before it and coarsens them as they age.
//!
//! Invariants:
//! - Counts, bytes and times of a disk's I/O add up to the same, however coarse a piece becomes.
//! - A piece's size is bounded, however many owners there are.
//!
//! This crate's Rust interface is internal to iorec.

#![doc(hidden)]

mod file;
mod folder;
mod kept;
mod past;
mod piece;
mod reduce;
pub mod synthetic;
mod tiers;
mod watch;

pub use folder::{age_folder, stored_in};
pub use kept::{Kept, Timed};
pub use past::{Change, Past, Problem, Stored};
pub use piece::Piece;
pub use reduce::Label;
pub use watch::{Sign, SignKind, Watch, WatchLimits};
