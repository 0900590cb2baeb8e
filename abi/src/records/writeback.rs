//! Who dirties which part of which file, and how it is written back.
//!
//! An `inode` is a hash that tells it from any other, even at the same address.

use super::task::Task;
use crate::flags::flags;
use crate::slot::records;

/// Who dirtied a file is followed in chunks of `1 << CHUNK_SHIFT` pages.
pub const CHUNK_SHIFT: u32 = 6;

records! {
    /// A task dirties a chunk of a file.
    pub struct Dirtied {
        /// Zero for a kernel thread, as are the task's `pid` and `comm`.
        pub cgroup: u32,
        pub inode: u64,
        pub file: u64,
        pub chunk: u64,
        pub task: Task,
    }

    /// The pages that a bio writes. Its own record follows.
    pub struct Pages {
        pub count: u32,
        /// The bio's address.
        pub bio: u64,
        pub inode: u64,
        pub first_page: u64,
    }

    /// A flusher begins or ends a pass, as the kind says.
    pub struct Pass {
        /// The flusher's disk or, failing that, its file system. Zero if neither is known.
        pub device: u32,
        /// The pages that it may still write.
        pub budget: i64,
        /// The running kernel's `enum wb_reason`.
        pub reason: u32,
        pub cgroup: u32,
        pub task: Task,
    }
}

flags!(Dirtied {
    /// No other page of the file was dirty.
    pub WAS_CLEAN = 1 << 1;
    /// The task is the recorder.
    pub RECORDER = 1 << 2;
});
