//! The probes: fitting them to the running kernel, loading them and reading what they write.

pub mod btf;
pub mod fit;
mod mapped;
pub mod permission;
pub mod probes;
pub mod rings;
