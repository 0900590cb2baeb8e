//! What the probes report, with a file for each family of probes.
//!
//! A `cgroup` is the id of a [`crate::notes::CgroupName`], and a `file` the key of a
//! [`crate::notes::FileName`]. Either is zero if it is unknown.

pub mod block;
pub mod journal;
pub mod task;
pub mod throttle;
pub mod vfs;
pub mod waits;
pub mod writeback;
