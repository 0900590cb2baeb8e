//! The probes: fitting them to the running kernel, loading them and reading what they write.

mod architecture;
mod btf;
mod call_tables;
mod cells;
mod error;
pub mod families;
pub mod fit;
pub mod hooks;
mod locked_memory;
pub mod mapped;
pub mod operations;
pub mod permission;
pub mod probes;
mod programs;
mod relocations;
pub mod ring_size;
pub mod rings;
mod shared_tables;
mod syscalls;
mod task_list;
mod wait_tables;

pub use self::error::Error;
