//! What is kept of each segment between pictures.

pub mod ios;
mod read;
pub mod spans;
pub mod store;
pub mod sums;
