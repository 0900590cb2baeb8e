//! What a task can sleep for.

macro_rules! kinds {
    ($($(#[doc = $doc:literal])+ $variant:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Kind {
            $($(#[doc = $doc])+ $variant,)*
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];
            pub const NAMES: &[&str] = &[$($name,)*];

            pub fn named(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|kind| kind.name() == name)
            }

            /// As in SQL.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

kinds! {
    /// It had to free memory before it could have any, or memory.high held it back.
    Reclaim "reclaim",
    /// Its own memory had to come back from swap.
    SwapIn "swap_in",
    /// A page of a file that it was using had been evicted.
    Refault "refault",
    /// It would write to a frozen file system.
    FrozenFileSystem "frozen_filesystem",
    /// It would send I/O to a frozen queue or a suspended array.
    FrozenQueue "frozen_queue",
    /// A lock of a file, a folder or their file system.
    FileLock "file_lock",
    /// A page that another task had locked.
    PageLock "page_lock",
    /// The lock on its process's memory map.
    MappingLock "mapping_lock",
    /// A lock that programs take with flock or fcntl.
    AdvisoryLock "advisory_lock",
    /// A commit, or room in the journal.
    Journal "journal",
    /// An NFS server.
    Nfs "nfs",
    /// An SMB server.
    Smb "smb",
    /// The program that serves a FUSE mount.
    Fuse "fuse",
    /// A Ceph cluster.
    Ceph "ceph",
    /// A 9p server, which is mostly the hypervisor.
    NineP "9p",
    /// It was paused for dirtying pages.
    DirtyThrottle "dirty_throttle",
    /// wbt, iolatency or iocost held it.
    IoThrottle "io_throttle",
    /// The queue had no free request.
    Request "request",
    /// An array kept it from a part that was being synced, or had no free stripe.
    Raid "raid",
    /// Cached data was being written.
    Writeback "writeback",
    /// Data was being read into the cache.
    Read "read",
    /// Direct I/O, metadata, a flush or a discard.
    Io "io",
    /// It asked to wait for everyone's data: a sync, a freeze, a trim or an unmount.
    Sync "sync",
    /// Something that is no matter of storage, such as a grace period of RCU.
    Other "other",
    /// No rule knows its stack.
    Unknown "unknown",
}

impl Kind {
    pub fn is_for_memory(self) -> bool {
        matches!(self, Self::Reclaim | Self::SwapIn | Self::Refault)
    }

    pub fn is_frozen(self) -> bool {
        matches!(self, Self::FrozenFileSystem | Self::FrozenQueue)
    }

    pub fn is_lock(self) -> bool {
        matches!(self, Self::FileLock | Self::PageLock | Self::MappingLock | Self::AdvisoryLock)
    }

    pub fn is_remote(self) -> bool {
        matches!(self, Self::Nfs | Self::Smb | Self::Fuse | Self::Ceph | Self::NineP)
    }

    /// Whether the task that ends such a sleep was the one that had to act, so that its own sleeps
    /// meanwhile are the reason. A worker that merely passes a completion on is not.
    pub fn depends_on_waker(self) -> bool {
        self.is_lock() || matches!(self, Self::Journal | Self::Fuse | Self::Sync)
    }

    /// The kind of a sleep for the server of a mount of that type.
    pub fn of_mount(file_system: &str) -> Option<Self> {
        Some(match file_system.split('.').next()? {
            "nfs" | "nfs4" => Self::Nfs,
            "cifs" | "smb3" => Self::Smb,
            "fuse" | "fuseblk" | "virtiofs" => Self::Fuse,
            "ceph" => Self::Ceph,
            "9p" => Self::NineP,
            _ => return None,
        })
    }
}
