//! The device filter: an open-addressed table of `device | modes << 32`.

use crate::hash::spread;

pub const ENTRIES: u32 = 1 << 14;
/// How far from its home position an entry may lie.
pub const REACH: u32 = 4;
/// Record all of this disk's or partition's I/O.
pub const ALL: u64 = 1;
/// Some of this disk's partitions are selected.
pub const SOME_PARTITIONS: u64 = 2;
/// Record the file system on this device, whose I/O reaches one that is selected.
pub const FILES: u64 = 4;

pub const fn position(device: u32, step: u32) -> u32 {
    (spread(device, ENTRIES) + step) % ENTRIES
}

/// The modes under which the block layer's events are recorded.
pub const BLOCK: u64 = ALL | SOME_PARTITIONS;
