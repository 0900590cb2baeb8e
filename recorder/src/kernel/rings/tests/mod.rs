//! Merges rings in ordinary memory, which a stand-in for the probes fills with synthetic records.

mod cases;
mod model;
mod threads;
mod writer;
