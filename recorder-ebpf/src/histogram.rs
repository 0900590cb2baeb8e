//! Counts every call by device, cgroup, operation and latency. The recorder empties the cells.

use iorec_abi::calls::{CELL_WAYS, Cell, CellKey, look_up_bucket};
use iorec_abi::tables::CELL_GROUPS;
use iorec_abi::{Flags, kind};

use crate::atomics::{claim_word, increment};
use crate::pending::scatter;
use crate::relocations::wrapping_entry;
use crate::ring::Ring;

#[inline(always)]
pub fn bucket(ns: u64) -> u8 {
    look_up_bucket(ns, |below| {
        let entry = entry!(short_buckets[below]);
        // SAFETY: the entry is in the tables.
        unsafe { *entry }
    })
}

#[inline(always)]
pub fn count(key: CellKey) {
    let (ring, word) = (Ring::current(), key.pack());
    if word == 0 || !count_in_cell(ring, word) {
        ring.push(kind::COUNTED_CALL, Flags::NONE, |record| {
            record.op = key.op;
            record.bucket = key.bucket;
            record.device = key.device;
            record.cgroup = key.cgroup;
        });
    }
}

/// The same for a key that packs. Most are the first of their group.
#[inline(always)]
pub fn count_packed(key: u64) {
    rarely! {
        fn count_elsewhere(key: u64) -> u64 {
            count(CellKey::unpack(key));
            key
        }
    }
    // SAFETY: the cells are a map value.
    unsafe {
        match cells_of(Ring::current(), key).map(|(cells, _)| &raw mut (*cells)[0]) {
            Some(cell) if (&raw const (*cell).key).read_volatile() == key => {
                increment(&raw mut (*cell).count)
            }
            _ => count_elsewhere(key),
        };
    }
}

/// With the number of their group.
#[inline(always)]
fn cells_of(ring: Ring, key: u64) -> Option<(*mut [Cell; CELL_WAYS], u64)> {
    let (tables, group) = (ring.tables()?, scatter(key, CELL_GROUPS as u32).into());
    // SAFETY: the field lies within the tables.
    Some((wrapping_entry(unsafe { &raw mut (*tables).cells }, group), group))
}

#[inline(always)]
fn count_in_cell(ring: Ring, key: u64) -> bool {
    let Some((cells, group)) = cells_of(ring, key) else { return false };
    // A key may end up in two cells, whose counts the recorder adds.
    (0..CELL_WAYS).any(|way| {
        // SAFETY: `cells` is a map value.
        unsafe {
            let cell = &raw mut (*cells)[way];
            let found = (&raw const (*cell).key).read_volatile();
            let is_ours = found == key
                || (found == 0
                    && claim_word(
                        &raw mut (*cell).key,
                        key,
                        group * CELL_WAYS as u64 + way as u64,
                    ));
            if is_ours {
                increment(&raw mut (*cell).count);
            }
            is_ours
        }
    })
}
