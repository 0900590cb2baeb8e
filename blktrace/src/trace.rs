//! One blktrace record, whichever form it came in, and the numbers that the format gives things.

use iorec_schema::operation::flag;
use iorec_tracker::import::{Operation, Thread};

/// The magic number, less its last byte, which is the version:
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/blktrace_api.h#L95-L96>
pub const MAGIC: u32 = 0x6561_7400;
pub const CATEGORY_SHIFT: u32 = 16;
/// With these limits no sum of times, and no offset in bytes, overflows.
pub const MAX_TIME_NS: i64 = 1 << 61;
pub const MAX_SECTOR: u64 = 1 << 53;
pub const SECOND_NS: i64 = 1_000_000_000;
/// blkparse counts from the first event that it reads, which need not be the earliest. This is how
/// much earlier another is believed to be.
pub const MAX_LEAD_NS: i64 = 86_400 * SECOND_NS;

/// For a message.
pub fn seconds(ns: i64) -> String {
    format!("{:.6} s", ns as f64 / SECOND_NS as f64)
}

/// <https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/blktrace_api.h#L10-L33>
pub mod category {
    pub const READ: u32 = 1 << 0;
    pub const WRITE: u32 = 1 << 1;
    /// A barrier, before Linux 2.6.37.
    pub const FLUSH: u32 = 1 << 2;
    pub const SYNC: u32 = 1 << 3;
    pub const QUEUE: u32 = 1 << 4;
    pub const REQUEUE: u32 = 1 << 5;
    pub const ISSUE: u32 = 1 << 6;
    pub const COMPLETE: u32 = 1 << 7;
    /// The event of an ordinary request, as opposed to a bio's:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/kernel/trace/blktrace.c#L838-L841>
    pub const FS: u32 = 1 << 8;
    pub const PASSTHROUGH: u32 = 1 << 9;
    pub const NOTIFY: u32 = 1 << 10;
    pub const AHEAD: u32 = 1 << 11;
    pub const META: u32 = 1 << 12;
    pub const DISCARD: u32 = 1 << 13;
    pub const DRIVER_DATA: u32 = 1 << 14;
    pub const FUA: u32 = 1 << 15;
    /// From this bit up, version 8 has one for each of [`super::LATER_OPERATIONS`].
    pub const LATER_SHIFT: u32 = 16;
    pub const ZONE_APPEND: u32 = 1 << LATER_SHIFT;
}

const LATER_OPERATIONS: [Operation; 7] = [
    Operation::ZoneAppend,
    Operation::ZoneReset,
    Operation::ZoneResetAll,
    Operation::ZoneFinish,
    Operation::ZoneOpen,
    Operation::ZoneClose,
    Operation::WriteZeroes,
];

/// The actions of a record with the `NOTIFY` category:
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/blktrace_api.h#L62-L67>
pub mod note {
    pub const PROCESS: u8 = 0;
    pub const CLOCK: u8 = 1;
}

/// Those up to `Remap` have their numbers in the format:
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/blktrace_api.h#L38-L57>
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// An event that has a sequence number and says nothing of use, such as a driver's own data.
    #[default]
    Other,
    Queue,
    BackMerge,
    FrontMerge,
    GetRequest,
    Sleep,
    Requeue,
    Dispatch,
    Complete,
    Plug,
    Unplug,
    SleepUnplug,
    Insert,
    Split,
    Bounce,
    Remap,
    ProcessNote,
    ClockNote,
    /// A request is made, and has ended. Only tracepoints have these two.
    Start,
    Done,
}

impl Kind {
    /// By number.
    pub const ALL: [Self; 20] = [
        Self::Other,
        Self::Queue,
        Self::BackMerge,
        Self::FrontMerge,
        Self::GetRequest,
        Self::Sleep,
        Self::Requeue,
        Self::Dispatch,
        Self::Complete,
        Self::Plug,
        Self::Unplug,
        Self::SleepUnplug,
        Self::Insert,
        Self::Split,
        Self::Bounce,
        Self::Remap,
        Self::ProcessNote,
        Self::ClockNote,
        Self::Start,
        Self::Done,
    ];

    pub fn from_action(action: u8) -> Self {
        if action <= Self::Remap as u8 { Self::ALL[usize::from(action)] } else { Self::Other }
    }

    pub fn from_letters(letters: &[u8]) -> Option<Self> {
        Some(match letters {
            b"Q" => Self::Queue,
            b"M" => Self::BackMerge,
            b"F" => Self::FrontMerge,
            b"G" => Self::GetRequest,
            b"S" => Self::Sleep,
            b"R" => Self::Requeue,
            b"D" => Self::Dispatch,
            b"C" => Self::Complete,
            b"P" => Self::Plug,
            b"U" => Self::Unplug,
            b"UT" | b"T" => Self::SleepUnplug,
            b"I" => Self::Insert,
            b"X" => Self::Split,
            b"B" => Self::Bounce,
            b"A" => Self::Remap,
            _ => return None,
        })
    }

    pub fn is_note(self) -> bool {
        matches!(self, Self::ProcessNote | Self::ClockNote)
    }

