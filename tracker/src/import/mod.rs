//! Makes a recording of the events that another tracer has captured.
//!
//! An importer decides which of its events belong to one bio or request, takes a handle for each
//! from the [`Importer`], and reports the events in order of time.

mod events;
mod importer;
mod io;
mod names;
mod operation;

pub use importer::{Imported, Importer};
pub use io::{
    Bio, BioHandle, Completion, Io, MergedBio, Moment, Origin, Request, RequestHandle, Submitter,
    Thread,
};
pub use names::Names;
pub use operation::Operation;
