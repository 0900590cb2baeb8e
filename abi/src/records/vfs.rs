//! File operations. Most are only counted, in the cells of [`crate::calls`], and have no record.

use super::task::Task;
use crate::calls::Call;
use crate::slot::records;

records! {
    /// A call has taken at least `--vfs-min`, is an action, or has failed for want of space.
    pub struct SlowCall {
        pub call: Call,
        pub start_ns: u64,
        pub file: u64,
        /// Bytes, a descriptor, zero, or a negated errno.
        pub result: i64,
        /// Read these through [`Self::sleeps_ns`] and [`Self::queue_delays_ns`].
        pub times: [u32; 2],
        /// Zero if it is unknown.
        pub device: u32,
        pub cgroup: u32,
        pub task: Task,
    }

    /// A call has found no cell to be counted in.
    pub struct CountedCall {
        pub device: u32,
        pub cgroup: u32,
        /// One of [`crate::calls::op`].
        pub op: u8,
        /// As [`crate::calls::bucket`] gives it.
        pub bucket: u8,
        pub padding: u16,
    }
}

impl SlowCall {
    /// Among `times`, one that is unknown or too long.
    pub const UNKNOWN_TIME: u32 = u32::MAX;

    /// For a synchronous call, the time for which its thread slept for I/O, and for anything else.
    /// The record has them in microseconds.
    pub fn sleeps_ns(&self) -> [Option<i64>; 2] {
        let is_timed = !self.call.is_async() && !self.call.has(Call::UNTIMED_SLEEP);
        self.times_if(is_timed).map(|micros| Some(micros? * 1000))
    }

    /// For an asynchronous call, the time from its start to the Q of its first bio, and of its last.
    pub fn queue_delays_ns(&self) -> [Option<i64>; 2] {
        self.times_if(self.call.is_async())
    }

    fn times_if(&self, apply: bool) -> [Option<i64>; 2] {
        self.times.map(|time| (apply && time != Self::UNKNOWN_TIME).then_some(time.into()))
    }
}
