//! Reads the probes' tables of file operations: the histogram, and the calls under way.

use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;

use iorec_abi::calls::{CELLS_PER_RING, Cell, CellKey};
use iorec_abi::pending::{ENTRIES, Pending};
use iorec_abi::records::vfs::SlowCall;
use iorec_abi::tables::{PerRing, Tables};

use super::mapped::MappedArray;
use super::shared_tables::SharedTables;

pub struct CallTables {
    /// For each ring, a key and a count for each [`Cell`].
    cells: Vec<MappedArray<u64>>,
    /// The rings, positions and keys of the cells that were idle last time.
    retired: Vec<(usize, usize, u64)>,
    pending_keys: MappedArray<u64>,
    pending: MappedArray<Pending>,
}

impl CallTables {
    pub(super) fn new(shared: &SharedTables) -> Self {
        Self {
            cells: shared.of_each_ring(offset_of!(PerRing, cells), 2 * CELLS_PER_RING as usize),
            retired: Vec::new(),
            pending_keys: shared.bytes.part(offset_of!(Tables, pending_keys), ENTRIES as usize),
            pending: shared.bytes.part(offset_of!(Tables, pending), ENTRIES as usize),
        }
    }

    /// Empties the histogram, and frees the cells that were not used.
    pub fn take_counts(&mut self) -> Vec<(CellKey, u64)> {
        let mut counts = Vec::new();
        for (ring, position, old_key) in self.retired.drain(..) {
            counts.push((old_key, self.cells[ring].word(position + 1).swap(0, SeqCst)));
            self.cells[ring].word(position).store(0, SeqCst);
        }
        for (ring, cells) in self.cells.iter().enumerate() {
            for position in (0..cells.length()).step_by(2) {
                let (key, count) = (cells.word(position), cells.word(position + 1));
                match key.load(SeqCst) {
                    0 => {}
                    found if count.load(SeqCst) == 0 => {
                        key.store(Cell::RETIRED, SeqCst);
                        self.retired.push((ring, position, found));
                    }
                    found => counts.push((found, count.swap(0, SeqCst))),
                }
            }
        }
        let used = counts.into_iter().filter(|&(_, count)| count > 0);
        used.map(|(key, count)| (CellKey::unpack(key), count)).collect()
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
            // clears it first, so a copy between two equal readings of it is of one call.
            let (before, state, after) = unsafe {
                let start_ns = || (&raw const (*entry).start_ns).read_volatile();
                (start_ns(), entry.read_volatile(), start_ns())
            };
            let is_open = before == after
                && before != 0
                && began.contains(&before)
                && key == u64::from(state.tid)
                && state.name != 0;
            is_open.then(|| {
                let mut record = SlowCall::default();
                state.describe(&mut record);
                record
            })
        };
        (0..ENTRIES as usize).filter_map(open_call).collect()
    }
}
