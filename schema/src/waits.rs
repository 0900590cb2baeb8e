//! The tables about sleeps in the kernel. All but `stacks` are [`crate::activity`] tables.

use crate::table::row;

/// The name of the recorder's threads that read titles, and so wait for other processes' memory.
pub const TITLE_READER: &str = "iorec-processes";

row! {
    /// A long sleep, or a sample of the short ones.
    pub struct Wait in "waits" {
        /// When it began.
        pub ts_ns: i64,
        /// How long it was until the thread was woken.
        pub dur_ns: Option<i64>,
        /// How long it had lasted at the end of the segment.
        pub open_ns: Option<i64>,
        /// Row of contexts.
        pub context: i64,
        /// Its number in the run.
        pub id: i64,
        /// 1 for I/O, 2 for memory, 4 interruptible, 8 it began before the run, 16 it is shorter than
        /// --wait-min.
        pub flags: i64,
        /// For a sample, the time of all the sleeps that it stands for.
        pub sampled_ns: Option<i64>,
        /// Row of stacks.
        pub stack: Option<i64>,
        /// How long the thread then waited for a CPU.
        pub runqueue_ns: Option<i64>,
        /// Row of contexts for the task that woke it. NULL if an interrupt did.
        pub waker: Option<i64>,
        /// Row of stacks for the task or interrupt that woke it.
        pub waker_stack: Option<i64>,
    }
}

impl Wait {
    pub const FOR_IO: i64 = 1;
    pub const FOR_MEMORY: i64 = 2;
    pub const INTERRUPTIBLE: i64 = 4;
    pub const EARLIER: i64 = 8;
    pub const SHORT: i64 = 16;

    pub fn has(&self, flag: i64) -> bool {
        self.flags & flag != 0
    }

    /// So far, if it has not ended.
    pub fn length_ns(&self) -> i64 {
        self.dur_ns.or(self.open_ns).unwrap_or(0)
    }

    /// The time that the row stands for.
    pub fn blocked_ns(&self) -> i64 {
        self.sampled_ns.unwrap_or(self.length_ns())
    }
}

row! {
    /// A long wait for a CPU at the end of a sleep or just after it, or a sample of the short ones.
    pub struct CpuWait in "cpu_waits" {
        /// When it began.
        pub ts_ns: i64,
        /// How long it took.
        pub dur_ns: i64,
        /// Row of contexts.
        pub context: i64,
        /// For a sample, the time of all the waits that it stands for.
        pub sampled_ns: Option<i64>,
        /// The length of the sleep before it.
        pub sleep_ns: i64,
        /// Row of contexts for the process that had the CPU last. NULL if that was idle.
        pub rival: Option<i64>,
    }
}

impl CpuWait {
    /// The time that the row stands for.
    pub fn blocked_ns(&self) -> i64 {
        self.sampled_ns.unwrap_or(self.dur_ns)
    }
}

row! {
    /// All of a cgroup's sleeps for one reason that ended during a period. Its context's `op` is one
    /// of [`wait_reason`].
    pub struct WaitTotal in "wait_totals" {
        /// When the period began.
        pub ts_ns: i64,
        /// How long it was.
        pub dur_ns: i64,
        /// Row of contexts.
        pub context: i64,
        /// Sleeps that were shorter than --wait-min.
        pub short_count: i64,
        /// Their time.
        pub short_ns: i64,
        /// The other sleeps.
        pub long_count: i64,
        /// Their time.
        pub long_ns: i64,
        /// The time of the waits for a CPU at their ends or just after.
        pub runqueue_ns: i64,
    }
}

pub mod wait_reason {
    pub const IO: &str = "io";
    pub const MEMORY: &str = "memory";
    pub const OTHER: &str = "other";
}

row! {
    /// A kernel stack.
    pub struct Stack in "stacks" {
        /// The row's position. It is valid in this segment only.
        pub stack: i64,
        /// The names of its functions, innermost first, separated by spaces.
        pub functions: String,
    }
}
