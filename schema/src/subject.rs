//! What a run can record, in the words of a marker's `recorded` column.

pub const BLOCK: &str = "block";
pub const TAG: &str = "tag";
pub const QOS: &str = "qos";
pub const IO_MAX: &str = "io_max";
pub const WRITEBACK: &str = "writeback";
pub const DIRTY: &str = "dirty";
pub const JOURNAL: &str = "journal";
pub const OWNERS: &str = "owners";
pub const VFS: &str = "vfs";
pub const FAULTS: &str = "faults";
pub const LIBAIO: &str = "libaio";
pub const IO_URING: &str = "io_uring";
pub const WAITS: &str = "waits";
pub const EXITS: &str = "exits";
pub const PRESSURE: &str = "pressure";
pub const DEVICE_STATE: &str = "device_state";
pub const KERNEL_LOG: &str = "kernel_log";

/// Each subject with what is missing from a recording that lacks it.
pub const ALL: [(&str, &str); 17] = [
    (BLOCK, "block I/O"),
    (TAG, "waits for a free request"),
    (QOS, "waits for wbt, iolatency and iocost"),
    (IO_MAX, "the length of waits under io.max"),
    (WRITEBACK, "flusher passes"),
    (DIRTY, "dirty throttling"),
    (JOURNAL, "ext4 journal commits"),
    (OWNERS, "who dirtied the data that is written back"),
    (VFS, "file operations"),
    (FAULTS, "page faults on mapped files"),
    (LIBAIO, "libaio calls"),
    (IO_URING, "io_uring calls"),
    (WAITS, "sleeps in the kernel"),
    (EXITS, "the programs and parents of short-lived processes"),
    (PRESSURE, "the use of memory and CPUs"),
    (DEVICE_STATE, "the state of arrays, volumes and file systems"),
    (KERNEL_LOG, "the kernel's log"),
];

/// False for a subject of a newer release.
pub fn is_known(subject: &str) -> bool {
    ALL.iter().any(|(name, _)| *name == subject)
}

pub fn meaning(subject: &str) -> &str {
    ALL.iter().find(|(name, _)| *name == subject).map_or(subject, |(_, meaning)| meaning)
}
