//! The table of what has begun and not ended. It is an array, because a hash map costs several
//! times as much and the recorder could not map it.
//!
//! An entry belongs to the thread or request that its key names, so only claiming needs an atomic.

use iorec_abi::failure;
use iorec_abi::pending::{BUCKETS, ENTRIES, Pending, WAYS};

use crate::atomics::{add, claim_word, increment, release_word};
use crate::relocations::wrapping_entry;
use crate::ring::count_failure;

pub struct Entry {
    key: *mut u64,
    pub state: &'static mut Pending,
}

/// The first entry of the key's bucket, where most keys are. It may be another key's.
#[inline(always)]
pub fn home(key: u64) -> &'static mut Pending {
    // SAFETY: it is in the tables. Only the probes of the key that has it change more than its count.
    unsafe { &mut *entry!(pending[bucket_of(key).into()]).cast() }
}

impl Entry {
    #[inline(always)]
    pub fn find(key: u64) -> Option<Self> {
        match home(key) {
            state if state.key == key => Some(Self::at_home(key, state)),
            state if state.displaced == 0 => None,
            _ => Self::at(position_of(key)),
        }
    }

    /// The key's entry. A new one has no call and no pause.
    #[inline(always)]
    pub fn claim(key: u64) -> Option<Self> {
        match home(key) {
            state if state.key == key => Some(Self::at_home(key, state)),
            _ => Self::at(claim_position(key)),
        }
    }

    #[inline(always)]
    fn at_home(key: u64, state: &'static mut Pending) -> Self {
        Self { key: entry!(pending_keys[bucket_of(key).into()]).cast(), state }
    }

    #[inline(always)]
    fn at(position: u32) -> Option<Self> {
        if position == ENTRIES {
            return None;
        }
        let keys = entry!(pending_keys[0]).cast::<[u64; ENTRIES as usize]>();
        Some(Self { key: wrapping_entry(keys, position.into()), state: state_at(position) })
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
        let first = home(self.state.key);
        // SAFETY: all are in the tables. The key is written last, as it hands the entry on.
        unsafe {
            if first.key != self.state.key {
                add(&raw mut first.displaced, u64::MAX);
            }
            (&raw mut self.state.key).write_volatile(0);
            release_word(self.key);
        }
    }
}

#[inline(always)]
fn state_at(position: u32) -> &'static mut Pending {
    let all = entry!(pending[0]).cast::<[Pending; ENTRIES as usize]>();
    // SAFETY: it is in the tables, and no other probe uses this entry meanwhile.
    unsafe { &mut *wrapping_entry(all, position.into()) }
}

#[inline(always)]
fn bucket_of(key: u64) -> u32 {
    // Threads that start together never share one. The tables' entries wrap around.
    if key >> 32 == 0 { key as u32 } else { scatter(key, BUCKETS) }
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
    let bucket = bucket_of(key) % BUCKETS;
    let keys = entry!(pending_keys[bucket.into()]);
    // SAFETY: `keys` is in the tables.
    let way = (0..WAYS).find(|&way| unsafe { (*keys)[way] } == key);
    way.map_or(ENTRIES, |way| bucket * WAYS as u32 + way as u32)
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn claim_position(key: u64) -> u32 {
    if home(key).displaced != 0
        && let position @ ..ENTRIES = position_of(key)
    {
        return position;
    }
    let bucket = bucket_of(key) % BUCKETS;
    let (keys, first) = (entry!(pending_keys[bucket.into()]), bucket * WAYS as u32);
    // SAFETY: `keys` is a map value, as is the count.
    unsafe {
        let way = (0..WAYS).find(|&way| {
            (*keys)[way] == 0
                && claim_word(&raw mut (*keys)[way], key, u64::from(first) + way as u64)
        });
        if let Some(way) = way {
            if way != 0 {
                increment(&raw mut home(key).displaced);
            }
            state_at(first + way as u32).key = key;
            return first + way as u32;
        }
    }
    count_failure(failure::PENDING);
    ENTRIES
}
