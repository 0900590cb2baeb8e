//! The table of the threads whose sleeps are being timed. The scheduler's locks keep two probes from
//! working on one thread at once.

use core::mem::offset_of;

use aya_ebpf::helpers::generated::bpf_get_prandom_u32;
use iorec_abi::failure;
use iorec_abi::sleepers::{SAMPLE_EVERY_US, Sleeper, phase, positions};

use crate::ring::count_failure;

#[inline(always)]
fn at(position: u32) -> &'static mut Sleeper {
    let entry = entry!(sleepers[position.into()]);
    // SAFETY: it is in the tables.
    unsafe { &mut *entry }
}

#[inline(always)]
pub fn find(tid: u32) -> Option<&'static mut Sleeper> {
    let [first, second] = positions(tid);
    let home = at(first);
    if home.tid == tid {
        return Some(home);
    }
    (home.has_spilled != 0).then(|| at(second)).filter(|entry| entry.tid == tid)
}

/// False only if nothing of the thread is being timed.
#[inline(always)]
pub fn may_be_timed(tid: u32) -> bool {
    const {
        assert!(
            phase::IDLE == 0 && offset_of!(Sleeper, has_spilled) == offset_of!(Sleeper, phase) + 1
        )
    };
    // SAFETY: those two bytes are aligned as one number.
    unsafe { *core::ptr::from_mut(at(tid)).byte_add(offset_of!(Sleeper, phase)).cast::<u16>() != 0 }
}

/// If two threads take one entry at the same moment, one of their sleeps goes unseen.
#[inline(always)]
pub fn claim(tid: u32) -> Option<&'static mut Sleeper> {
    find(tid).or_else(|| {
        let [first, second] = positions(tid);
        let mut entry = at(first);
        if entry.phase > phase::RUNNING {
            entry.has_spilled = 1;
            entry = at(second);
        }
        if entry.phase > phase::RUNNING {
            count_failure(failure::SLEEPER);
            return None;
        }
        // From a random start, threads that each sleep too little for a sample get their fair share.
        // SAFETY: the helper takes no arguments.
        let start_us = unsafe { bpf_get_prandom_u32() } % SAMPLE_EVERY_US;
        (entry.tid, entry.unsampled_sleep_us, entry.unsampled_cpu_us) = (tid, start_us, start_us);
        Some(entry)
    })
}
