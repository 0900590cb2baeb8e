//! The waits that the kernel imposes. A bio that meets its cgroup's limit is a
//! [`super::block::Queue`].

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::task::Task;
use crate::flags::flags;
use crate::slot::records;

/// What `balance_dirty_pages` went by, in pages.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
pub struct DirtyLevels {
    pub dirty: u32,
    pub limit: u32,
    pub background: u32,
    pub device_dirty: u32,
    pub device_limit: u32,
}

records! {
    /// A task finds no free request, and is about to wait.
    pub struct TagWait {
        /// Zero if the kernel does not say which it is.
        pub disk: u32,
        pub task: Task,
    }

    /// A cgroup's limit lets a bio through at once.
    pub struct LimitPassed {
        pub padding: u32,
        /// The bio's address.
        pub bio: u64,
    }

    /// A thread has slept for wbt, iolatency or iocost.
    pub struct QosWait {
        pub tid: u32,
        pub start_ns: u64,
    }

    /// A task has slept in `balance_dirty_pages`.
    pub struct DirtyPause {
        pub levels: DirtyLevels,
        pub planned_jiffies: u32,
        /// When the stall that it is part of began.
        pub stall_jiffies: u32,
        pub device: u32,
        pub cgroup: u32,
        pub start_ns: u64,
        pub task: Task,
    }
}

flags!(DirtyPause {
    /// The task's return was not seen, so the record's time is not the end of the pause.
    pub UNMEASURED = 1 << 1;
});
