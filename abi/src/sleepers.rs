//! What the probes remember of each thread that sleeps in the kernel, and the sums of all sleeps.

use crate::hash::spread;

pub const SLEEPERS: u32 = 1 << 16;

/// The two entries in which a thread may be. Threads that start together never share the first.
#[inline(always)]
pub const fn positions(tid: u32) -> [u32; 2] {
    [tid % SLEEPERS, spread(tid, SLEEPERS)]
}

pub mod phase {
    /// Nothing is being timed, so another thread may take the entry.
    pub const IDLE: u8 = 0;
    /// It has run since `since_ns`, after a sleep.
    pub const RUNNING: u8 = 1;
    pub const ASLEEP: u8 = 2;
    pub const WOKEN: u8 = 3;
    /// It lost its CPU just after a sleep.
    pub const PREEMPTED: u8 = 4;
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Sleeper {
    pub tid: u32,
    pub phase: u8,
    /// Not zero once a thread whose first entry this is has taken its second.
    pub has_spilled: u8,
    /// Those of its [`crate::records::waits::Sleep`].
    pub flags: u8,
    /// Not zero if its last sleep has a record.
    pub is_reported: u8,
    /// When the phase began.
    pub since_ns: u64,
    pub slept_ns: u64,
    /// Short sleeps, and short waits for a CPU, that no sample stands for yet.
    pub unsampled_sleep_us: u32,
    pub unsampled_cpu_us: u32,
}

/// A thread's short waits get one sample for each so much of their time.
pub const SAMPLE_EVERY_US: u32 = 100_000;

/// Waits that are sampled apart, so that a storm of one sort does not thin out another.
pub mod storm {
    /// Sleeps of under 8 and under 64 times `--wait-min`, and longer ones.
    pub const LONG: [u64; 3] = [0, 1, 2];
    pub const OPEN: u64 = 3;
    pub const SHORT: u64 = 4;
    pub const FOR_CPU: u64 = 5;
    pub const SHORT_FOR_CPU: u64 = 6;
    /// Calls that get a record only because they failed.
    pub const FAILURES: u64 = 7;
    pub const SORTS: usize = 8;

    /// In a second, this many of each sort all get a record. The next so many get one in two, then
    /// one in three, so that a million get fewer than 14,000.
    pub const BUDGET: u64 = 2048;
    /// For the sorts that are samples already.
    pub const SHORT_BUDGET: u64 = 256;
    /// A million failures in a second get fewer than 400.
    pub const FAILURE_BUDGET: u64 = 32;
}

#[repr(C, align(64))]
#[derive(Clone, Copy)]
pub struct Storm {
    pub second: u64,
    pub count: u64,
}

pub const TOTALS_PER_RING: usize = 1 << 10;

/// Those of one cgroup and [`reason`].
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    /// As [`crate::calls::Cell::key`]. See [`TotalsKey`].
    pub key: u64,
    pub short_count: u64,
    pub short_ns: u64,
    pub long_count: u64,
    pub long_ns: u64,
    pub runqueue_ns: u64,
}

/// What a sleep was for, as far as that is known without its stack.
pub mod reason {
    pub const IO: u8 = 1;
    pub const MEMORY: u8 = 2;
    pub const OTHER: u8 = 3;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TotalsKey {
    pub cgroup: u32,
    pub reason: u8,
}

impl TotalsKey {
    #[inline(always)]
    pub const fn pack(self) -> u64 {
        (self.cgroup as u64) << 8 | self.reason as u64
    }

    pub const fn unpack(word: u64) -> Self {
        Self { cgroup: (word >> 8) as u32, reason: word as u8 }
    }
}
