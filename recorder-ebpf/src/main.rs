//! iorec's probes. They copy facts into a ring and keep no state about any I/O.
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

mod block;
mod filter;
mod kernel;
mod names;
mod ring;

use iorec_schema::probe::Config;

#[unsafe(no_mangle)]
static CONFIG: Config = Config::ZERO;

#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

#[inline(always)]
fn read_setting(setting: &'static u32) -> u32 {
    // SAFETY: a reference is valid and aligned.
    unsafe { core::ptr::read_volatile(setting) }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // The verifier refuses a program that can get here.
    loop {}
}
