//! What each CPU's probes found out a moment ago, and so need not follow the kernel's pointers for.
//!
//! A memo is known by the addresses of kernel objects, and holds for [`LIFE_NS`]. The kernel frees
//! those objects only after an RCU grace period, which takes longer. One program alone writes each
//! memo, and the kernel never runs a program twice at once on a CPU.

pub const LIFE_NS: u64 = 1_000_000;
pub const WAYS: usize = 32;
pub const FILE_WAYS: usize = 64;

/// Who uses each set of [`Memos::origins`].
pub mod user {
    pub const QUEUE: usize = 0;
    pub const DISPATCH: usize = 1;
    pub const DESCRIBED_DISPATCH: usize = 2;
    pub const COMPLETE: usize = 3;
    pub const COUNT: usize = 4;
}

#[repr(C, align(64))]
pub struct Memos {
    pub origins: [[KnownOrigin; WAYS]; user::COUNT],
    pub files: [KnownFile; FILE_WAYS],
    /// Those of asynchronous direct I/O, for its Q.
    pub names: [KnownName; WAYS],
    pub queued: Queued,
    /// Where Q's probe turns a pointer into a number.
    pub scratch: u64,
}

/// The bio whose Q came last, if that has a record.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Queued {
    pub address: u64,
    pub bytes: u32,
    pub tid: u32,
}

/// Where a bio or a request that passes the filters goes, and for whom, as far as its user asks.
#[repr(C, align(8))]
#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub disk: u32,
    pub partition: u32,
    pub cgroup: u32,
}

#[repr(C, align(64))]
pub struct KnownOrigin {
    pub until_ns: u64,
    pub keys: [u64; 3],
    pub origin: Origin,
}

/// What tells a file from a later one at its address, which later kernels give out at once.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct FileMarks {
    pub inode: u64,
    pub dentry: u64,
    pub flags: u64,
}

#[repr(C, align(64))]
pub struct KnownName {
    pub until_ns: u64,
    /// The address of the `struct file`, and the device that it was found to be on.
    pub file: u64,
    pub device: u64,
    pub marks: FileMarks,
    pub name: u64,
}

/// A file that a thread has read or written.
#[repr(C)]
pub struct KnownFile {
    pub until_ns: u64,
    /// The descriptor, above the thread's id. It may have [`Self::UNRECORDED`].
    pub handle: u64,
    /// The addresses of the `struct file`, and of the thread's `css_set` and `fdtable`.
    pub file: u64,
    pub cgroups: u64,
    pub table: u64,
    /// Where that table keeps the descriptor's file. Zero if the probe can get at it without a helper.
    pub place: u64,
    /// Its [`crate::calls::CellKey`], with no operation or bucket. Zero if its calls are not recorded.
    pub cell: u64,
    pub name: u64,
    pub device: u32,
    pub cgroup: u32,
    /// Flags of [`crate::calls::Call`].
    pub flags: u32,
    pub marks: FileMarks,
}

impl KnownFile {
    /// It has no cell. No thread's id reaches this bit.
    pub const UNRECORDED: u64 = 1 << 31;
}
