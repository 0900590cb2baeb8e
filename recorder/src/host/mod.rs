//! What the host's /proc, /sys and clocks say.

pub mod cgroups;
pub mod clock;
pub mod devices;
mod error;
pub mod facts;
pub mod feedback;
pub mod files;
mod generations;
mod links;
pub mod memory;
pub mod mounts;
pub mod pressure;
pub mod processes;
pub mod selection;
pub mod stacks;
pub mod sysfs;
pub mod text;

pub use self::error::Error;
