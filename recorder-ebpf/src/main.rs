//! iorec's probes. They copy facts into a ring, and keep state only about what a thread is
//! waiting for.
//!
//! Build them with `make ebpf`.

#![no_std]
#![no_main]
#![feature(asm_experimental_arch, core_intrinsics)]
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

#[macro_use]
mod relocations;
mod actions;
mod block;
mod calls;
mod contents;
mod exits;
mod files;
mod filter;
mod histogram;
mod journal;
mod kernel;
mod lookup;
mod names;
mod path_calls;
mod paths;
mod pending;
mod probe_read;
mod ring;
mod scheduler;
mod sleepers;
mod sleeps;
mod stacks;
mod storms;
mod syscalls;
mod text;
mod throttle;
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
