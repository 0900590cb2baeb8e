//! Reads the probes' tables of file operations: the histogram, and the calls under way.

use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::{AtomicU64, fence};

use iorec_abi::calls::{CELLS_PER_RING, Call, CellKey};
use iorec_abi::pending::{ENTRIES, Pending, WAYS, key};
use iorec_abi::records::vfs::SlowCall;
use iorec_abi::tables::{PerRing, Tables};

use super::cells::Cells;
use super::mapped::MappedArray;
use super::shared_tables::SharedTables;

pub struct CallTables {
    cells: Cells<1>,
    pending_keys: MappedArray<u64>,
    pending: MappedArray<Pending>,
}

impl CallTables {
    pub(super) fn new(shared: &SharedTables) -> Self {
        Self {
            cells: Cells::new(
                shared.of_each_ring(offset_of!(PerRing, cells), 2 * CELLS_PER_RING as usize),
            ),
            pending_keys: shared.part(offset_of!(Tables, pending_keys), ENTRIES as usize),
            pending: shared.part(offset_of!(Tables, pending), ENTRIES as usize),
        }
    }

    /// Empties the histogram.
    pub fn take_counts(&mut self) -> Vec<(CellKey, u64)> {
        self.cells.take().into_iter().map(|(key, [count])| (CellKey::unpack(key), count)).collect()
    }

    /// No probe may be beginning a call, a pause or a commit.
    pub fn forget_all_above_block(&self) {
        for position in 0..ENTRIES as usize {
            let (word, entry) = (self.pending_keys.word(position), self.pending.pointer(position));
            let held = word.load(SeqCst);
            if held == 0 || held >> 32 == key::QOS_WAIT >> 32 {
                continue;
            }
            // SAFETY: the entries are mapped, and probes access these words only as a whole.
            unsafe {
                for field in [
                    &raw mut (*entry).start_ns,
                    &raw mut (*entry).pause.start_ns,
                    &raw mut (*entry).key,
                ] {
                    AtomicU64::from_ptr(field).store(0, SeqCst);
                }
                if word.compare_exchange(held, 0, SeqCst, SeqCst).is_ok() && position % WAYS != 0 {
                    let first = self.pending.pointer(position - position % WAYS);
                    AtomicU64::from_ptr(&raw mut (*first).displaced).fetch_sub(1, SeqCst);
                }
            }
        }
    }

    /// Records for the threads that are in a call that began in the range, and have slept.
    pub fn open_calls(&self, began: Range<u64>) -> Vec<SlowCall> {
        let open_call = |position| {
            let key = self.pending_keys.word(position).load(SeqCst);
            if key == 0 {
                return None;
            }
            let entry = self.pending.pointer(position);
            // SAFETY: the entry is mapped and made of integers. A probe sets the start last and
            // clears it first, so a copy between two equal readings of it is of one call. On arm64
            // those stores are not ordered: a copy made as a call ends could have the next one's fields.
            let (before, state, after) = unsafe {
                let start_ns = AtomicU64::from_ptr(&raw mut (*entry).start_ns);
                let (before, state) = (start_ns.load(Acquire), entry.read_volatile());
                fence(Acquire);
                (before, state, start_ns.load(Acquire))
            };
            let is_open = before == after
                && before != 0
                && began.contains(&before)
                && key == u64::from(state.tid)
                && state.call.has(Call::LISTED);
            is_open.then(|| {
                let mut record = SlowCall::default();
                state.describe(&mut record);
                record
            })
        };
        (0..ENTRIES as usize).filter_map(open_call).collect()
    }
}
