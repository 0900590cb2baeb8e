//! Imports the traces of blktrace, ftrace, perf, biosnoop and iosnoop as recordings, and writes events
//! as blktrace and blkparse do.
//!
//! An import reads its input twice. The first pass learns what the capture holds and lacks. The
//! second matches events by sector and reports them to an [`iorec_tracker::import::Importer`], which
//! treats them as the recorder treats the probes' records. A snooper's rows need no matching.
//!
//! This crate's Rust interface is internal to iorec.

#![doc(hidden)]

mod destination;
mod error;
mod export;
mod gaps;
mod import;
mod input;
mod lacks;
mod matcher;
mod names;
mod rows;
mod run;
mod silences;
mod submitter;
mod survey;
mod tool;
mod trace;
mod warnings;

pub use destination::Destination;
pub use error::{Error, Place, SyntaxError};
pub use export::{ActionMask, EventRow, LineFormat, Writer};
pub use import::{Options, Progress, Report, import};
pub use input::{StandardInput, describe_file, is_capture};
pub use tool::IosnoopStart;
