//! Names, which travel through the note ring. A note's length tells its type, and any other
//! length is a mere wake-up.

/// Levels of a cgroup path that the probes follow.
pub const MAX_CGROUP_DEPTH: u32 = 32;
/// Levels of a file's path, and mounts above it, that the probes follow.
pub const MAX_PATH_DEPTH: u32 = 128;

/// One level of a cgroup's path.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CgroupName {
    pub id: u32,
    /// Zero at the root.
    pub parent: u32,
    pub name: [u8; 256],
}

/// One level of a path within a file system. Keys are hashes of an inode and one of its names.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FileName<const ROOM: usize> {
    pub key: u64,
    /// Zero at the root.
    pub parent: u64,
    /// The file system's device number, at the root.
    pub device: u32,
    /// Non-zero if records will refer to this name, and not only to those below it.
    pub is_used: u32,
    pub name: [u8; ROOM],
}

/// As a [`FileName::parent`]: the name is that of a device-mapper volume.
pub const MAPPER_FOLDER: u64 = u64::MAX;

pub const SHORT_NAME: usize = 40;
pub const LONG_NAME: usize = 256;

/// A mount through which a process reached a file.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MountNote {
    pub id: u64,
    /// Zero at the process's root.
    pub parent: u64,
    /// The name of the folder that is mounted, and of the one that it covers.
    pub root: u64,
    pub mount_point: u64,
}

pub const MAX_STACK_DEPTH: usize = 64;

/// A kernel stack, from the innermost frame out. Zeros follow its last frame.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct StackNote {
    pub key: u64,
    pub frames: [u64; MAX_STACK_DEPTH],
}

/// The function of a frame, as the kernel spells it. It comes before the stacks that have it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FrameName {
    pub frame: u64,
    pub name: [u8; 96],
}

/// A process is ending. The names are those of first threads.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ExitNote {
    pub ts_ns: u64,
    pub pid: u32,
    pub parent_pid: u32,
    pub comm: [u64; 2],
    pub parent_comm: [u64; 2],
}
