//! The steps of bios and requests through the block layer.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::task::Task;
use crate::flags::{Flags, flags};
use crate::slot::records;

/// The low bits of `blk_opf_t` that hold the operation:
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/blk_types.h#L308-L309>
pub const OP_MASK: u32 = 0xff;
/// `REQ_OP_WRITE`. Reads are zero:
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/blk_types.h#L327-L329>
pub const OP_WRITE: u32 = 1;
/// Bios that one request can link.
pub const MAX_LINKS: u32 = 1 << 16;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
pub struct Bio {
    pub address: u64,
    pub sector: u64,
    pub bytes: u32,
    /// The running kernel's `blk_opf_t`.
    pub op_flags: u32,
    pub disk: u32,
    /// The partition, or the disk again.
    pub partition: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
pub struct Request {
    pub address: u64,
    pub sector: u64,
    pub bytes: u32,
    /// The running kernel's `blk_opf_t`.
    pub op_flags: u32,
    pub disk: u32,
    pub padding: u32,
    /// The address of its first bio, or zero if it has none.
    pub first_bio: u64,
}

records! {
    /// A bio is queued or, as `LIMIT_MET`, meets its cgroup's limit on the way there.
    pub struct Queue {
        pub cgroup: u32,
        pub bio: Bio,
        pub file: u64,
        pub task: Task,
    }

    /// A bio gets a request.
    pub struct GetRequest {
        pub tid: u32,
        pub bio: Bio,
    }

    /// A bio joins a request, at the end that the kind says.
    pub struct BioMerge {
        pub padding: u32,
        pub bio: Bio,
    }

    /// The front is cut from a bio.
    pub struct Split {
        pub padding: u32,
        /// The new front piece or, if its address is `parent`, what remains of that.
        pub bio: Bio,
        /// The address of the bio that was cut.
        pub parent: u64,
    }

    /// A bio arrives from a volume or a partition.
    pub struct Remap {
        pub source_device: u32,
        pub bio: Bio,
        pub source_sector: u64,
        /// With [`Remap::HAS_CHAIN`], its [`BioComplete::private`] and that one's.
        pub chain: [u64; 2],
    }

    /// Where a bio keeps its list of pages, which a clone shares with its original:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/block/bio.c#L866-L881>
    /// The bio's [`Queue`] follows.
    pub struct Vectors {
        pub disk: u32,
        pub bio: u64,
        pub address: u64,
    }

    /// The bio whose [`Queue`] came before is chained to a later one, and may end with no record.
    /// Only the older probes send it.
    pub struct Chained {
        pub disk: u32,
        pub bio: u64,
        pub later: u64,
    }

    /// A bio ends without a request.
    pub struct BioComplete {
        /// A `blk_status_t`.
        pub status: u32,
        pub bio: Bio,
        /// Its `bi_private`, which in a chained bio is the address of the one that it is chained to:
        /// <https://github.com/gregkh/linux/blob/v6.12.122/block/bio.c#L338-L345>
        pub private: u64,
    }

    /// A bio is part of a request, whose record follows with `HAS_LINKS`. The first bio has none.
    pub struct Link {
        pub padding: u32,
        pub bio: Bio,
        /// The request's address.
        pub request: u64,
    }

    /// A request is inserted, requeued or absorbed by another, as the kind says.
    pub struct RequestStep {
        pub padding: u32,
        pub request: Request,
    }

    /// A request goes to the driver.
    pub struct Dispatch {
        /// That of its first bio. It is set only with [`Self::REQUEST_ONLY`], as is `partition`.
        pub cgroup: u32,
        pub request: Request,
        pub partition: u32,
        pub padding: u32,
    }

    /// A request, or the front of it, completes.
    pub struct Complete {
        /// A `blk_status_t` or, on older kernels, a negative errno.
        pub status: u32,
        /// Its `bytes` are those that completed.
        pub request: Request,
    }

    /// A request is cloned from one on another device, as by dm-multipath.
    pub struct RequestRemap {
        pub source_device: u32,
        /// The clone's address. The next four fields are the clone's too.
        pub clone: u64,
        pub sector: u64,
        pub bytes: u32,
        pub op_flags: u32,
        pub disk: u32,
        pub padding: u32,
        /// The address of the request that was cloned.
        pub original: u64,
    }

    /// A task begins to batch requests.
    pub struct Plug {
        pub disk: u32,
        pub task: Task,
    }

    /// A task releases the requests that it has batched.
    pub struct Unplug {
        pub disk: u32,
        pub task: Task,
        pub requests: u32,
        pub padding: u32,
    }

    /// A disk is first seen.
    pub struct DiskName {
        pub disk: u32,
        /// NUL-padded text.
        pub name: [u64; 4],
    }
}

const CONTENT_SHIFT: u32 = 1;

flags!(Queue {
    /// These bits hold the bio's [`Content`].
    CONTENT = 0b111 << CONTENT_SHIFT;
    /// It was sent by a kernel thread.
    pub KERNEL_THREAD = 1 << 4;
    /// It was sent by the worker that releases what a cgroup's limit held.
    pub RELEASED = 1 << 5;
    /// It was sent by a kernel thread, or from inside a stacking driver.
    pub BY_KERNEL = 1 << 6;
    /// The task is the recorder.
    pub RECORDER = 1 << 7;
});

flags!(GetRequest {
    /// The bio is as its earlier records have it, and this one has only its address.
    pub AS_QUEUED = 1 << 1;
});

flags!(Remap {
    /// The bio was queued before, so no second Q will come:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/block/blk-core.c#L727-L734>
    pub QUEUED = 1 << 1;
    /// Only the older probes fill that in.
    pub HAS_CHAIN = 1 << 2;
});

flags!(Dispatch {
    /// A [`Link`] for each of the request's other bios came before this record.
    pub HAS_LINKS = 1 << 1;
    /// Bios have no probes, or had none a moment ago. So the request's may have had no records.
    pub REQUEST_ONLY = 1 << 2;
});

flags!(Complete {
    /// As [`Dispatch::HAS_LINKS`]. It comes only with [`Self::UNSENT`], as does the next.
    pub HAS_LINKS = 1 << 1;
    /// As [`Dispatch::REQUEST_ONLY`].
    pub REQUEST_ONLY = 1 << 2;
    /// The driver does not hold the request.
    pub UNSENT = 1 << 3;
    /// The request has bytes left.
    pub PARTIAL = 1 << 4;
    /// The request is inside a flush sequence.
    pub FLUSH_SEQUENCE = 1 << 5;
});

flags!(Unplug {
    /// It was asked for, and not caused by the task going to sleep.
    pub EXPLICIT = 1 << 1;
});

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

impl Queue {
    /// The flags that say what the bio carries.
    #[inline(always)]
    pub const fn carrying(content: Content) -> Flags<Self> {
        Flags::from_bits((content as u8) << CONTENT_SHIFT)
    }

    #[inline(always)]
    pub const fn content(&self) -> Content {
        match (self.header.flags() & Self::CONTENT.bits()) >> CONTENT_SHIFT {
            1 => Content::Cached,
            2 => Content::Direct,
            3 => Content::Metadata,
            4 => Content::Journal,
            5 => Content::Log,
            6 => Content::Swap,
            _ => Content::Unknown,
        }
    }
}
