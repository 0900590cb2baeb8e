//! Tells from a sleep's stacks what kind of wait it is, for `ioquery` and for the recorder's metrics.
//! docs/waits.md describes the kinds.
//!
//! This crate's Rust interface is internal to iorec.

#![doc(hidden)]

mod classify;
mod functions;
mod kind;
#[cfg(test)]
mod tests;

pub use classify::{Clues, classify};
pub use kind::Kind;
