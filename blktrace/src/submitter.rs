//! On whose behalf a thread sent an I/O. A capture has only its name to tell by.

use iorec_tracker::import::{Origin, Submitter, Thread};

/// Most of the other kernel threads have a slash in their names.
const KERNEL_THREADS: [&str; 10] = [
    "kworker",
    "kswapd",
    "kjournald",
    "pdflush",
    "flush-",
    "dmcrypt_write",
    "z_",
    "txg_sync",
    "swapper",
    "<idle>",
];

pub fn submitter(thread: Thread, cgroup: u32, is_from_above: bool) -> Submitter {
    let comm = &thread.comm;
    let is_kernel_thread =
        comm.contains(&b'/') || KERNEL_THREADS.iter().any(|name| comm.starts_with(name.as_bytes()));
    let origin = match () {
        () if is_kernel_thread => Origin::KernelThread,
        () if is_from_above => Origin::StackingDriver,
        () => Origin::Process,
    };
    Submitter { thread, cgroup, origin }
}
