//! What tells one context from another, and whom it makes the owner of an I/O.

use iorec_abi::records::block::Content;
use iorec_abi::records::task::Task;
use iorec_schema::operation::{self, flag};

/// What a context is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Label {
    /// An I/O, whose operation is in `op_flags`.
    #[default]
    Io,
    /// A block event that concerns no I/O, or a task that sleeps or wakes another.
    Task,
    Call {
        op: u8,
        via: u8,
    },
    Calls {
        op: u8,
    },
    Dirty,
    Limit,
    Qos,
    Tag,
    Pass {
        reason: u8,
    },
    Journal,
    Log,
    Sleeps {
        reason: u8,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum OwnerSource {
    /// In a key: the submitter is the owner, if what it submits allows for that.
    #[default]
    Undecided,
    Unknown,
    Submitter,
    Dirtier,
    /// It is the recorder's own, and queries leave it out.
    Recorder,
}

/// Who caused an I/O. Each of the numbers is zero where it is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Owner {
    pub source: OwnerSource,
    pub pid: u32,
    pub cgroup: u32,
    pub comm: [u64; 2],
}

impl Owner {
    pub const RECORDER: Self = Self { source: OwnerSource::Recorder, ..Self::UNKNOWN };
    pub const UNKNOWN: Self =
        Self { source: OwnerSource::Unknown, pid: 0, cgroup: 0, comm: [0; 2] };
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ContextKey {
    pub disk: u32,
    pub partition: u32,
    pub op_flags: u32,
    /// Zero for unknown, as is `file`.
    pub cgroup: u32,
    pub tid: u32,
    pub pid: u32,
    /// All zero, with `tid`, when the submitter is unknown.
    pub comm: [u64; 2],
    pub file: u64,
    pub owner: Owner,
    pub label: Label,
    pub content: Content,
    pub by_kernel: bool,
    pub by_kernel_thread: bool,
}

impl ContextKey {
    /// An imported trace may name a task, or its process, and not its thread.
    pub const UNKNOWN_TID: u32 = u32::MAX;

    #[inline(always)]
    pub fn of_task(label: Label, disk: u32, cgroup: u32, task: &Task) -> Self {
        let &Task { tid, pid, comm } = task;
        Self { disk, cgroup, tid, pid, comm, label, ..Self::default() }
    }

    pub fn decide_owner(&self, op: &str, flags: i64) -> Owner {
        if self.owner.source != OwnerSource::Undecided {
            return self.owner;
        }
        let is_write = op == operation::WRITE;
        let is_own = match self.content {
            Content::Direct | Content::Metadata => true,
            // Whoever syncs or reclaims writes what others have dirtied.
            Content::Cached | Content::Swap => !is_write,
            Content::Journal | Content::Log => false,
            Content::Unknown => {
                let direct = flag::SYNC | flag::IDLE;
                !is_write || flags & flag::PREFLUSH != 0 || flags & direct == direct
            }
        };
        if self.label != Label::Io || !is_own || self.by_kernel_thread || self.tid == 0 {
            return Owner::UNKNOWN;
        }
        Owner { source: OwnerSource::Submitter, pid: self.pid, cgroup: 0, comm: self.comm }
    }
}
