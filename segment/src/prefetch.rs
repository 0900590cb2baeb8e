//! A hint to the processor.

const CACHE_LINE_BYTES: usize = 64;

/// Begins to bring what lies there into the cache. Any address will do.
#[inline(always)]
fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, which neither faults nor changes anything.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the instruction neither faults nor changes anything.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

/// The same for so many bytes from there on.
#[inline(always)]
pub fn prefetch_bytes<T>(start: *const T, bytes: usize) {
    (0..bytes)
        .step_by(CACHE_LINE_BYTES)
        .for_each(|offset| prefetch(start.wrapping_byte_add(offset)));
}
