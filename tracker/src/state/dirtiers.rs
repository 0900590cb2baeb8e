//! Who dirtied each chunk of each file, kept until the chunk has been written back.

use iorec_abi::records::writeback::{CHUNK_SHIFT, Dirtied, Pages};
use rustc_hash::FxHashMap;

use crate::contexts::{Owner, OwnerSource};

/// Fits a table of 2^17 entries. With 4 KiB pages it covers 28 GiB of large files.
const MAX_CHUNKS: usize = 7 << 14;
/// Bios whose pages are known and whose Q is still to come.
const MAX_EXPECTED: usize = 1 << 16;

#[derive(Clone, Copy)]
struct Chunk {
    owner: Owner,
    name: u64,
    /// Counts reports, which orders chunks by age.
    serial: u64,
    /// A bit for each page that has been written back since.
    written: u64,
}

impl Chunk {
    /// Whether none of its pages can still be dirty, given when the file last had none.
    fn is_finished(&self, clean_serial: Option<u64>) -> bool {
        self.written == u64::MAX || Some(self.serial) < clean_serial
    }
}

#[derive(Default)]
pub struct Dirtiers {
    /// By inode and position.
    chunks: FxHashMap<(u64, u64), Chunk>,
    /// By bio: its inode, first page and number of pages.
    expected: FxHashMap<u64, (u64, u64, u32)>,
    /// By inode, the last report before which it had no dirty page.
    clean_serials: FxHashMap<u64, u64>,
    serial: u64,
    /// Chunks given up before they were written back.
    pub evicted: i64,
}

/// What two owners have in common.
fn common(first: Owner, second: Owner) -> Owner {
    fn same<T: PartialEq + Default>(first: T, second: T) -> T {
        if first == second { first } else { T::default() }
    }
    Owner {
        source: if first.source == second.source { first.source } else { OwnerSource::Dirtier },
        pid: same(first.pid, second.pid),
        cgroup: same(first.cgroup, second.cgroup),
        // One process's threads may have names of their own.
        comm: if first.pid == second.pid && first.pid != 0 {
            first.comm
        } else {
            same(first.comm, second.comm)
        },
    }
}

impl Dirtiers {
    pub fn add(&mut self, record: &Dirtied) {
        if self.chunks.len() >= MAX_CHUNKS {
            self.make_room();
        }
        self.serial += 1;
        if record.has(Dirtied::WAS_CLEAN) {
            if self.clean_serials.len() >= MAX_CHUNKS {
                self.clean_serials.clear();
            }
            self.clean_serials.insert(record.inode, self.serial);
        }
        let (pid, cgroup, comm) = (record.task.pid, record.cgroup, record.task.comm);
        let source = if record.has(Dirtied::RECORDER) {
            OwnerSource::Recorder
        } else {
            OwnerSource::Dirtier
        };
        let owner = Owner { source, pid, cgroup, comm };
        let new = Chunk { owner, name: record.file, serial: self.serial, written: 0 };
        let chunk = self.chunks.entry((record.inode, record.chunk)).or_insert(new);
        *chunk = if chunk.is_finished(self.clean_serials.get(&record.inode).copied()) {
            new
        } else {
            Chunk { owner: common(chunk.owner, owner), ..new }
        };
    }

    /// Drops a quarter of the chunks: the oldest, and those that were written before any other.
    #[cold]
    fn make_room(&mut self) {
        let now = self.serial;
        let staleness = |chunk: &Chunk| (chunk.written != 0, now - chunk.serial);
        let mut all: Vec<_> = self.chunks.values().map(staleness).collect();
        let kept = all.len() * 3 / 4;
        let limit = *all.select_nth_unstable(kept).1;
        // Draining keeps the table's size, where removals would leave marks that make it grow.
        for (place, chunk) in self.chunks.drain().collect::<Vec<_>>() {
            if staleness(&chunk) < limit {
                self.chunks.insert(place, chunk);
            } else {
                self.evicted += i64::from(chunk.written == 0);
            }
        }
    }

    pub fn expect_write(&mut self, record: &Pages) {
        if self.expected.len() >= MAX_EXPECTED {
            self.expected.clear();
        }
        self.expected.insert(record.bio, (record.inode, record.first_page, record.count));
    }

