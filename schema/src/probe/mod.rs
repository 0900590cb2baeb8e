//! The memory that the probes and the recorder share. None of it reaches a file as it is.

pub mod blanks;
pub mod calls;
pub mod config;
pub mod notes;
pub mod pending;
pub mod tables;

/// What a [`Record`] reports. Zero is left unused: it is what an untouched slot holds.
pub mod kind {
    /// `detail` is the cgroup and `peer` the file's name; the task fields are set.
    pub const QUEUE: u8 = 1;
    /// `tid` is set.
    pub const GET_REQUEST: u8 = 2;
    pub const BACK_MERGE: u8 = 3;
    pub const FRONT_MERGE: u8 = 4;
    /// `object` is the new front piece and `peer` its parent, or both are the remainder.
    pub const SPLIT: u8 = 5;
    /// `detail` is the source device and `peer` the source sector.
    pub const REMAP: u8 = 6;
    /// `detail` is the status and `peer` the bio's `bi_private`.
    pub const BIO_COMPLETE: u8 = 7;
    /// For this and the next four, `object` is a request and `peer` its first bio.
    pub const INSERT: u8 = 8;
    pub const DISPATCH: u8 = 9;
    pub const REQUEUE: u8 = 10;
    pub const REQUEST_MERGE: u8 = 11;
    /// `detail` is the status and `bytes` the number completed.
    pub const COMPLETE: u8 = 12;
    /// `object` is the clone, `peer` the original request and `detail` its device.
    pub const REQUEST_REMAP: u8 = 13;
    /// The task fields are set, as for the next two.
    pub const PLUG: u8 = 14;
    /// `detail` is the number of requests released.
    pub const UNPLUG: u8 = 15;
    /// `disk` is zero if the kernel does not say which it is.
    pub const TAG_WAIT: u8 = 16;
    /// Bio `object` is part of request `peer`, whose record follows with `HAS_LINKS`.
    pub const LINK: u8 = 17;
    /// The first sight of `disk`. Its name is in [`super::Record::disk_name`].
    pub const DISK: u8 = 18;
    /// A bio meets its cgroup's limit. The fields are those of `QUEUE`.
    pub const LIMIT_MET: u8 = 19;
    /// The limit let bio `object` through at once.
    pub const LIMIT_PASSED: u8 = 20;
    /// Thread `tid` slept for wbt, iolatency or iocost, from the time in `object`.
    pub const QOS_WAIT: u8 = 21;
    /// Bio `object`, whose record follows, writes `bytes` pages of inode `peer` from page `sector`.
    pub const PAGES: u8 = 22;
    /// A task in cgroup `detail` dirtied chunk `sector` of inode `object`, whose name is `peer`.
    pub const DIRTIED: u8 = 23;
    /// For this and the next, `sector` is the flusher's remaining budget of pages, `op_flags` the
    /// reason and `detail` the cgroup; the task fields are set.
    pub const PASS_START: u8 = 24;
    pub const PASS_END: u8 = 25;
    /// See [`super::pending::Pause`].
    pub const DIRTY_PAUSE: u8 = 26;
    /// Transaction `detail` was committed, from the time in `object`; the task fields are set.
    pub const COMMIT: u8 = 27;
    /// See [`super::pending::Pending::describe`].
    pub const CALL: u8 = 28;
    /// A call that found no histogram cell: `op_flags` is its operation, `bytes` its bucket and
    /// `detail` its cgroup.
    pub const COUNTED_CALL: u8 = 29;

    pub const COUNT: usize = 30;
}

/// Bits of [`Record::flags`].
pub mod flag {
    /// Flips on each lap of the ring, which tells a written slot from a stale one.
    pub const LAP: u8 = 1 << 0;
    /// Completion: the request has bytes left.
    pub const PARTIAL: u8 = 1 << 1;
    /// Completion: the request is inside a flush sequence.
    pub const FLUSH_SEQUENCE: u8 = 1 << 2;
    /// Completion: the driver does not hold the request.
    pub const UNSENT: u8 = 1 << 3;
    /// `LINK` records for the request's other bios came before this one.
    pub const HAS_LINKS: u8 = 1 << 4;
    /// Remap: the bio was queued before, so no second Q will come.
    pub const QUEUED: u8 = 1 << 5;
    /// Dispatch, and an unsent completion: the request's bios had no records. On a dispatch,
    /// `detail` is the cgroup and `partition` is set.
    pub const LONE: u8 = 1 << 5;
    /// Queue: sent by a kernel thread, or from inside a stacking driver.
    pub const BY_KERNEL: u8 = 1 << 6;
    /// Unplug: asked for, and not caused by the task going to sleep.
    pub const EXPLICIT: u8 = 1 << 7;

    /// Queue: these bits hold the bio's [`super::Content`].
    pub const CONTENT: u8 = 0b111 << CONTENT_SHIFT;
    pub const CONTENT_SHIFT: u32 = 1;
    /// Queue: sent by a kernel thread.
    pub const KERNEL_THREAD: u8 = 1 << 4;
    /// Queue: sent by the worker that releases what a cgroup's limit held.
    pub const RELEASED: u8 = 1 << 5;
    /// Queue and dirtied: the task is the recorder.
    pub const RECORDER: u8 = 1 << 7;
    /// Dirtied: no other page of the file was dirty.
    pub const WAS_CLEAN: u8 = 1 << 1;
    /// Dirty pause: the task's return was not seen.
    pub const UNMEASURED: u8 = 1 << 1;
}

