//! The older build's way to a slot: see [`contention`].

use aya_ebpf::macros::map;
use aya_ebpf::maps::Array;
use iorec_abi::contention::{self, Refusal};
use iorec_abi::kind;
use iorec_abi::tables::PerRing;

use crate::atomics::add;
use crate::loss::count_lost;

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
        // SAFETY: both words are in a map value.
        let reserved = unsafe {
            contention::reserve(
                |amount| add(&raw mut (*tables).state.head, amount).wrapping_add(amount),
                || (&raw const (*tables).state.tail).read_volatile(),
                config!(ring_room).into(),
            )
        };
        match reserved {
            Ok(position) => ring << 32 | u64::from(position as u32),
            Err(Refusal::Contended) => CONTENDED,
            Err(Refusal::Full) => NONE,
        }
    }
}
