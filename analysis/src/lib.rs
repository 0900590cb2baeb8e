//! SQL, analyses and the diagnosis over iorec recordings.
//!
//! Open an [`engine::Engine`] on a recording, and hand it to an analysis with its options. Results
//! are Arrow or typed values, and so are errors and warnings. Nothing here prints, exits or keeps
//! global state: what a caller must provide is in [`environment::Environment`].
//!
//! This crate's Rust interface is internal to iorec.

#![doc(hidden)]

// Each group uses only the groups after it.
pub mod explore;
pub mod share;

pub mod export;
pub mod report;

pub mod diagnosis;

pub mod analyses;
pub mod formats;

pub mod engine;

mod contention;
pub mod pseudonyms;

pub mod model;

pub mod import;

pub mod environment;

pub mod error;
pub mod loss;
pub mod miss;
pub mod scratch;
pub mod shutdown;
mod sql;
pub mod text;
pub mod time;
pub mod unit;
pub mod warning;

#[cfg(test)]
mod tests;
