//! Sums every sleep by cgroup and reason. The recorder empties the cells.

use iorec_abi::calls::CELL_WAYS;
use iorec_abi::failure;
use iorec_abi::records::waits::Sleep;
use iorec_abi::sleepers::{Sleeper, Totals, TotalsKey, reason};
use iorec_abi::tables::TOTALS_GROUPS;

use crate::atomics::{add, claim_word, increment};
use crate::pending::scatter;
use crate::relocations::wrapping_entry;
use crate::ring::{Ring, count_failure};

/// Adds the thread's last sleep, if `has_slept`, and its wait for a CPU.
#[inline(never)]
pub fn count(sleeper: &Sleeper, cgroup: u32, has_slept: bool, runqueue_ns: u64) -> bool {
    let reason = match sleeper.flags {
        flags if flags & Sleep::FOR_MEMORY.bits() != 0 => reason::MEMORY,
        flags if flags & Sleep::FOR_IO.bits() != 0 => reason::IO,
        _ => reason::OTHER,
    };
    let Some(cell) = cell(TotalsKey { cgroup, reason }.pack()) else {
        count_failure(failure::SLEEPER);
        return false;
    };
    // SAFETY: the cell is in the tables.
    unsafe {
        add(&raw mut (*cell).runqueue_ns, runqueue_ns);
        if has_slept && sleeper.flags & Sleep::SHORT.bits() != 0 {
            increment(&raw mut (*cell).short_count);
            add(&raw mut (*cell).short_ns, sleeper.slept_ns);
        } else if has_slept {
            increment(&raw mut (*cell).long_count);
            add(&raw mut (*cell).long_ns, sleeper.slept_ns);
        }
    }
    true
}

/// If the cgroup finds no room, that of an unknown cgroup.
#[inline(always)]
fn cell(key: u64) -> Option<*mut Totals> {
    let tables = Ring::current().tables()?;
    let find = |key: u64, group: u32| {
        // SAFETY: the field lies within the tables, and so does each cell.
        unsafe {
            let cells = wrapping_entry(&raw mut (*tables).totals, group.into());
            (0..CELL_WAYS).find_map(|way| {
                let (cell, place) = (&raw mut (*cells)[way], group as usize * CELL_WAYS + way);
                let found = (&raw const (*cell).key).read_volatile();
                let claim = || claim_word(&raw mut (*cell).key, key, place as u64);
                (found == key || (found == 0 && claim())).then_some(cell)
            })
        }
    };
    // The first group is kept for that.
    find(key, scatter(key, TOTALS_GROUPS as u32).max(1)).or_else(|| find(key & 0xff, 0))
}
