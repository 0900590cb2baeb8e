//! The probes: fitting them to the running kernel, loading them and reading what they write.

mod blanks;
pub mod btf;
pub mod fit;
pub mod hooks;
mod mapped;
pub mod permission;
pub mod probes;
mod programs;
pub mod rings;
mod syscalls;
pub mod tables;
