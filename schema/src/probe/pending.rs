//! What has begun and not ended: calls, pauses, waits and commits. The recorder reads this table
//! too, so that a call that never returns is on record.

use super::Record;
use super::calls::Call;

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
    pub pause: Pause,
}

impl Pending {
    /// Fills a `CALL` record but for `sector`, which is the result. `bytes` and `partition` get
    /// `times`: in microseconds or, for an asynchronous call, in nanoseconds from its start.
    /// `u32::MAX` is a time that is unknown or too long.
    #[inline(always)]
    pub fn describe(&self, record: &mut Record) {
        let shorten = |time: u64| {
            let time =
                if self.call.is_async() { time.wrapping_sub(self.start_ns) } else { time / 1000 };
            time.min(u32::MAX.into()) as u32
        };
        record.object = self.start_ns;
        record.peer = self.name;
        record.bytes = shorten(self.times[0]);
        record.partition = shorten(self.times[1]);
        record.op_flags = self.call.0;
        record.disk = self.device;
        record.detail = self.cgroup;
        record.tid = self.tid;
        record.pid = self.pid;
        record.comm = self.comm;
    }
}

/// One sleep in `balance_dirty_pages`. Levels are in pages.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pause {
    /// Zero if there is none.
    pub start_ns: u64,
    pub dirty: u32,
    pub limit: u32,
    pub background: u32,
    pub device_dirty: u32,
    pub device_limit: u32,
    pub planned_jiffies: u32,
    /// When the stall that it is part of began.
    pub stall_jiffies: u32,
    pub device: u32,
    pub cgroup: u32,
    pub is_asleep: u32,
}

impl Pause {
    /// Fills a `DIRTY_PAUSE` record but for the task fields.
    #[inline(always)]
    pub fn describe(&self, record: &mut Record) {
        record.object = self.start_ns;
        record.peer = u64::from(self.dirty) << 32 | u64::from(self.limit);
        record.sector = u64::from(self.background) << 32 | u64::from(self.device_dirty);
        record.bytes = self.device_limit;
        record.op_flags = self.planned_jiffies;
        record.partition = self.stall_jiffies;
        record.disk = self.device;
        record.detail = self.cgroup;
    }

    pub const fn from_record(record: &Record) -> Self {
        Self {
            start_ns: record.object,
            dirty: (record.peer >> 32) as u32,
            limit: record.peer as u32,
            background: (record.sector >> 32) as u32,
            device_dirty: record.sector as u32,
            device_limit: record.bytes,
            planned_jiffies: record.op_flags,
            stall_jiffies: record.partition,
            device: record.disk,
            cgroup: record.detail,
            is_asleep: 0,
        }
    }
}
