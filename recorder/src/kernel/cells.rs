//! Empties the cells in which each ring's probes keep sums.

use std::sync::atomic::Ordering::SeqCst;

use iorec_abi::calls::Cell;

use super::mapped::MappedArray;

/// Each cell is a key and `SUMS` words.
pub struct Cells<const SUMS: usize> {
    rings: Vec<MappedArray<u64>>,
    /// The rings, positions and keys of the cells that were idle last time.
    retired: Vec<(usize, usize, u64)>,
}

impl<const SUMS: usize> Cells<SUMS> {
    pub fn new(rings: Vec<MappedArray<u64>>) -> Self {
        Self { rings, retired: Vec::new() }
    }

    /// The keys and sums since the last call. It frees the cells that were not used.
    pub fn take(&mut self) -> Vec<(u64, [u64; SUMS])> {
        let take = |cells: &MappedArray<u64>, position: usize| {
            std::array::from_fn(|sum| cells.word(position + 1 + sum).swap(0, SeqCst))
        };
        let mut taken = Vec::new();
        for (ring, position, old_key) in self.retired.drain(..) {
            taken.push((old_key, take(&self.rings[ring], position)));
            self.rings[ring].word(position).store(0, SeqCst);
        }
        for (ring, cells) in self.rings.iter().enumerate() {
            for position in (0..cells.length()).step_by(1 + SUMS) {
                let key = cells.word(position).load(SeqCst);
                if key == 0 {
                    continue;
                }
                let sums = take(cells, position);
                if sums == [0; SUMS] {
                    cells.word(position).store(Cell::RETIRED, SeqCst);
                    self.retired.push((ring, position, key));
                }
                taken.push((key, sums));
            }
        }
        taken.retain(|(_, sums)| *sums != [0; SUMS]);
        taken
    }
}
