//! Reserves a slot with nothing but an atomic add that gives nothing back.
//!
//! A probe adds [`RING_CONTENDER`] to a ring's head and reads it. If it is the only contender, the
//! position that it read is its own, and one more add both takes that and leaves. Otherwise it has
//! most likely interrupted the other, so it does not wait but tries the next ring. All of this is on
//! one word, and so holds in whatever order a CPU makes its stores.

use aya_ebpf::macros::map;
use aya_ebpf::maps::Array;
use iorec_abi::tables::PerRing;
use iorec_abi::{RING_CONTENDER, kind};

use crate::atomics::add;
use crate::ring::count_lost;

#[map]
static RINGS: Array<PerRing> = Array::with_max_entries(1, aya_ebpf::bindings::BPF_F_MMAPABLE);

const TRIES: u64 = 8;
pub const NONE: u64 = u64::MAX;
const CONTENDED: u64 = NONE - 1;

#[inline(always)]
pub fn tables_of(cpu: u32) -> Option<*mut PerRing> {
    RINGS.get_ptr_mut(cpu.checked_rem(config!(rings))?)
}

/// The ring in the high half and the position in the low, or [`NONE`] if the record is counted as lost.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn reserve(cpu: u64, code: u64, now_ns: u64) -> u64 {
    let mut tries = (0..TRIES).map(|step| reserve_in(cpu + step));
    if let Some(place) = tries.find(|&place| place != CONTENDED)
        && place != NONE
    {
        return place;
    }
    if let Some(tables) = tables_of(cpu as u32)
        && code < kind::COUNT as u64
    {
        // SAFETY: it is a map value.
        unsafe { count_lost(&raw mut (*tables).state, code as usize, now_ns) };
    }
    NONE
}

loop_bodies! {
    fn reserve_in(ring: u64) -> u64 {
        let Some(tables) = tables_of(ring as u32) else { return NONE };
        // SAFETY: it is a map value.
        unsafe {
            let (head, tail) = (&raw mut (*tables).state.head, &raw const (*tables).state.tail);
            let position = add(head, RING_CONTENDER);
            let has_room = position.wrapping_sub(tail.read_volatile()) < config!(ring_room).into();
            add(head, u64::from(has_room).wrapping_sub(RING_CONTENDER));
            match position {
                _ if has_room => ring << 32 | u64::from(position as u32),
                RING_CONTENDER.. => CONTENDED,
                _ => NONE,
            }
        }
    }
}
