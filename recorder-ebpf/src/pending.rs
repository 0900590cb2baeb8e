//! The table of what has begun and not ended. It is an array, because a hash map costs several
//! times as much and the recorder could not map it.
//!
//! An entry belongs to the thread or request that its key names, so only claiming needs an atomic.

use aya_ebpf::bindings::BPF_F_MMAPABLE;
use aya_ebpf::macros::map;
use aya_ebpf::maps::Array;
use iorec_schema::probe::failure;
use iorec_schema::probe::pending::{BUCKETS, ENTRIES, Pending, WAYS};

use crate::ring::{Ring, claim_word};

#[map]
static PENDING_KEYS: Array<[u64; WAYS]> = Array::with_max_entries(BUCKETS, BPF_F_MMAPABLE);
#[map]
static PENDING: Array<Pending> = Array::with_max_entries(ENTRIES, BPF_F_MMAPABLE);

pub struct Entry {
    key: *mut u64,
    pub state: &'static mut Pending,
}

impl Entry {
    #[inline(always)]
    pub fn find(key: u64) -> Option<Self> {
        Self::at(position_of(key))
    }

    /// The key's entry. A new one has no call and no pause.
    #[inline(always)]
    pub fn claim(key: u64) -> Option<Self> {
        Self::at(claim_position(key))
    }

    #[inline(always)]
    fn at(position: u32) -> Option<Self> {
        let state = PENDING.get_ptr_mut(position)?;
        let keys = PENDING_KEYS.get_ptr_mut(position / WAYS as u32)?;
        // SAFETY: both are map values, and no other probe uses this entry meanwhile.
        unsafe {
            Some(Self { key: &raw mut (*keys)[position as usize % WAYS], state: &mut *state })
        }
    }

    #[inline(always)]
    pub fn release(self) {
        // SAFETY: all are in map values. The key is written last, as it hands the entry on.
        unsafe {
            (&raw mut self.state.start_ns).write_volatile(0);
            (&raw mut self.state.pause.start_ns).write_volatile(0);
            self.key.write_volatile(0);
        }
    }
}

#[inline(always)]
fn bucket_of(key: u64) -> u32 {
    (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - BUCKETS.ilog2())) as u32
}

/// [`ENTRIES`] if it is absent. The verifier checks an exported function once, and any other at
/// each call.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn position_of(key: u64) -> u32 {
    let bucket = bucket_of(key);
    let way = PENDING_KEYS.get(bucket).and_then(|keys| keys.iter().position(|&found| found == key));
    way.map_or(ENTRIES, |way| bucket * WAYS as u32 + way as u32)
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn claim_position(key: u64) -> u32 {
    let bucket = bucket_of(key);
    let Some(keys) = PENDING_KEYS.get_ptr_mut(bucket) else { return ENTRIES };
    // SAFETY: `keys` is a map value.
    let way = unsafe {
        (0..WAYS).find(|&way| (*keys)[way] == key).or_else(|| {
            (0..WAYS).find(|&way| (*keys)[way] == 0 && claim_word(&raw mut (*keys)[way], key))
        })
    };
    if let Some(way) = way {
        return bucket * WAYS as u32 + way as u32;
    }
    if let Some(ring) = Ring::current() {
        ring.count_failure(failure::PENDING);
    }
    ENTRIES
}
