//! iorec's probes. They copy facts into a ring, and keep state only about what a thread is
//! waiting for.
//!
//! `make ebpf` builds them twice. With the feature `older` they do without what Linux 5.10 lacks.

#![no_std]
#![no_main]
#![feature(asm_experimental_arch, asm_goto_with_outputs, core_intrinsics)]
#![expect(internal_features, reason = "core has no other atomic add for the BPF target")]

/// Defines programs of one type, whose bodies may use `?`.
macro_rules! programs {
    ($attribute:ident, $type:ident: $($name:ident($context:ident) $body:block)*) => {$(
        #[aya_ebpf::macros::$attribute]
        fn $name($context: aya_ebpf::programs::$type) -> i32 {
            #[inline(always)]
            fn run($context: &aya_ebpf::programs::$type) -> Option<()> $body
            run(&$context);
            0
        }
    )*};
}

/// Defines the bodies of loops. Without `bpf_loop` the verifier follows every turn of a loop, but it
/// checks an exported function only once. Such a function takes and gives numbers alone.
macro_rules! loop_bodies {
    ($($(#[$about:meta])* fn $name:ident($($argument:ident: u64),* $(,)?) -> u64 $body:block)*) => {$(
        $(#[$about])*
        #[cfg_attr(feature = "older", unsafe(no_mangle), inline(never))]
        #[cfg_attr(not(feature = "older"), inline(always))]
        extern "C" fn $name($($argument: u64),*) -> u64 $body
    )*};
}

/// Defines what a probe seldom needs. As a function of its own, it costs the usual way no registers.
/// The older build has no usual way, nor the stack for another frame.
macro_rules! rarely {
    ($($function:item)*) => {$(
        #[cfg_attr(feature = "older", inline(always))]
        #[cfg_attr(not(feature = "older"), inline(never), cold)]
        $function
    )*};
}

const IS_OLDER: bool = cfg!(feature = "older");

#[macro_use]
mod relocations;
mod actions;
mod atomics;
mod block;
mod calls;
mod chains;
mod contents;
mod exits;
mod files;
mod filter;
mod histogram;
mod journal;
mod kernel;
mod links;
mod lookup;
mod loss;
mod mappings;
mod names;
mod origins;
mod partitions;
mod path_calls;
mod paths;
mod pending;
mod probe_read;
#[cfg(feature = "older")]
mod reservation;
mod ring;
mod scheduler;
mod sleepers;
mod sleeps;
mod stacks;
mod storms;
mod syscalls;
mod text;
mod throttle;
mod transfers;
mod vfs;
mod wait_totals;
mod waits;
mod writeback;

#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // The verifier refuses a program that can get here.
    loop {}
}
