//! Where the tracker gets the names for the numbers in records.

use iorec_schema::rows::{Device, NamedCgroup};

use super::process::{Process, ProcessKey};

pub struct NamedStack<'a> {
    /// As [`iorec_schema::waits::Stack::functions`].
    pub functions: &'a str,
    pub is_interrupt: bool,
}

/// Knows what the numbers in a record mean on the host that produced it.
pub trait Namer {
    /// The operation's name and its flags as recordings spell them.
    fn operation(&self, op_flags: u32) -> (String, i64);
    fn cgroup(&self, id: u32) -> Option<String>;
    fn device(&mut self, number: u32) -> Device;

    /// Asked at each seal, of every cgroup in the segment.
    fn workload(&mut self, _cgroup: &str) -> Option<NamedCgroup> {
        None
    }

    fn file(&self, _key: u64) -> Option<String> {
        None
    }

    fn process(&self, _key: ProcessKey) -> Option<Process> {
        None
    }

    fn stack(&self, _key: u64) -> Option<NamedStack<'_>> {
        None
    }

    fn writeback_reason(&self, code: u8) -> String {
        format!("reason_{code}")
    }

    /// The number of the volume whose name has that key, if it is one that is recorded.
    fn volume(&self, _key: u64) -> Option<u32> {
        None
    }

    /// That of the file system on the device.
    fn mount_point(&self, _number: u32) -> Option<String> {
        None
    }

    /// The block device beneath a file system that has a number of its own, as btrfs does.
    fn backing_device(&self, number: u32) -> u32 {
        number
    }
}
