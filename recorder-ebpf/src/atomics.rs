//! Changes to words that other CPUs share.
//!
//! Linux 5.10 has just one atomic instruction, an add that gives nothing back, and so has arm64's
//! compiler of BPF before 5.18. The older build makes the others of that.

use core::arch::asm;
use core::intrinsics::{AtomicOrdering, atomic_cxchg, atomic_xadd, atomic_xchg};

use crate::IS_OLDER;

const ORDER: AtomicOrdering = AtomicOrdering::SeqCst;

/// Returns the old value. In the older build, that may include what others have added since.
///
/// # Safety
/// `counter` must point into a map value, as must the word that any function here is given.
#[inline(always)]
pub unsafe fn add(counter: *mut u64, amount: u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        if !IS_OLDER {
            return atomic_xadd::<_, _, ORDER>(counter, amount);
        }
        asm!("lock *(u64 *)({} + 0) += {}", in(reg) counter, in(reg) amount, options(nostack));
        (*counter).wrapping_sub(amount)
    }
}

/// # Safety
/// See [`add`].
#[inline(always)]
pub unsafe fn increment(counter: *mut u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { add(counter, 1) }
}

/// Sets a word that is zero, and returns whether it did. All who claim the word give the same `place`.
/// In the older build, two that try for one place at the same moment may both fail.
///
/// # Safety
/// See [`add`].
#[inline(always)]
pub unsafe fn claim_word(word: *mut u64, value: u64, place: u64) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        if !IS_OLDER {
            return atomic_cxchg::<_, ORDER, ORDER>(word, 0, value).1;
        }
        if begin_claim(place) == 0 {
            return false;
        }
        let is_free = word.read_volatile() == 0;
        if is_free {
            word.write_volatile(value);
        }
        end_claim(place);
        is_free
    }
}

loop_bodies! {
    /// Zero if another is claiming there.
    fn begin_claim(place: u64) -> u64 {
        // SAFETY: the entry is in the tables.
        if unsafe { increment(entry!(claimants[place])) } != 0 {
            return end_claim(place);
        }
        barrier();
        1
    }

    fn end_claim(place: u64) -> u64 {
        barrier();
        // SAFETY: the entry is in the tables.
        unsafe { add(entry!(claimants[place]), u64::MAX) };
        0
    }
}

/// Frees a word, after all earlier stores.
///
/// # Safety
/// See [`add`].
#[inline(always)]
pub unsafe fn release_word(word: *mut u64) {
    // SAFETY: the caller's promise.
    unsafe {
        if !IS_OLDER && config!(reorders_stores) != 0 {
            atomic_xchg::<_, ORDER>(word, 0);
        } else {
            barrier();
            word.write_volatile(0);
        }
    }
}

/// Whoever sees the value also sees all earlier stores.
///
/// # Safety
/// See [`add`].
#[inline(always)]
pub unsafe fn publish(word: *mut u32, value: u32) {
    // SAFETY: the caller's promise.
    unsafe {
        if !IS_OLDER && config!(reorders_stores) != 0 {
            atomic_xchg::<_, ORDER>(word, value);
        } else {
            barrier();
            word.write_volatile(value);
        }
    }
}

#[inline(always)]
fn barrier() {
    // SAFETY: it is no instruction. It keeps the compiler from moving a store past here.
    unsafe { asm!("", options(nostack)) };
    #[cfg(feature = "older")]
    if config!(reorders_stores) != 0 {
        locks::pass_two_locks();
    }
}

#[cfg(feature = "older")]
mod locks {
    use aya_ebpf::helpers::generated::bpf_get_smp_processor_id;
    use aya_ebpf::macros::map;
    use aya_ebpf::maps::HashMap;

    /// It stays empty. Its buckets' locks are what it is for.
    #[map]
    static LOCKS: HashMap<u32, u8> = HashMap::with_max_entries(1024, 0);
    const ENOENT: i32 = -2;
    /// A probe that has interrupted another is refused the lock that that one holds.
    const TRIES: u32 = 8;

    /// BPF has no barrier. But what is stored before an unlock is seen before what is stored after
    /// the next lock, and loads keep their order likewise
    /// ("LOCKING" in the kernel's tools/memory-model/Documentation/explanation.txt).
    #[unsafe(no_mangle)]
    #[inline(never)]
    pub extern "C" fn pass_two_locks() -> u64 {
        // SAFETY: the helper takes no arguments.
        let first = unsafe { bpf_get_smp_processor_id() } * TRIES;
        let passed = (0..TRIES).filter(|try_| LOCKS.remove(first + try_) == Err(ENOENT));
        passed.take(2).count() as u64
    }
}
