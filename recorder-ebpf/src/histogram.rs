//! Counts every call by device, cgroup, operation and latency. The recorder empties the cells.

use aya_ebpf::bindings::BPF_F_MMAPABLE;
use aya_ebpf::macros::map;
use aya_ebpf::maps::Array;
use iorec_schema::probe::calls::{CELL_WAYS, CELLS_PER_RING, Cell, CellKey};
use iorec_schema::probe::{kind, mix};

use crate::ring::{Ring, claim_word, increment};

const GROUPS_PER_RING: u32 = CELLS_PER_RING / CELL_WAYS as u32;

#[map]
static CELLS: Array<[Cell; CELL_WAYS]> = Array::with_max_entries(1, BPF_F_MMAPABLE);

#[inline(always)]
pub fn count(ring: Ring, key: CellKey) {
    let word = key.pack();
    if word == 0 || !count_in_cell(ring.index(), word) {
        ring.push(kind::COUNTED_CALL, 0, |record| {
            record.op_flags = key.op.into();
            record.bytes = key.bucket.into();
            record.disk = key.device;
            record.detail = key.cgroup;
        });
    }
}

#[inline(never)]
fn count_in_cell(ring: u32, key: u64) -> bool {
    let group = ring * GROUPS_PER_RING + mix(0, key) as u32 % GROUPS_PER_RING;
    let Some(cells) = CELLS.get_ptr_mut(group) else { return false };
    // A key may end up in two cells, whose counts the recorder adds.
    (0..CELL_WAYS).any(|way| {
        // SAFETY: `cells` is a map value.
        unsafe {
            let cell = &raw mut (*cells)[way];
            let found = (&raw const (*cell).key).read_volatile();
            let is_ours = found == key || (found == 0 && claim_word(&raw mut (*cell).key, key));
            if is_ours {
                increment(&raw mut (*cell).count);
            }
            is_ours
        }
    })
}
