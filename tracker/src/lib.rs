//! Turns the probes' records, and the events of other tracers, into the rows of segments.
//!
//! The recorder gives a [`RunWriter`] the slots of its rings, and an importer calls the methods of an
//! [`import::Importer`]. Both lead to one tracker, so a recording and an import mean the same.
//!
//! Invariants:
//! - No kernel address reaches a row.
//! - Each segment begins with the earlier rows of every I/O that is still open.
//! - Every table here is bounded.
//!
//! This crate's Rust interface is internal to iorec.

#![doc(hidden)]

mod carry;
mod contexts;
mod gatherer;
pub mod import;
mod losses;
mod records;
mod run_writer;
mod state;
mod status;
mod summary;
mod target;
mod tracker;

pub use contexts::{NamedStack, Namer, Process, ProcessKey, SeenProcesses, SyntheticReads, Used};
pub use run_writer::RunWriter;
pub use state::alarms::{Alarm, AlarmKind, AlarmLimits};
pub use state::readings::Readings;
pub use state::silent_volumes::Lower;
