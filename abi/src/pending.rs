//! What has begun and not ended: calls, pauses, waits and commits. The recorder reads this table
//! too, so that a call that never returns is on record.

use crate::calls::Call;
use crate::records::task::Task;
use crate::records::throttle::{DirtyLevels, DirtyPause};
use crate::records::vfs::SlowCall;

/// Entries in which a key may lie.
pub const WAYS: usize = 8;
pub const BUCKETS: u32 = 1 << 11;
pub const ENTRIES: u32 = BUCKETS * WAYS as u32;

/// A key is a thread id, for its call and its pause; one of these plus a thread id; or the address
/// of an asynchronous call. Zero is a free entry.
pub mod key {
    pub const QOS_WAIT: u64 = 1 << 32;
    pub const COMMIT: u64 = 2 << 32;
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pending {
    /// A copy of its key, which spares most look-ups the table of keys.
    pub key: u64,
    /// In the first entry of a bucket, how many of the others are taken.
    pub displaced: u64,
    /// Zero if the thread is in no call.
    pub start_ns: u64,
    /// The address of the `struct file`.
    pub file: u64,
    /// Zero until something needs it.
    pub name: u64,
    /// The sleep that has yet to be added to one of `times`, if not zero.
    pub slept_ns: u64,
    pub woke_ns: u64,
    /// The thread's total wait for CPUs when it fell asleep. For a QoS wait, its count of sleeps.
    pub before_sleep: u64,
    /// The time asleep for I/O, and for anything else. For an asynchronous call, when its first
    /// and last bios were queued.
    pub times: [u64; 2],
    pub call: Call,
    pub sleeps_for_io: u32,
    pub device: u32,
    pub cgroup: u32,
    pub tid: u32,
    pub pid: u32,
    pub comm: [u64; 2],
    /// For a read or a write that began the short way and has not slept, its packed
    /// [`crate::calls::CellKey`] without a bucket. Otherwise zero.
    pub cell: u64,
    pub pause: Pause,
}

impl Pending {
    /// Fills in all that is known of the call before it ends.
    #[inline(always)]
    pub fn describe(&self, record: &mut SlowCall) {
        let shorten = |time: u64| {
            let time =
                if self.call.is_async() { time.wrapping_sub(self.start_ns) } else { time / 1000 };
            time.min(SlowCall::UNKNOWN_TIME.into()) as u32
        };
        record.start_ns = self.start_ns;
        record.file = self.name;
        record.times[0] = shorten(self.times[0]);
        record.times[1] = shorten(self.times[1]);
        record.call = self.call;
        record.device = self.device;
        record.cgroup = self.cgroup;
        record.task = Task { tid: self.tid, pid: self.pid, comm: self.comm };
    }
}

/// One sleep in `balance_dirty_pages`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pause {
    /// Zero if there is none.
    pub start_ns: u64,
    pub levels: DirtyLevels,
    pub planned_jiffies: u32,
    /// When the stall that it is part of began.
    pub stall_jiffies: u32,
    pub device: u32,
    pub cgroup: u32,
    pub is_asleep: u32,
}

impl Pause {
    /// Fills in all but the task.
    #[inline(always)]
    pub fn describe(&self, record: &mut DirtyPause) {
        record.start_ns = self.start_ns;
        record.levels = self.levels;
        record.planned_jiffies = self.planned_jiffies;
        record.stall_jiffies = self.stall_jiffies;
        record.device = self.device;
        record.cgroup = self.cgroup;
    }
}
