//! Imports blktrace captures as recordings, and writes events as blktrace and blkparse do.
//!
//! An import reads its input twice. The first pass learns what the capture holds and lacks. The
//! second matches events by sector and reports them to an [`iorec_tracker::import::Importer`], which
//! treats them as the recorder treats the probes' records.
//!
//! This crate's Rust interface is internal to iorec.

#![doc(hidden)]

mod destination;
mod error;
mod export;
mod import;
mod input;
mod matcher;
mod names;
mod run;
mod silences;
mod survey;
mod trace;
mod warnings;

pub use destination::Destination;
pub use error::{Error, Place, SyntaxError};
pub use export::{ActionMask, EventRow, LineFormat, Writer};
pub use import::{Options, Progress, Report, import};
pub use input::{StandardInput, describe_file, is_capture};
