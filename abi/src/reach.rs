//! How much the block layer's probes say. The recorder changes it while they run, as it attaches and
//! detaches others.

/// Each bio has records of its own, and its file is looked for.
pub const FILES: u64 = 0;
pub const BIOS: u64 = 1;
/// Only some bios have had records. A request is linked to its bios, and also says whose it is.
pub const SOME_BIOS: u64 = 2;
pub const REQUESTS: u64 = 3;