    /// What those who dirtied the bio's pages have in common, and the name that the file had then.
    pub fn owner_of_write(&mut self, bio: u64) -> (Owner, u64) {
        let Some((inode, first, count)) = self.expected.remove(&bio) else {
            return (Owner::UNKNOWN, 0);
        };
        let (end, clean_serial) =
            (first + u64::from(count), self.clean_serials.get(&inode).copied());
        let (mut found, mut has_unknown): (Option<(Owner, u64)>, _) = (None, false);
        for position in first >> CHUNK_SHIFT..end.div_ceil(1 << CHUNK_SHIFT) {
            let (start, is_first) = (position << CHUNK_SHIFT, position == first >> CHUNK_SHIFT);
            // A folio that spans chunks is reported in its first alone. Unless the file has been
            // seen clean, such a chunk could as well have been dirtied before the recording began.
            let Some(chunk) = self.chunks.get_mut(&(inode, position)) else {
                has_unknown |= clean_serial.is_none();
                continue;
            };
            if is_first || !chunk.is_finished(clean_serial) {
                let owner = found.map_or(chunk.owner, |(owner, _)| common(owner, chunk.owner));
                found = Some((owner, chunk.name));
            }
            let below =
                |page: u64| !u64::MAX.unbounded_shl(page.saturating_sub(start).min(64) as u32);
            chunk.written |= below(end) & !below(first);
        }
        match found {
            Some((_, name)) if has_unknown => (Owner::UNKNOWN, name),
            Some((Owner { pid: 0, cgroup: 0, comm: [0, 0], .. }, name)) => (Owner::UNKNOWN, name),
            found => found.unwrap_or((Owner::UNKNOWN, 0)),
        }
    }

    pub fn clear(&mut self) {
        self.chunks.clear();
        self.expected.clear();
        self.clean_serials.clear();
    }
}

#[cfg(test)]
mod tests {
    use iorec_abi::Header;
    use iorec_abi::records::task::Task;

    use super::*;

    fn dirty(dirtiers: &mut Dirtiers, inode: u64, chunk: u64, pid: u32, cgroup: u32) {
        let task = Task { tid: pid, pid, comm: [pid.into(), 0] };
        dirtiers.add(&Dirtied { inode, chunk, cgroup, task, ..Dirtied::default() });
    }

    /// The owner's pid and cgroup.
    fn write(dirtiers: &mut Dirtiers, inode: u64, chunk: u64, chunks: u32) -> (u32, u32) {
        let (first_page, count) = (chunk << CHUNK_SHIFT, chunks << CHUNK_SHIFT);
        dirtiers.expect_write(&Pages { bio: 1, inode, first_page, count, ..Pages::default() });
        let (owner, _) = dirtiers.owner_of_write(1);
        (owner.pid, owner.cgroup)
    }

    #[test]
    fn shared_data_gets_only_what_its_writers_have_in_common() {
        let dirtiers = &mut Dirtiers::default();
        for (chunk, pid, cgroup) in [(0, 10, 1), (1, 11, 1), (2, 10, 1), (2, 12, 2), (3, 10, 1)] {
            dirty(dirtiers, 7, chunk, pid, cgroup);
        }
        assert_eq!(write(dirtiers, 7, 0, 2), (0, 1));
        assert_eq!(write(dirtiers, 7, 2, 1), (0, 0));
        assert_eq!(write(dirtiers, 7, 3, 1), (10, 1));
        assert_eq!(write(dirtiers, 8, 3, 1), (0, 0));
        dirty(dirtiers, 7, 2, 12, 2);
        assert_eq!(write(dirtiers, 7, 2, 2), (12, 2));
    }

    #[test]
    fn a_chunk_changes_hands_only_when_it_is_known_to_be_clean() {
        let dirtiers = &mut Dirtiers::default();
        let write_page = |dirtiers: &mut Dirtiers| {
            dirtiers.expect_write(&Pages { bio: 1, inode: 7, count: 1, ..Pages::default() });
            dirtiers.owner_of_write(1).0.pid
        };
        dirty(dirtiers, 7, 0, 10, 1);
        assert_eq!(write_page(dirtiers), 10);
        dirty(dirtiers, 7, 0, 11, 1);
        assert_eq!(write_page(dirtiers), 0);
        // The second chunk may hold anyone's pages, until the file is seen clean.
        dirty(dirtiers, 8, 0, 10, 1);
        assert_eq!(write(dirtiers, 8, 0, 2), (0, 0));
        let header = Header::new(0, Dirtied::WAS_CLEAN.bits(), 0);
        let task = Task { pid: 12, ..Task::default() };
        dirtiers.add(&Dirtied { header, inode: 7, cgroup: 1, task, ..Dirtied::default() });
        assert_eq!(write(dirtiers, 7, 0, 2), (12, 1));
    }

    #[test]
    fn the_table_is_bounded_and_keeps_what_is_still_dirty() {
        let dirtiers = &mut Dirtiers::default();
        dirty(dirtiers, 0, 0, 10, 1);
        for inode in 1..3 * MAX_CHUNKS as u64 {
            dirty(dirtiers, inode, 0, 11, 1);
            write(dirtiers, inode, 0, 1);
        }
        assert_eq!((write(dirtiers, 0, 0, 1), dirtiers.evicted), ((10, 1), 0));
        (0..2 * MAX_CHUNKS as u64).for_each(|chunk| dirty(dirtiers, 0, chunk, 10, 1));
        assert!(dirtiers.chunks.capacity() <= MAX_CHUNKS);
        assert!(dirtiers.evicted >= MAX_CHUNKS as i64);
    }
}
