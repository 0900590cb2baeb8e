//! iorec's two contracts, each defined once: what the probes hand to the recorder
//! ([`probe`]), and what a recording holds on disk (every other module).
//!
//! The disk format is stable. This crate's Rust interface is internal to iorec.

#![cfg_attr(not(feature = "disk"), no_std)]
#![doc(hidden)]

pub mod probe;

#[cfg(feature = "disk")]
pub mod activity;
#[cfg(feature = "disk")]
pub mod event;
#[cfg(feature = "disk")]
pub mod layout;
#[cfg(feature = "disk")]
pub mod operation;
#[cfg(feature = "disk")]
pub mod rows;
#[cfg(feature = "disk")]
pub mod subject;
#[cfg(feature = "disk")]
pub mod table;

/// The disk format that this build writes, and the newest that it reads.
pub const FORMAT_VERSION: i64 = 2;
