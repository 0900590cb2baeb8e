//! File operations, and the histogram that counts them.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// System call numbers are below this.
pub const SYSCALLS: usize = 512;

macro_rules! named_codes {
    ($(#[doc = $doc:literal])+ $module:ident { $($constant:ident = $code:literal $name:literal,)* }) => {
        $(#[doc = $doc])+
        pub mod $module {
            $(pub const $constant: u8 = $code;)*

            pub const fn name(code: u8) -> &'static str {
                match code {
                    $($code => $name,)*
                    _ => "unknown",
                }
            }
        }
    };
}

named_codes! {
    /// What a call does. Those up to `FAULT` are counted in the histogram. Those from `FREEZE` on are
    /// actions, which get a record however short they are.
    op {
        READ = 1 "read",
        WRITE = 2 "write",
        COPY = 3 "copy",
        FSYNC = 4 "fsync",
        FDATASYNC = 5 "fdatasync",
        SYNC_FILE_RANGE = 6 "sync_file_range",
        SYNCFS = 7 "syncfs",
        OPEN = 8 "open",
        FAULT = 9 "fault",
        TRUNCATE = 10 "truncate",
        FALLOCATE = 11 "fallocate",
        STAT = 12 "stat",
        READDIR = 13 "readdir",
        CLOSE = 14 "close",
        LOCK = 15 "lock",
        UNLINK = 16 "unlink",
        RENAME = 17 "rename",
        MKDIR = 18 "mkdir",
        CREATE = 19 "create",
        SETATTR = 20 "setattr",
        UMOUNT = 21 "umount",
        MSYNC = 22 "msync",
        SYNC = 23 "sync",
        FREEZE = 24 "freeze",
        THAW = 25 "thaw",
        TRIM = 26 "trim",
        DISCARD = 27 "discard",
        SUSPEND = 28 "suspend",
        RESUME = 29 "resume",
        CHECK = 30 "check",
    }
}

named_codes! {
    /// How it was asked for.
    via {
        SYSCALL = 0 "syscall",
        SENDFILE = 1 "sendfile",
        SPLICE = 2 "splice",
        COPY_FILE_RANGE = 3 "copy_file_range",
        MMAP = 4 "mmap",
        LIBAIO = 5 "libaio",
        IO_URING = 6 "io_uring",
    }
}

/// How a system call's arguments say what it is for.
pub mod form {
    /// The first is a descriptor.
    pub const DESCRIPTOR: u8 = 0;
    /// The first is a path.
    pub const PATH: u8 = 1;
    /// A folder's descriptor, and a path from there.
    pub const PATH_AT: u8 = 2;
    /// As those two, from the second argument on.
    pub const LATER_PATH: u8 = 3;
    pub const LATER_PATH_AT: u8 = 4;
    /// It opens a file that has no path.
    pub const HANDLE: u8 = 5;
    pub const TWO_DESCRIPTORS: u8 = 6;
    /// With these three, the second argument says whether it is recorded.
    pub const FLOCK: u8 = 7;
    pub const FCNTL: u8 = 8;
    pub const IOCTL: u8 = 9;
    /// The first is an address in a mapping.
    pub const MAPPING: u8 = 10;
    /// It is for all file systems.
    pub const NOTHING: u8 = 11;
}

/// An [`op`], a [`via`], flags and a [`form`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct Call(pub u32);

impl Call {
    /// The file was opened with `O_DIRECT`.
    pub const DIRECT: u32 = 1 << 16;
    /// Writes to the file are synchronous.
    pub const SYNCED: u32 = 1 << 17;
    /// The file is a block device.
    pub const DEVICE: u32 = 1 << 18;
    /// The end of one of its sleeps was not seen.
    pub const UNTIMED_SLEEP: u32 = 1 << 19;
    /// It has just queued a read of metadata.
    pub const READS_METADATA: u32 = 1 << 20;
    /// It is known to be one that is recorded, and its caller has been noted.
    pub const LISTED: u32 = 1 << 21;
    /// Its path has been followed for the last time.
    pub const LOCATED: u32 = 1 << 22;
    /// An unmount that has its result, and goes on working on its way back to the program.
    pub const LINGERS: u32 = 1 << 23;
    /// A suspend that also freezes the volume's file system.
    pub const FREEZES: u32 = 1 << 24;
    /// A check that was written to an md array's `sync_action`.
    pub const OF_ARRAY: u32 = 1 << 25;
    /// A check that also repairs.
    pub const REPAIRS: u32 = 1 << 26;
    /// It was asked of device-mapper, perhaps by the volume's name alone.
    pub const OF_MAPPER: u32 = 1 << 27;
    const FORM_SHIFT: u32 = 28;

    pub const fn new(op: u8, via: u8) -> Self {
        Self(op as u32 | (via as u32) << 8)
    }

    pub const fn op(self) -> u8 {
        self.0 as u8
    }

    pub const fn via(self) -> u8 {
        (self.0 >> 8) as u8
    }

    /// For a call that has none.
    pub const fn with_form(self, form: u8) -> Self {
        Self(self.0 | (form as u32) << Self::FORM_SHIFT)
    }

    pub const fn form(self) -> u8 {
        (self.0 >> Self::FORM_SHIFT) as u8
    }

    pub const fn is_by_path(self) -> bool {
        matches!(self.form(), form::PATH..=form::HANDLE)
    }

    pub const fn is_action(self) -> bool {
        self.op() >= op::FREEZE
    }

    pub const fn has(self, flag: u32) -> bool {
        self.0 & flag != 0
    }

    pub const fn is_async(self) -> bool {
        self.via() >= via::LIBAIO
    }
}

/// Each ring has its own cells, so that CPUs share no cache line.
pub const CELLS_PER_RING: u32 = 1 << 11;
/// Cells in which a key may lie.
pub const CELL_WAYS: usize = 4;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Cell {
    /// Zero if free. The recorder frees idle cells by way of [`Cell::RETIRED`].
    pub key: u64,
    pub count: u64,
}

impl Cell {
    /// No probe finds or claims such a cell, but one that found it before may yet count in it.
    pub const RETIRED: u64 = u64::MAX;
}

/// What a cell counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CellKey {
    pub device: u32,
    pub cgroup: u32,
    pub op: u8,
    pub bucket: u8,
}

