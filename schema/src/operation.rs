//! Operations and request flags as recordings spell them, whatever the kernel's numbers were.

pub const READ: &str = "read";
pub const WRITE: &str = "write";
pub const FLUSH: &str = "flush";
pub const DISCARD: &str = "discard";
pub const SECURE_ERASE: &str = "secure_erase";
/// A command for the driver itself, such as a SCSI INQUIRY.
pub const PASSTHROUGH: &str = "passthrough";
/// For events that concern no I/O, such as a plug.
pub const NONE: &str = "none";

/// Bits of a context's `flags`.
pub mod flag {
    pub const PREFLUSH: i64 = 1 << 0;
    pub const FUA: i64 = 1 << 1;
    pub const READAHEAD: i64 = 1 << 2;
    pub const SYNC: i64 = 1 << 3;
    pub const METADATA: i64 = 1 << 4;
    pub const IDLE: i64 = 1 << 6;

    /// Each flag with the name that the kernel gives it after `REQ_`.
    pub const KERNEL_NAMES: [(i64, &str); 12] = [
        (PREFLUSH, "PREFLUSH"),
        (FUA, "FUA"),
        (READAHEAD, "RAHEAD"),
        (SYNC, "SYNC"),
        (METADATA, "META"),
        (1 << 5, "PRIO"),
        (IDLE, "IDLE"),
        (1 << 7, "BACKGROUND"),
        (1 << 8, "NOWAIT"),
        (1 << 9, "POLLED"),
        (1 << 10, "SWAP"),
        (1 << 11, "ATOMIC"),
    ];
}

/// Whether the task that sent such I/O waits for it.
pub fn is_awaited(op: &str, flags: i64, by_kernel: bool) -> bool {
    let is_synchronous = flags & (flag::SYNC | flag::PREFLUSH | flag::FUA) != 0;
    !by_kernel && (op == READ || (op == WRITE && is_synchronous))
}
