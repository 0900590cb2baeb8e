//! The memory that the probes and the recorder share. None of it reaches a file as it is.
//!
//! A probe reports through a [`RingSlot`], which holds one of the [`records`]. A new report is a
//! type in its family's file and a line in [`kind`].
//!
//! Device numbers are the kernel's: `major << 20 | minor`.
//! <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/kdev_t.h#L7-L12>
//! Times are `CLOCK_MONOTONIC`.
//!
//! This crate's Rust interface is internal to iorec.

#![no_std]
#![doc(hidden)]

pub mod calls;
pub mod config;
pub mod contention;
pub mod device_filter;
pub mod failure;
mod flags;
mod hash;
mod header;
pub mod kind;
pub mod memos;
pub mod notes;
pub mod older;
pub mod pending;
pub mod reach;
pub mod records;
pub mod relocations;
mod ring;
pub mod sleepers;
mod slot;
pub mod tables;

pub use flags::Flags;
pub use hash::{mix, spread};
pub use header::Header;
pub use kind::Record;
pub use ring::{BLOCK_TIME_STEP_NS, RING_MARGIN, RingState, WAKE_DIVISOR};
pub use slot::{Kind, RecordType, RingSlot};