impl CellKey {
    pub const OP_SHIFT: u32 = 8;

    /// Zero if the numbers are too large for one word.
    #[inline(always)]
    pub const fn pack(self) -> u64 {
        let (major, minor) = (self.device as u64 >> 20, self.device as u64 & 0xf_ffff);
        if major >> 9 | minor >> 12 | self.cgroup as u64 >> 31 != 0 {
            return 0;
        }
        (self.cgroup as u64) << 33
            | major << 24
            | minor << 12
            | (self.op as u64) << Self::OP_SHIFT
            | self.bucket as u64
    }

    pub const fn unpack(word: u64) -> Self {
        Self {
            device: ((word >> 24 & 0x1ff) << 20 | word >> 12 & 0xfff) as u32,
            cgroup: (word >> 33) as u32,
            op: (word >> Self::OP_SHIFT) as u8 & 0xf,
            bucket: word as u8,
        }
    }
}

/// There are four buckets to each doubling.
#[inline(always)]
pub const fn bucket(ns: u64) -> u8 {
    let below = ns.saturating_sub(1);
    let shift = (below | 4).ilog2() - 2;
    (4 * shift as u64 + (below >> shift)) as u8
}

/// The buckets of the times up to this many nanoseconds are in a table.
pub const SHORT_TIMES: usize = 1 << 12;

pub fn short_buckets() -> [u8; SHORT_TIMES] {
    core::array::from_fn(|below| bucket(below as u64 + 1))
}

/// [`bucket`] for BPF, which has no instruction for a logarithm. `short` reads [`short_buckets`].
#[inline(always)]
pub fn look_up_bucket(ns: u64, short: impl Fn(u64) -> u8) -> u8 {
    const DOUBLINGS: u8 = 10;
    match ns.wrapping_sub(1) {
        below if below < SHORT_TIMES as u64 => short(below),
        below if below >> DOUBLINGS < SHORT_TIMES as u64 => {
            short(below >> DOUBLINGS) + 4 * DOUBLINGS
        }
        _ => bucket(ns),
    }
}

/// The longest time that falls in a bucket.
pub const fn bucket_end_ns(bucket: u8) -> u64 {
    match bucket {
        0..8 => bucket as u64 + 1,
        _ => (bucket as u64 % 4 + 5) << (bucket / 4 - 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_lies_within_its_bucket() {
        let around_powers =
            (13..62).flat_map(|power| [-1, 0, 1].map(|step| (1i64 << power) + step));
        for ns in (2..5000).chain(around_powers).map(|ns| ns as u64) {
            let found = bucket(ns);
            assert!(bucket_end_ns(found - 1) < ns && ns <= bucket_end_ns(found), "{ns}");
        }
        assert_eq!(bucket_end_ns(bucket(1_000_000)), 1 << 20);
    }

    #[test]
    fn looking_a_bucket_up_gives_the_same() {
        let short = short_buckets();
        for ns in 0..5_000_000 {
            assert_eq!(look_up_bucket(ns, |below| short[below as usize]), bucket(ns), "{ns}");
        }
    }

    #[test]
    fn a_key_survives_packing_or_is_refused() {
        let key = CellKey { device: 259 << 20 | 4095, cgroup: u32::MAX >> 1, op: 9, bucket: 200 };
        assert_eq!(CellKey::unpack(key.pack()), key);
        assert_eq!(CellKey { device: 4096, ..key }.pack(), 0);
        assert_eq!(CellKey { cgroup: 1 << 31, ..key }.pack(), 0);
    }
}
