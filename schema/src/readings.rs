//! The tables that the recorder reads from the host and not from its probes. They hold their own
//! text, and refer to no context.

use std::collections::BTreeSet;

use crate::rows::Context;
use crate::table::row;

row! {
    /// A cgroup, with those below it, or the host during about a second. Times, counts and bytes that
    /// are moved are those of that period. Sizes and limits are as at its end.
    pub struct Pressure in "pressure" {
        /// When the period began.
        pub ts_ns: i64,
        /// How long it was.
        pub dur_ns: i64,
        /// Path of the cgroup, or NULL for the host.
        pub cgroup: Option<String>,
        /// Under cgroup v1, where each controller has paths of its own, up to 16 of the processes in it
        /// that waited, separated by spaces.
        pub pids: Option<String>,
        /// Time in which some task waited for I/O.
        pub io_some_ns: Option<i64>,
        /// Time in which all that had work did.
        pub io_full_ns: Option<i64>,
        /// Time in which some task reclaimed memory, or waited for a page that had been evicted.
        pub memory_some_ns: Option<i64>,
        /// Time in which all that had work did.
        pub memory_full_ns: Option<i64>,
        /// Time in which some task waited for a CPU.
        pub cpu_some_ns: Option<i64>,
        /// Memory in use, with the page cache.
        pub memory_bytes: Option<i64>,
        /// The lower of its own memory.high and memory.max. For the host, all of its memory.
        pub memory_limit_bytes: Option<i64>,
        /// Memory of processes that no file backs, with shared memory.
        pub anon_bytes: Option<i64>,
        /// The page cache.
        pub cache_bytes: Option<i64>,
        /// The part of that which is waiting to be written.
        pub dirty_bytes: Option<i64>,
        /// The part that is being written.
        pub writeback_bytes: Option<i64>,
        /// Swap in use.
        pub swap_bytes: Option<i64>,
        /// Times that it met its own memory limit. For the host, that a task had to reclaim for want
        /// of free memory, or kswapd was set to work.
        pub limit_hits: Option<i64>,
        /// Memory that was reclaimed from it.
        pub reclaimed_bytes: Option<i64>,
        /// Pages of files that were read again after they had been evicted.
        pub refaulted_bytes: Option<i64>,
        /// Memory that was read back from swap.
        pub swapped_in_bytes: Option<i64>,
        /// Memory that was written to swap.
        pub swapped_out_bytes: Option<i64>,
        /// Processes that were killed for want of memory.
        pub oom_kills: Option<i64>,
        /// CPU time that it used.
        pub cpu_used_ns: Option<i64>,
        /// CPU time that its own quota allows in a second.
        pub cpu_quota_ns: Option<i64>,
        /// Time for which that quota held it, summed over CPUs.
        pub cpu_throttled_ns: Option<i64>,
    }
}

row! {
    /// A time for which a device or file system had one value. As in [`crate::activity`], it is written
    /// when it ends, and with `open_ns` at the end of each segment until then.
    pub struct DeviceState in "device_state" {
        /// When the value was first seen.
        pub ts_ns: i64,
        /// How long it held.
        pub dur_ns: Option<i64>,
        /// How long it had held at the end of the segment.
        pub open_ns: Option<i64>,
        /// Kernel name of the disk, partition or volume, or the number of a file system that has none.
        pub device: String,
        /// One of [`state`].
        pub name: String,
        /// A number, or a word of the kernel's.
        pub value: String,
        /// For a file system, where it is mounted.
        pub mount_point: Option<String>,
        /// For a mount, what is mounted, such as server:/export.
        pub source: Option<String>,
        /// Process that set the value, if that was seen.
        pub pid: Option<i64>,
        /// Its thread's name.
        pub comm: Option<String>,
        /// Its cgroup.
        pub cgroup: Option<String>,
    }
}

impl DeviceState {
    /// As far as it is known.
    pub fn end_ns(&self) -> i64 {
        self.ts_ns.saturating_add(self.dur_ns.or(self.open_ns).unwrap_or(0))
    }
}

/// The path of each cgroup that any of these rows has.
pub fn cgroups_in<'a>(
    contexts: &'a [Context],
    pressure: &'a [Pressure],
    states: &'a [DeviceState],
) -> BTreeSet<&'a str> {
    let paths = contexts.iter().flat_map(|row| [&row.cgroup, &row.owner_cgroup]);
    let paths = paths.chain(pressure.iter().map(|row| &row.cgroup));
    paths.chain(states.iter().map(|row| &row.cgroup)).flatten().map(String::as_str).collect()
}

/// The values of [`DeviceState::name`]. A newer release may write others.
pub mod state {
    /// A file system's type.
    pub const MOUNT: &str = "mount";
    /// 1 or 0, as are the next two.
    pub const FROZEN: &str = "frozen";
    pub const READ_ONLY: &str = "read_only";
    pub const SUSPENDED: &str = "suspended";
    /// Whole percents of a file system, or of a thin pool's data. 100 is as df shows it: full.
    pub const USED_PCT: &str = "used_pct";
    pub const INODES_USED_PCT: &str = "inodes_used_pct";
    pub const METADATA_USED_PCT: &str = "metadata_used_pct";
    /// A thin pool's: rw, out_of_data_space, ro or fail.
    pub const POOL_MODE: &str = "pool_mode";
    /// An array's: idle, check, repair, resync, recover, reshape or frozen.
    pub const SYNC_ACTION: &str = "sync_action";
    /// The members that an array lacks.
    pub const DEGRADED: &str = "degraded";
    /// The limits of its sync, in KiB a second.
    pub const SYNC_SPEED_MIN: &str = "sync_speed_min";
    pub const SYNC_SPEED_MAX: &str = "sync_speed_max";
    /// How far its sync has come, in steps of 10.
    pub const SYNC_DONE_PCT: &str = "sync_done_pct";
    /// A SCSI device's or NVMe controller's: running, blocked, offline, live, resetting and so on.
    pub const STATE: &str = "state";
    /// The commands of a SCSI device that have ever timed out. The log has no line for one that
    /// succeeds when it is tried again.
    pub const TIMEOUTS: &str = "timeouts";
}

row! {
    /// A line of the kernel's log that is about storage.
    pub struct LogLine in "kernel_log" {
        /// When the kernel wrote it.
        pub ts_ns: i64,
        /// emerg, alert, crit, err, warning, notice, info or debug.
        pub level: String,
        /// Kernel name of the disk, partition or volume that it is about, if it names one.
        pub device: Option<String>,
        /// Its text.
        pub message: String,
    }
}
