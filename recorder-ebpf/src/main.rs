//! iorec's probes. They copy facts into a ring, and keep state only about what a thread is
//! waiting for.
//!
//! Build them with `make ebpf`.

#![no_std]
#![no_main]
#![feature(core_intrinsics)]
#![expect(internal_features, reason = "core has no other atomic add for the BPF target")]

/// Reads a setting. The read is volatile because the loader, not the compiler, decides the value.
macro_rules! config {
    ($($field:ident).+) => {
        crate::read_setting(&crate::CONFIG.$($field).+)
    };
}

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

mod block;
mod calls;
mod contents;
mod files;
mod filter;
mod histogram;
mod journal;
mod kernel;
mod names;
mod paths;
mod pending;
mod remote;
mod ring;
mod sleeps;
mod throttle;
mod vfs;
mod writeback;

use iorec_schema::probe::config::Config;

#[unsafe(no_mangle)]
static CONFIG: Config = Config::ZERO;

#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

#[inline(always)]
fn read_setting<T: Copy>(setting: &'static T) -> T {
    // SAFETY: a reference is valid and aligned.
    unsafe { core::ptr::read_volatile(setting) }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // The verifier refuses a program that can get here.
    loop {}
}
