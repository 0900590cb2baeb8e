//! What the host's /proc, /sys and clocks say.

pub mod cgroups;
pub mod clock;
mod cloud;
pub mod devices;
mod error;
pub mod facts;
pub mod feedback;
pub mod files;
mod generations;
mod links;
mod lvm;
pub mod memory;
mod mount_points;
pub mod mounts;
pub mod pool;
pub mod pressure;
pub mod processes;
pub mod selection;
pub mod stacks;
pub mod sysfs;
pub mod text;
pub mod workloads;

pub use self::error::Error;