    /// How late in an I/O's life it comes. This orders the events of two CPUs that share a time.
    pub fn lateness(self) -> u8 {
        match self {
            Self::Remap => 0,
            Self::Queue => 1,
            Self::Insert => 3,
            Self::Dispatch => 4,
            Self::Requeue => 5,
            Self::Complete => 6,
            Self::Done => 7,
            _ => 2,
        }
    }
}

/// A thread's name, padded with NULs.
pub type Comm = [u8; 16];

pub fn comm_from(name: &[u8]) -> Comm {
    let mut comm = Comm::default();
    let name = name.iter().take_while(|&&byte| byte != 0);
    comm.iter_mut().zip(name).for_each(|(cell, &byte)| *cell = byte);
    comm
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    pub time_ns: i64,
    pub sector: u64,
    /// A remap's source sector, a split's remainder, an unplug's count, a clock note's time, or the
    /// number of a snooper's row.
    pub value: u64,
    /// Text has it on each line, and binary only in process notes.
    pub comm: Comm,
    pub sequence: u32,
    pub bytes: u32,
    pub categories: u32,
    pub tid: u32,
    /// Zero if it is unknown, as it is to blktrace.
    pub pid: u32,
    /// The device that was traced, which may be a partition.
    pub device: u32,
    /// For a remap, the devices that it is from and to.
    pub source: u32,
    pub target: u32,
    pub cgroup: u32,
    pub cpu: u16,
    /// The low bits of a negative errno, or a driver's own status.
    pub error: u16,
    pub kind: Kind,
}

impl Trace {
    pub fn has(&self, categories: u32) -> bool {
        self.categories & categories != 0
    }

    #[inline]
    pub fn operation(&self) -> Operation {
        let later = (self.categories >> category::LATER_SHIFT).trailing_zeros() as usize;
        match () {
            () if self.has(category::PASSTHROUGH) => Operation::Passthrough,
            () if later < LATER_OPERATIONS.len() => LATER_OPERATIONS[later],
            () if self.has(category::DISCARD) => Operation::Discard,
            () if self.bytes == 0 && self.has(category::FLUSH) => Operation::Flush,
            () if self.bytes == 0 => Operation::Other,
            () if self.has(category::WRITE) => Operation::Write,
            () if self.has(category::READ) => Operation::Read,
            () => Operation::Other,
        }
    }

    pub fn thread(&self) -> Thread {
        Thread { tid: self.tid, pid: self.pid, comm: self.comm }
    }

    /// As a recording has them.
    #[inline]
    pub fn flags(&self) -> i64 {
        let bit = |category, flag| if self.has(category) { flag } else { 0 };
        bit(category::FLUSH, flag::PREFLUSH)
            | bit(category::FUA, flag::FUA)
            | bit(category::AHEAD, flag::READAHEAD)
            | bit(category::SYNC, flag::SYNC)
            | bit(category::META, flag::METADATA)
    }

    /// Up to Linux 4.11 a positive error is the driver's own status.
    pub fn errno(&self) -> Option<i64> {
        const EIO: i64 = 5;
        match i64::from(self.error as i16) {
            0 => None,
            error => Some(if error < 0 { -error } else { EIO }),
        }
    }

    /// Text gives no length for the end of a passthrough command, and no category for an action,
    /// but it gives a direction only where there is data.
    pub fn has_data(&self) -> bool {
        self.bytes > 0
            || (self.has(category::READ | category::WRITE) && !self.has(category::COMPLETE))
    }

    /// Where it ends, in sectors.
    pub fn end(&self) -> u64 {
        self.sector + u64::from(self.bytes >> 9)
    }

    /// `None` if a number is beyond belief. The sector of what has no extent may be anything.
    pub fn checked(mut self) -> Option<Self> {
        if self.has(category::PASSTHROUGH) || (self.bytes == 0 && self.sector > MAX_SECTOR) {
            self.sector = 0;
        }
        if self.kind == Kind::Remap && self.bytes == 0 && self.value > MAX_SECTOR {
            self.value = 0;
        }
        let is_plausible = (-MAX_LEAD_NS..=MAX_TIME_NS).contains(&self.time_ns)
            && (self.kind.is_note()
                || self.kind == Kind::Other
                || self.sector.max(self.value) <= MAX_SECTOR);
        is_plausible.then_some(self)
    }
}

/// The categories that blkparse's RWBS letters stand for. `N` stands for none.
pub fn categories_of(rwbs: &[u8]) -> Option<u32> {
    let mut categories = 0;
    for (position, letter) in rwbs.iter().enumerate() {
        categories |= match letter {
            b'F' if position == 0 => category::FLUSH,
            b'F' => category::FUA,
            b'B' => category::FLUSH,
            b'R' => category::READ,
            b'W' => category::WRITE,
            b'D' => category::WRITE | category::DISCARD,
            b'A' => category::AHEAD,
            b'S' => category::SYNC,
            b'M' => category::META,
            b'N' | b'E' => 0,
            _ => return None,
        };
    }
    Some(categories)
}
