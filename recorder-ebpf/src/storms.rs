//! Chooses the waits that get a record, so that a storm of them costs little more than a shower.

use aya_ebpf::helpers::generated::bpf_get_prandom_u32;
use iorec_abi::sleepers::SAMPLE_EVERY_US;

use crate::atomics::increment;

/// How many waits of its sort this one stands for, or zero if it gets no record.
#[inline(always)]
pub fn weight(sort: u64, budget: u64, now_ns: u64) -> u64 {
    let (storm, second) = (entry!(storms[sort]), now_ns >> 30);
    // SAFETY: the entry is in the tables, and the helper takes no arguments. A race over the turn of
    // a second only changes how many are kept, and each still has its right weight.
    unsafe {
        if (*storm).second < second {
            ((*storm).second, (*storm).count) = (second, 0);
        }
        let weight = increment(&raw mut (*storm).count) / budget + 1;
        if u64::from(bpf_get_prandom_u32()).checked_rem(weight) == Some(0) { weight } else { 0 }
    }
}

/// Adds a short wait to its thread's sum, and takes out the microseconds that are due for a sample.
#[inline(always)]
pub fn take_due(unsampled_us: &mut u32, length_ns: u64) -> u64 {
    let sum_us = u64::from(*unsampled_us) + (length_ns + 500) / 1000;
    let rest_us = sum_us % u64::from(SAMPLE_EVERY_US);
    *unsampled_us = rest_us as u32;
    sum_us - rest_us
}
