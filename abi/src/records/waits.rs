//! Sleeps in the kernel, and the waits for a CPU that follow them. A `stack` is the key of a
//! [`crate::notes::StackNote`], or zero.

use super::task::Task;
use crate::flags::flags;
use crate::slot::records;

records! {
    /// A thread is being woken or, if the recorder asked, is still asleep.
    pub struct Sleep {
        pub cgroup: u32,
        pub start_ns: u64,
        pub length_ns: u64,
        /// For a sample, the time of all the sleeps that it stands for. Otherwise zero.
        pub sampled_ns: u64,
        pub stack: u64,
        pub task: Task,
    }

    /// Who wakes the thread of the [`Sleep`] before it. In an interrupt, it is whoever was running.
    pub struct Wake {
        pub cgroup: u32,
        pub stack: u64,
        pub task: Task,
        pub sleeper: u32,
        pub padding: u32,
    }

    /// The thread of a [`Sleep`] has a CPU again.
    pub struct Resume {
        pub tid: u32,
    }

    /// A thread gets a CPU that it has waited for, on waking or just after.
    pub struct CpuWait {
        pub cgroup: u32,
        pub start_ns: u64,
        pub task: Task,
        /// As in [`Sleep`].
        pub sampled_us: u32,
        /// The sleep before it.
        pub sleep_us: u32,
        /// The task that gives up the CPU. Its pid is zero if that was idle.
        pub rival_pid: u32,
        pub rival_cgroup: u32,
        pub rival_comm: [u64; 2],
    }
}

flags!(Sleep {
    /// The thread told the scheduler that it waits for I/O.
    pub FOR_IO = 1 << 1;
    /// The kernel counts it as stalled for memory.
    pub FOR_MEMORY = 1 << 2;
    /// A signal could end it. Such a sleep counts only inside a file operation.
    pub INTERRUPTIBLE = 1 << 3;
    /// It began before the recording, at whose start it is taken to have begun.
    pub EARLIER = 1 << 4;
    /// It is shorter than `--wait-min`.
    pub SHORT = 1 << 5;
    /// The sleeper is a kernel thread.
    pub KERNEL_THREAD = 1 << 6;
    /// Whether it passes the device filter depends on the call that it is in.
    pub UNSETTLED = 1 << 7;
});

flags!(Wake {
    /// As [`Sleep::KERNEL_THREAD`].
    pub KERNEL_THREAD = 1 << 1;
});

flags!(CpuWait {
    /// It is shorter than `--wait-min`.
    pub SHORT = 1 << 1;
});
