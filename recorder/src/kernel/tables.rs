//! Reads the probes' tables of file operations: the histogram, and the calls under way.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;

use aya::Ebpf;
use iorec_schema::probe::Record;
use iorec_schema::probe::calls::{CELLS_PER_RING, Cell, CellKey};
use iorec_schema::probe::pending::{ENTRIES, Pending};

use super::mapped::MappedArray;
use crate::error::Error;

pub struct CallTables {
    /// A key and a count for each [`Cell`].
    cells: MappedArray<u64>,
    /// The positions and keys of the cells that were idle last time.
    retired: Vec<(usize, u64)>,
    pending_keys: MappedArray<u64>,
    pending: MappedArray<Pending>,
}

impl CallTables {
    pub(super) fn new(ebpf: &Ebpf, rings: u32) -> Result<Self, Error> {
        Ok(Self {
            cells: MappedArray::new(ebpf, "CELLS", 2 * (rings * CELLS_PER_RING) as usize)?,
            retired: Vec::new(),
            pending_keys: MappedArray::new(ebpf, "PENDING_KEYS", ENTRIES as usize)?,
            pending: MappedArray::new(ebpf, "PENDING", ENTRIES as usize)?,
        })
    }

    /// Empties the histogram, and frees the cells that were not used.
    pub fn take_counts(&mut self) -> Vec<(CellKey, u64)> {
        let cell =
            |position: usize| (self.cells.word(2 * position), self.cells.word(2 * position + 1));
        let mut counts = Vec::new();
        for (position, old_key) in self.retired.drain(..) {
            let (key, count) = cell(position);
            counts.push((old_key, count.swap(0, SeqCst)));
            key.store(0, SeqCst);
        }
        for position in 0..self.cells.length() / 2 {
            let (key, count) = cell(position);
            match key.load(SeqCst) {
                0 => {}
                found if count.load(SeqCst) == 0 => {
                    key.store(Cell::RETIRED, SeqCst);
                    self.retired.push((position, found));
                }
                found => counts.push((found, count.swap(0, SeqCst))),
            }
        }
        let used = counts.into_iter().filter(|&(_, count)| count > 0);
        used.map(|(key, count)| (CellKey::unpack(key), count)).collect()
    }

    /// `CALL` records for the threads that are in a call that began in the range, and have slept.
    pub fn open_calls(&self, began: Range<u64>) -> Vec<Record> {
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
                let mut record = Record::default();
                state.describe(&mut record);
                record
            })
        };
        (0..ENTRIES as usize).filter_map(open_call).collect()
    }
}
