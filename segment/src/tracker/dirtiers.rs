//! Who dirtied each chunk of each file, kept until the chunk has been written back.

use iorec_schema::probe::{Record, flag};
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
    serial: u32,
    /// Writeback has reached it, so the next to dirty it takes it over.
    is_written: bool,
}

#[derive(Default)]
pub struct Dirtiers {
    /// By inode and position.
    chunks: FxHashMap<(u64, u64), Chunk>,
    /// By bio: its inode, first chunk and number of chunks.
    expected: FxHashMap<u64, (u64, u64, u32)>,
    serial: u32,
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
    pub fn add(&mut self, record: &Record) {
        if self.chunks.len() >= MAX_CHUNKS {
            self.make_room();
        }
        self.serial = self.serial.wrapping_add(1);
        let (pid, cgroup, comm) = (record.pid, record.detail, record.comm);
        let source =
            if record.has(flag::RECORDER) { OwnerSource::Recorder } else { OwnerSource::Dirtier };
        let owner = Owner { source, pid, cgroup, comm };
        let new = Chunk { owner, name: record.peer, serial: self.serial, is_written: false };
        let chunk = self.chunks.entry((record.object, record.sector)).or_insert(new);
        *chunk =
            if chunk.is_written { new } else { Chunk { owner: common(chunk.owner, owner), ..new } };
    }

    /// Drops a quarter of the chunks: the oldest, and those that were written before any other.
    #[cold]
    fn make_room(&mut self) {
        let now = self.serial;
        let staleness = |chunk: &Chunk| (chunk.is_written, now.wrapping_sub(chunk.serial));
        let mut all: Vec<_> = self.chunks.values().map(staleness).collect();
        let kept = all.len() * 3 / 4;
        let limit = *all.select_nth_unstable(kept).1;
        // Draining keeps the table's size, where removals would leave marks that make it grow.
        for (place, chunk) in self.chunks.drain().collect::<Vec<_>>() {
            if staleness(&chunk) < limit {
                self.chunks.insert(place, chunk);
            } else {
                self.evicted += i64::from(!chunk.is_written);
            }
        }
    }

    pub fn expect_write(&mut self, record: &Record) {
        if self.expected.len() >= MAX_EXPECTED {
            self.expected.clear();
        }
        self.expected.insert(record.object, (record.peer, record.sector, record.bytes));
    }

    /// What those who dirtied the bio's pages have in common, and the name that the file had then.
    pub fn owner_of_write(&mut self, bio: u64) -> (Owner, u64) {
        let Some((inode, first, count)) = self.expected.remove(&bio) else {
            return (Owner::UNKNOWN, 0);
        };
        let mut found: Option<(Owner, u64)> = None;
        for position in (first..).take(count as usize) {
            let Some(chunk) = self.chunks.get_mut(&(inode, position)) else { continue };
            // A folio that spans chunks is reported in its first, and leaves the others outdated.
            if position == first || !chunk.is_written {
                let owner = found.map_or(chunk.owner, |(owner, _)| common(owner, chunk.owner));
                found = Some((owner, chunk.name));
            }
            chunk.is_written = true;
        }
        match found {
            Some((Owner { pid: 0, cgroup: 0, comm: [0, 0], .. }, name)) => (Owner::UNKNOWN, name),
            found => found.unwrap_or((Owner::UNKNOWN, 0)),
        }
    }

    pub fn clear(&mut self) {
        self.chunks.clear();
        self.expected.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dirty(dirtiers: &mut Dirtiers, inode: u64, chunk: u64, pid: u32, cgroup: u32) {
        let comm = [pid.into(), 0];
        dirtiers.add(&Record {
            object: inode,
            sector: chunk,
            pid,
            detail: cgroup,
            comm,
            ..Record::default()
        });
    }

    /// The owner's pid and cgroup.
    fn write(dirtiers: &mut Dirtiers, inode: u64, chunk: u64, chunks: u32) -> (u32, u32) {
        dirtiers.expect_write(&Record {
            object: 1,
            peer: inode,
            sector: chunk,
            bytes: chunks,
            ..Record::default()
        });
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
