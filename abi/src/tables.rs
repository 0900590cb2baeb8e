//! The probes' tables. They lie in one block of memory, [`Tables`] and then a [`PerRing`] for each
//! ring, so that a probe reaches any of them without a look-up.

use crate::calls::{CELL_WAYS, CELLS_PER_RING, Cell, SHORT_TIMES, SYSCALLS};
use crate::device_filter;
use crate::memos::Memos;
use crate::pending::{BUCKETS, ENTRIES, Pending, WAYS};
use crate::ring::RingState;
use crate::sleepers::{SLEEPERS, Sleeper, Storm, TOTALS_PER_RING, Totals, storm};

/// Entries in each table of what has been announced already.
pub const SEEN_ENTRIES: u32 = 1 << 14;
pub const BACKING_ENTRIES: usize = 1 << 8;
pub const VECTOR_ENTRIES: u32 = 1 << 10;
pub const TOTALS_GROUPS: usize = TOTALS_PER_RING / CELL_WAYS;
pub const CELL_GROUPS: usize = CELLS_PER_RING as usize / CELL_WAYS;

type Seen = [u64; SEEN_ENTRIES as usize];

#[repr(C, align(64))]
pub struct Tables {
    /// The [`crate::calls::Call`] of each system call, or zero. That of 32-bit programs is in the high half.
    pub syscalls: [u64; SYSCALLS],
    /// [`crate::calls::short_buckets`].
    pub short_buckets: [u8; SHORT_TIMES],
    /// One of [`crate::reach`]. What follows it keeps to its cache lines.
    pub reach: u64,
    pub padding: [u64; 7],
    /// See [`device_filter`].
    pub devices: [u64; device_filter::ENTRIES as usize],
    /// Disks are known by their sequence number, which changes when a device number is reused:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/block/genhd.c#L1502-L1504>
    pub seen_disks: Seen,
    pub seen_cgroups: Seen,
    /// The recorder clears it for each segment, which bounds how long a moved folder keeps its old
    /// path.
    pub seen_names: Seen,
    /// For each chunk of a file, a hash of the last report of who dirtied it.
    pub seen_chunks: Seen,
    /// For each file, a number that changes when it is written back, which outdates those reports.
    pub writebacks: Seen,
    /// `id << 32 | device` for the flushers that belong to no disk, such as btrfs's.
    pub backing_devices: [u64; BACKING_ENTRIES],
    /// Not zero for the disks whose bios get a [`crate::records::block::Vectors`].
    pub sends_vectors: [u64; VECTOR_ENTRIES as usize],
    pub pending_keys: [[u64; WAYS]; BUCKETS as usize],
    pub pending: [[Pending; WAYS]; BUCKETS as usize],
    /// Stacks and their frames. The recorder clears it for each segment, as a module may have gone.
    pub seen_frames: Seen,
    /// By process id, the last process with such an id to have used a selected device.
    pub device_users: [u32; SLEEPERS as usize],
    pub sleepers: [Sleeper; SLEEPERS as usize],
    pub storms: [Storm; storm::SORTS],
    /// For the older probes: how far into its stack a task keeps its registers, once one has been seen.
    pub registers_offset: u64,
    /// For those too: the frame whose name the recorder is asking for.
    pub frame_to_name: u64,
    /// And how many are trying to claim a key's word, by its place in its table.
    pub claimants: [u64; ENTRIES as usize],
}

/// Older kernels allow a map's value only 4 MiB, so there the tables from here on have a second map,
/// and each [`PerRing`] is a value of a third.
pub const SECOND_HALF: usize = core::mem::offset_of!(Tables, seen_frames);
const _: () = assert!(SECOND_HALF <= 4 << 20 && size_of::<Tables>() - SECOND_HALF <= 4 << 20);

/// The verifier lets a probe reach only this far into a map's value:
/// <https://github.com/gregkh/linux/blob/v6.12.122/kernel/bpf/verifier.c#L19834-L19837>
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/bpf_verifier.h#L16>
pub const MAX_BYTES: usize = 1 << 29;

/// The ring's slots follow it, unless that would pass [`MAX_BYTES`].
#[repr(C)]
pub struct PerRing {
    pub state: RingState,
    pub memos: Memos,
    pub cells: [[Cell; CELL_WAYS]; CELL_GROUPS],
    pub totals: [[Totals; CELL_WAYS]; TOTALS_GROUPS],
}
