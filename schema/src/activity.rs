//! The tables about what happens above the block layer. Each holds only integers, and leaves all
//! that is text to its `context`.
//!
//! A row is written when what it describes ends. What is under way at the end of a segment gets a
//! row with `open_ns` in place of `dur_ns`, and another in a later segment.

use crate::table::{Column, ColumnType, Row, Table, row};
use crate::waits::{CpuWait, Wait, WaitTotal};

/// A row that has a start and a context.
pub trait Activity: Row + Send + Sync + 'static {
    fn ts_ns(&self) -> i64;
    fn context(&self) -> i64;
    fn context_mut(&mut self) -> &mut i64;
    fn is_open(&self) -> bool {
        false
    }
}

const fn are_integers(columns: &[Column]) -> bool {
    match columns {
        [] => true,
        [first, rest @ ..] => matches!(first.column_type, ColumnType::Int64) && are_integers(rest),
    }
}

macro_rules! activity {
    ($($name:ident $(until $open:ident)?),*) => {
        pub const TABLES: &[Table] = &[$(Table::of::<$name>()),*];

        $(const _: () = assert!(are_integers($name::COLUMNS), "text and flags go in the context");)*

        each_activity!($($name $(until $open)?),*);
    };
}

macro_rules! each_activity {
    ($($name:ident $(until $open:ident)?),*) => {
        $(impl Activity for $name {
            fn ts_ns(&self) -> i64 {
                self.ts_ns
            }

            fn context(&self) -> i64 {
                self.context
            }

            fn context_mut(&mut self) -> &mut i64 {
                &mut self.context
            }

            $(fn is_open(&self) -> bool {
                self.$open.is_some()
            })?
        })*
    };
}
pub(crate) use each_activity;

activity!(
    FileCall until open_ns, CallCount, Throttle until open_ns, Pass until open_ns, Commit,
    Wait until open_ns, CpuWait, WaitTotal
);

row! {
    /// A file operation that took at least `--vfs-min`.
    pub struct FileCall in "vfs" {
        /// When it began.
        pub ts_ns: i64,
        /// How long it took.
        pub dur_ns: Option<i64>,
        /// How long it had lasted at the end of the segment.
        pub open_ns: Option<i64>,
        /// Row of contexts.
        pub context: i64,
        /// Its number in the run.
        pub id: i64,
        /// 1 the file was opened for direct I/O, 2 for synchronous writes.
        pub flags: i64,
        /// What it returned: bytes, a descriptor, zero, or a negated errno.
        pub result: Option<i64>,
        /// Time for which its thread slept waiting for I/O or a throttle.
        pub io_wait_ns: Option<i64>,
        /// Time for which it slept for anything else.
        pub other_wait_ns: Option<i64>,
        /// For an asynchronous call, the time from its start to the Q of its first bio.
        pub first_queue_ns: Option<i64>,
        /// And to that of its last.
        pub last_queue_ns: Option<i64>,
    }
}

impl FileCall {
    pub const DIRECT: i64 = 1;
    pub const SYNCED: i64 = 2;

    /// The operations that [`CallCount`] counts.
    pub const COUNTED: &str = "read write copy fsync fdatasync sync_file_range syncfs open fault";
    /// Those that wait for as long as they are meant to: for everyone's data, for a whole device,
    /// or for another's lock.
    pub const PATIENT: &str = "sync umount freeze thaw suspend resume trim discard check lock";

    pub fn is_patient(op: &str) -> bool {
        Self::PATIENT.split(' ').any(|patient| patient == op)
    }
}

row! {
    /// The file operations of one kind and latency that ended during a period.
    pub struct CallCount in "vfs_histogram" {
        /// When the period began.
        pub ts_ns: i64,
        /// How long it was.
        pub dur_ns: i64,
        /// Row of contexts.
        pub context: i64,
        /// The calls took longer than this.
        pub gt_ns: i64,
        /// And no longer than this.
        pub le_ns: i64,
        /// How many there were.
        pub count: i64,
    }
}

row! {
    /// A wait that the kernel imposed. Its context's `op` is one of [`throttle_kind`].
    pub struct Throttle in "throttle" {
        /// When it began or, if it has no length, ended.
        pub ts_ns: i64,
        /// How long it took, if that was measured.
        pub dur_ns: Option<i64>,
        /// How long it had lasted at the end of the segment.
        pub open_ns: Option<i64>,
        /// Row of contexts.
        pub context: i64,
        /// Position among the run's block rows of the first row of the I/O that waited.
        pub io_row: Option<i64>,
        /// When that I/O was queued.
        pub queue_ts_ns: Option<i64>,
        /// The pause that the kernel planned.
        pub planned_ns: Option<i64>,
        /// Dirty pages, on the host or in the cgroup, whichever throttled harder.
        pub dirty_pages: Option<i64>,
        /// The level at which background writeback starts.
        pub background_pages: Option<i64>,
        /// The limit.
        pub limit_pages: Option<i64>,
        /// Dirty pages of this device.
        pub device_dirty_pages: Option<i64>,
        /// Its share of the limit.
        pub device_limit_pages: Option<i64>,
    }
}

pub mod throttle_kind {
    pub const DIRTY: &str = "dirty";
    pub const IO_MAX: &str = "io_max";
    pub const QOS: &str = "qos";
    pub const TAG: &str = "tag";
}

row! {
    /// A flusher's pass. Its context's `op` is the reason.
    pub struct Pass in "writeback" {
        /// When it began.
        pub ts_ns: i64,
        /// How long it took.
        pub dur_ns: Option<i64>,
        /// How long it had lasted at the end of the segment.
        pub open_ns: Option<i64>,
        /// Row of contexts.
        pub context: i64,
        /// Pages that it submitted.
        pub pages: Option<i64>,
    }
}

row! {
    /// A journal commit. Its context's `op` is the kind of journal.
    pub struct Commit in "journal" {
        /// When it began.
        pub ts_ns: i64,
        /// How long it took.
        pub dur_ns: i64,
        /// Row of contexts.
        pub context: i64,
        /// Its number in the run.
        pub id: i64,
        /// jbd2's number for the transaction.
        pub transaction: Option<i64>,
    }
}
