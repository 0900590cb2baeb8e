//! Turns the files that a user names into streams of [`crate::trace::Trace`]s.

mod binary;
mod cursor;
mod dialects;
mod file;
mod find;
mod foreign;
mod line;
mod merge;
mod origin;
mod problem;
mod reader;
mod remap_devices;
mod rwbs;
mod snoop;
mod sort;
mod spill;
mod text;
mod tracepoints;
mod window;

pub use self::file::{Input, StandardInput};
pub use self::find::{EMPTY_FILE, cpu_file_name, describe_file, find, is_capture};
pub use self::merge::Merge;
pub use self::origin::Origin;
pub use self::problem::Flaws;