/// What a bio carries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Content {
    #[default]
    Unknown,
    /// Pages of a file, or of a device that is used as one, to or from the page cache.
    Cached,
    Direct,
    Metadata,
    /// Written by jbd2, whose commits have tracepoints.
    Journal,
    /// A journal in which each write is a commit, as in XFS.
    Log,
    Swap,
}

/// What a probe can fail at, apart from finding room for its record.
pub mod failure {
    pub const CGROUP_NAME: usize = 0;
    /// A request had more bios than [`super::MAX_LINKS`].
    pub const BIO_LINK: usize = 1;
    pub const FILE_NAME: usize = 2;
    pub const PENDING: usize = 3;

    /// As the loss table spells them.
    pub const NAMES: [&str; 4] = ["cgroup_name", "bio_link", "file_name", "open_call"];
}

/// One slot of a ring. A probe writes only the fields that its kind uses.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Record {
    /// `CLOCK_MONOTONIC`.
    pub ts_ns: u64,
    /// The address of the bio or request.
    pub object: u64,
    pub peer: u64,
    pub sector: u64,
    pub bytes: u32,
    /// The running kernel's `blk_opf_t`.
    pub op_flags: u32,
    /// Device numbers are the kernel's: `major << 20 | minor`.
    pub disk: u32,
    /// The partition, or the disk again. Set on bio records.
    pub partition: u32,
    pub detail: u32,
    /// Kind, flags and CPU. Written last: it commits the slot.
    pub header: u32,
    pub tid: u32,
    pub pid: u32,
    pub comm: [u64; 2],
}

impl Record {
    pub const fn header(kind: u8, flags: u8, cpu: u32) -> u32 {
        kind as u32 | (flags as u32) << 8 | cpu << 16
    }

    pub const fn kind(&self) -> u8 {
        self.header as u8
    }

    pub const fn has(&self, flag: u8) -> bool {
        (self.header >> 8) as u8 & flag != 0
    }

    pub const fn content(&self) -> Content {
        match ((self.header >> 8) as u8 & flag::CONTENT) >> flag::CONTENT_SHIFT {
            1 => Content::Cached,
            2 => Content::Direct,
            3 => Content::Metadata,
            4 => Content::Journal,
            5 => Content::Log,
            6 => Content::Swap,
            _ => Content::Unknown,
        }
    }

    pub const fn cpu(&self) -> u16 {
        (self.header >> 16) as u16
    }

    /// A `DISK` record's name, NUL-padded. It borrows the fields that such a record has no use for.
    pub const fn disk_name(&self) -> [u64; 4] {
        [self.object, self.peer, self.comm[0], self.comm[1]]
    }
}

/// The positions and loss counters of one CPU's ring.
#[repr(C, align(64))]
pub struct RingState {
    /// Slots reserved so far. Only probes write it.
    pub head: u64,
    /// Slots consumed so far. Only the recorder writes it.
    pub tail: u64,
    /// When the first record was dropped since the recorder last zeroed this.
    pub loss_start_ns: u64,
    pub loss_end_ns: u64,
    /// Records dropped, by kind.
    pub lost: [u64; kind::COUNT],
    pub failures: [u64; failure::NAMES.len()],
}

/// Slots kept free, so that probes racing between the room check and the reservation all fit.
pub const RING_MARGIN: u64 = 64;
/// A ring wakes the recorder this many times in each lap.
pub const WAKE_DIVISOR: u64 = 4;
/// Bios that one request can link.
pub const MAX_LINKS: u32 = 1 << 16;
/// Levels of a cgroup path that the probes follow.
pub const MAX_CGROUP_DEPTH: u32 = 32;
/// Levels of a file's path, and mounts above it, that the probes follow.
pub const MAX_PATH_DEPTH: u32 = 128;
/// Who dirtied a file is followed in chunks of `1 << CHUNK_SHIFT` pages.
pub const CHUNK_SHIFT: u32 = 6;
/// Entries in each table of what has been announced already.
pub const SEEN_ENTRIES: u32 = 1 << 14;

/// Hashes an id to a position below `entries`, which is a power of two.
#[inline(always)]
pub const fn spread(id: u32, entries: u32) -> u32 {
    id.wrapping_mul(0x9E37_79B1) >> (u32::BITS - entries.ilog2())
}

/// Hashes one more word into `hash`.
#[inline(always)]
pub const fn mix(hash: u64, word: u64) -> u64 {
    let product = (hash ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    product ^ product >> 32
}

/// The device filter: an open-addressed table of `device | modes << 32`.
pub mod device_filter {
    pub const ENTRIES: u32 = 1 << 14;
    /// How far from its home position an entry may lie.
    pub const REACH: u32 = 4;
    /// Record all of this disk's or partition's I/O.
    pub const ALL: u64 = 1;
    /// Some of this disk's partitions are selected.
    pub const SOME_PARTITIONS: u64 = 2;
    /// Record the file system on this device, whose I/O reaches one that is selected.
    pub const FILES: u64 = 4;

    pub const fn position(device: u32, step: u32) -> u32 {
        (super::spread(device, ENTRIES) + step) % ENTRIES
    }
}

/// The low bits of `blk_opf_t` that hold the operation.
pub const OP_MASK: u32 = 0xff;
/// `REQ_OP_WRITE`. Reads are zero.
pub const OP_WRITE: u32 = 1;
