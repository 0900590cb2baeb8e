//! Counts the records for which a ring had no room.

use core::ptr::{read_volatile, write_volatile};

use iorec_abi::RingState;

use crate::atomics::increment;

/// # Safety
/// `state` must be a map value.
#[inline(always)]
pub unsafe fn count_lost(state: *mut RingState, code: usize, now_ns: u64) {
    // SAFETY: the caller's promise.
    unsafe {
        if read_volatile(&raw const (*state).loss_start_ns) == 0 {
            write_volatile(&raw mut (*state).loss_start_ns, now_ns);
        }
        write_volatile(&raw mut (*state).loss_end_ns, now_ns);
        increment(&raw mut (*state).lost[code]);
    }
}
