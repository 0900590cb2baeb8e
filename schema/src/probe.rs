//! The memory that the probes and the recorder share. None of it reaches a file as it is.

/// What a [`Record`] reports. Zero is left unused: it is what an untouched slot holds.
pub mod kind {
    /// `detail` is the cgroup; the task fields are set.
    pub const QUEUE: u8 = 1;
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
    pub const TAG_WAIT: u8 = 16;
    /// Bio `object` is part of request `peer`, whose record follows with `HAS_LINKS`.
    pub const LINK: u8 = 17;
    /// The first sight of `disk`. Its name is in [`super::Record::disk_name`].
    pub const DISK: u8 = 18;

    pub const COUNT: usize = 19;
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
    /// Queue: sent by a kernel thread, or from inside a stacking driver.
    pub const BY_KERNEL: u8 = 1 << 6;
    /// Unplug: asked for, and not caused by the task going to sleep.
    pub const EXPLICIT: u8 = 1 << 7;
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
    /// Cgroup names that did not fit the note ring.
    pub lost_names: u64,
    /// Requests with more bios than [`MAX_LINKS`].
    pub truncated_links: u64,
}

/// Slots kept free, so that probes racing between the room check and the reservation all fit.
pub const RING_MARGIN: u64 = 64;
/// A ring wakes the recorder when it is `1 / WAKE_DIVISOR` full.
pub const WAKE_DIVISOR: u64 = 4;
/// Bios that one request can link.
pub const MAX_LINKS: u32 = 1 << 16;
/// Levels of a cgroup path that the probes follow.
pub const MAX_CGROUP_DEPTH: u32 = 32;
/// Entries in each table of disks and cgroups already announced.
pub const SEEN_ENTRIES: u32 = 1 << 14;

/// Hashes an id to a position below `entries`, which is a power of two.
#[inline(always)]
pub const fn spread(id: u32, entries: u32) -> u32 {
    id.wrapping_mul(0x9E37_79B1) >> (u32::BITS - entries.ilog2())
}

/// One level of a cgroup's path, sent through the note ring. Shorter notes are mere wake-ups.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CgroupName {
    pub id: u32,
    /// Zero at the root.
    pub parent: u32,
    pub name: [u8; 256],
}

/// The device filter: an open-addressed table of `device | mode << 32`.
pub mod device_filter {
    pub const ENTRIES: u32 = 1 << 14;
    /// How far from its home position an entry may lie.
    pub const REACH: u32 = 4;
    /// Record all of this disk's or partition's I/O.
    pub const ALL: u64 = 1;
    /// Some of this disk's partitions are selected.
    pub const SOME_PARTITIONS: u64 = 2;

    pub const fn position(device: u32, step: u32) -> u32 {
        (super::spread(device, ENTRIES) + step) % ENTRIES
    }
}

macro_rules! kernel_fields {
    ($($name:ident: $structure:literal, $path:literal, $size:literal;)*) => {
        /// Where the running kernel keeps each field that a probe reads, in bytes.
        #[repr(C)]
        #[derive(Clone, Copy, Debug)]
        pub struct Offsets {
            $(pub $name: u32,)*
        }

        impl Offsets {
            pub const ZERO: Self = Self { $($name: 0,)* };

            /// Asks `offset_of` for each field, given its struct, dotted path and expected size
            /// (zero for any).
            pub fn resolve<E>(
                mut offset_of: impl FnMut(&'static str, &'static str, u32) -> Result<u32, E>,
            ) -> Result<Self, E> {
                Ok(Self { $($name: offset_of($structure, $path, $size)?,)* })
            }
        }
    };
}

kernel_fields! {
    bio_next: "bio", "bi_next", 8;
    bio_bdev: "bio", "bi_bdev", 8;
    bio_op_flags: "bio", "bi_opf", 4;
    bio_flags: "bio", "bi_flags", 2;
    bio_status: "bio", "bi_status", 1;
    bio_sector: "bio", "bi_iter.bi_sector", 8;
    bio_size: "bio", "bi_iter.bi_size", 4;
    bio_private: "bio", "bi_private", 8;
    bio_blkg: "bio", "bi_blkg", 8;
    bdev_number: "block_device", "bd_dev", 4;
    bdev_disk: "block_device", "bd_disk", 8;
    disk_major: "gendisk", "major", 4;
    disk_minor: "gendisk", "first_minor", 4;
    disk_name: "gendisk", "disk_name", 32;
    disk_sequence: "gendisk", "diskseq", 8;
    queue_disk: "request_queue", "disk", 8;
    request_queue: "request", "q", 8;
    request_op_flags: "request", "cmd_flags", 4;
    request_flags: "request", "rq_flags", 4;
    request_size: "request", "__data_len", 4;
    request_sector: "request", "__sector", 8;
    request_bio: "request", "bio", 8;
    request_state: "request", "state", 4;
    request_end_io_data: "request", "end_io_data", 8;
    blkg_blkcg: "blkcg_gq", "blkcg", 8;
    blkcg_cgroup: "blkcg", "css.cgroup", 8;
    css_cgroup: "cgroup_subsys_state", "cgroup", 8;
    cgroup_node: "cgroup", "kn", 8;
    cgroup_root: "cgroup", "root", 8;
    cgroup_parent_css: "cgroup", "self.parent", 8;
    node_id: "kernfs_node", "id", 8;
    node_name: "kernfs_node", "name", 8;
    task_flags: "task_struct", "flags", 4;
    task_tid: "task_struct", "pid", 4;
    task_pid: "task_struct", "tgid", 4;
    task_comm: "task_struct", "comm", 0;
    task_bio_list: "task_struct", "bio_list", 8;
    task_css_set: "task_struct", "cgroups", 8;
    css_set_unified: "css_set", "dfl_cgrp", 8;
    css_set_subsystems: "css_set", "subsys", 0;
}

/// The probes' read-only settings. The verifier sees each as a constant.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub offsets: Offsets,
    pub request_struct_size: u32,
    /// `RQF_FLUSH_SEQ`, as a mask.
    pub flush_sequence: u32,
    /// `BIO_TRACE_COMPLETION`, as a mask.
    pub bio_queued: u32,
    /// `MQ_RQ_IDLE`.
    pub request_idle: u32,
    /// `REQ_OP_FLUSH`.
    pub op_flush: u32,
    /// `io_cgrp_id`.
    pub io_controller: u32,
    pub rings: u32,
    /// A ring has `1 << ring_shift` slots.
    pub ring_shift: u32,
    /// Non-zero when the device filter applies.
    pub filter_devices: u32,
    /// The cgroup whose subtree is recorded, or zero for all.
    pub filter_cgroup: u32,
}

impl Config {
    pub const ZERO: Self = Self {
        offsets: Offsets::ZERO,
        request_struct_size: 0,
        flush_sequence: 0,
        bio_queued: 0,
        request_idle: 0,
        op_flush: 0,
        io_controller: 0,
        rings: 0,
        ring_shift: 0,
        filter_devices: 0,
        filter_cgroup: 0,
    };
}

/// The low bits of `blk_opf_t` that hold the operation.
pub const OP_MASK: u32 = 0xff;
