//! The table of what has begun and not ended. It is an array, because a hash map costs several
//! times as much and the recorder could not map it.
//!
//! An entry belongs to the thread or request that its key names, so only claiming needs an atomic.

use iorec_abi::failure;
use iorec_abi::pending::{BUCKETS, ENTRIES, Pending, WAYS};

use crate::atomics::{claim_word, release_word};
use crate::relocations::wrapping_entry;
use crate::ring::count_failure;

pub struct Entry {
    key: *mut u64,
    pub state: &'static mut Pending,
}

impl Entry {
    #[inline(always)]
    pub fn find(key: u64) -> Option<Self> {
        Self::at_home(key).or_else(|| Self::at(position_of(key)))
    }

    /// The key's entry. A new one has no call and no pause.
    #[inline(always)]
    pub fn claim(key: u64) -> Option<Self> {
        Self::at_home(key).or_else(|| Self::at(claim_position(key)))
    }

    /// Most keys are the first of their bucket.
    #[inline(always)]
    fn at_home(key: u64) -> Option<Self> {
        let bucket = u64::from(bucket_of(key));
        let first = entry!(pending_keys[bucket]).cast::<u64>();
        // SAFETY: both are in the tables, and no other probe uses this key's entry meanwhile.
        unsafe {
            (*first == key)
                .then(|| Self { key: first, state: &mut *entry!(pending[bucket * WAYS as u64]) })
        }
    }

    #[inline(always)]
    fn at(position: u32) -> Option<Self> {
        if position == ENTRIES {
            return None;
        }
        let state = entry!(pending[position.into()]);
        let keys = entry!(pending_keys[0]).cast::<[u64; ENTRIES as usize]>();
        // SAFETY: it is in the tables, and no other probe uses this entry meanwhile.
        Some(Self { key: wrapping_entry(keys, position.into()), state: unsafe { &mut *state } })
    }

    /// Leaves it without a call or a pause.
    #[inline(always)]
    pub fn empty(&mut self) {
        // SAFETY: both come from a reference.
        unsafe {
            (&raw mut self.state.start_ns).write_volatile(0);
            (&raw mut self.state.pause.start_ns).write_volatile(0);
        }
    }

    #[inline(always)]
    pub fn release(mut self) {
        self.empty();
        // SAFETY: the key is in the tables. It is written last, as it hands the entry on.
        unsafe { release_word(self.key) };
    }
}

#[inline(always)]
fn bucket_of(key: u64) -> u32 {
    scatter(key, BUCKETS)
}

/// Hashes a key to a position below `entries`, which is a power of two.
#[inline(always)]
pub fn scatter(key: u64, entries: u32) -> u32 {
    (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - entries.ilog2())) as u32
}

/// [`ENTRIES`] if it is absent. The verifier checks an exported function once, and any other at
/// each call.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn position_of(key: u64) -> u32 {
    let bucket = bucket_of(key);
    let keys = entry!(pending_keys[bucket.into()]);
    // SAFETY: `keys` is in the tables.
    let way = (0..WAYS).find(|&way| unsafe { (*keys)[way] } == key);
    way.map_or(ENTRIES, |way| bucket * WAYS as u32 + way as u32)
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn claim_position(key: u64) -> u32 {
    let bucket = bucket_of(key);
    let keys = entry!(pending_keys[bucket.into()]);
    // SAFETY: `keys` is a map value.
    let way = unsafe {
        (0..WAYS).find(|&way| (*keys)[way] == key).or_else(|| {
            let place = |way| u64::from(bucket) * WAYS as u64 + way as u64;
            (0..WAYS).find(|&way| {
                (*keys)[way] == 0 && claim_word(&raw mut (*keys)[way], key, place(way))
            })
        })
    };
    if let Some(way) = way {
        return bucket * WAYS as u32 + way as u32;
    }
    count_failure(failure::PENDING);
    ENTRIES
}
