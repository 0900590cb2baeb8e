//! Finds the bio that a remapped bio serves. The kernel gives only a device and a sector:
//! <https://github.com/gregkh/linux/blob/v6.12.122/drivers/md/dm.c#L1406-L1407>

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

/// Where bios that want a preflush are listed a second time: their flush clones have no sector:
/// <https://github.com/gregkh/linux/blob/v6.12.122/drivers/md/dm.c#L1575-L1579>
const FLUSH_SECTOR: i64 = i64::MAX;
/// Bios looked at for one remap, which bounds the work when many overlap.
const MAX_CANDIDATES: usize = 256;

#[derive(Clone, Copy)]
pub struct Candidate {
    pub id: u32,
    pub first_row: i64,
    pub sector: i64,
    pub bytes: u32,
    pub op: u32,
    pub wants_preflush: bool,
    pub cpu: u16,
}

struct Entry {
    id: u32,
    op: u32,
    cpu: u16,
    end: i64,
    /// Clones have covered the range up to here.
    claimed_until: i64,
    /// When it last got a clone, counted in claims.
    last_claim: u64,
}

/// The open bios of the disks that remaps have come from.
#[derive(Default)]
pub struct Parents {
    /// By disk, first sector and age.
    entries: BTreeMap<(u32, i64, i64), Entry>,
    /// Each watched disk's longest bio, in sectors: how far back a covering bio can start.
    longest: FxHashMap<u32, i64>,
    /// The disk, sector and age under which each id is listed.
    keys: FxHashMap<u32, (u32, i64, i64)>,
    claims: u64,
}

impl Parents {
    #[inline]
    pub fn watches(&self, disk: u32) -> bool {
        !self.longest.is_empty() && self.longest.contains_key(&disk)
    }

    pub fn watch(&mut self, disk: u32) {
        self.longest.insert(disk, 0);
    }

    pub fn add(&mut self, disk: u32, bio: Candidate) {
        let mut insert = |sector: i64, sectors: i64| {
            let end = sector.saturating_add(sectors);
            let entry = Entry {
                id: bio.id,
                op: bio.op,
                cpu: bio.cpu,
                end,
                claimed_until: sector,
                last_claim: 0,
            };
            self.entries.insert((disk, sector, bio.first_row), entry);
        };
        let sectors = i64::from(bio.bytes >> 9);
        insert(bio.sector, sectors);
        if bio.wants_preflush {
            insert(FLUSH_SECTOR, 0);
        }
        self.keys.insert(bio.id, (disk, bio.sector, bio.first_row));
        self.longest.entry(disk).and_modify(|longest| *longest = sectors.max(*longest));
    }

    pub fn remove(&mut self, id: u32) {
        if let Some((disk, sector, first_row)) = self.keys.remove(&id) {
            self.entries.remove(&(disk, sector, first_row));
            self.entries.remove(&(disk, FLUSH_SECTOR, first_row));
        }
    }

    /// Picks, of the bios that cover the clone's first sector and have no clone for it yet, the
    /// best fit. If all have one, this is another leg of a mirror or stripe set, and it goes to the
    /// bio that was served last.
    pub fn claim(&mut self, disk: u32, clone: Candidate) -> Option<u32> {
        let is_flush = clone.bytes == 0 && clone.wants_preflush;
        let sector = if is_flush { FLUSH_SECTOR } else { clone.sector };
        let end = sector.saturating_add(i64::from(clone.bytes >> 9));
        let earliest =
            if is_flush { sector } else { sector.saturating_sub(*self.longest.get(&disk)?) };
        let (_, entry) = self
            .entries
            .range_mut((disk, earliest, i64::MIN)..=(disk, sector, i64::MAX))
            .rev()
            .take(MAX_CANDIDATES)
            .filter(|((_, start, _), entry)| {
                entry.op == clone.op && (sector < entry.end || sector == *start)
            })
            .max_by_key(|((_, _, first_row), entry)| {
                let unclaimed =
                    entry.last_claim == 0 || (!is_flush && entry.claimed_until <= sector);
                let fit = (
                    entry.claimed_until == sector,
                    entry.end == end,
                    entry.cpu == clone.cpu,
                    -first_row,
                );
                (end <= entry.end, unclaimed.then_some(fit), entry.last_claim)
            })?;
        self.claims += 1;
        (entry.last_claim, entry.claimed_until) = (self.claims, end);
        Some(entry.id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bio(id: u32, sector: i64, sectors: u32, cpu: u16) -> Candidate {
        Candidate {
            id,
            first_row: id.into(),
            sector,
            bytes: sectors << 9,
            op: 0,
            wants_preflush: false,
            cpu,
        }
    }

    /// The parent found for each clone, given as sector, length and CPU.
    fn claims(open: &[Candidate], clones: &[(i64, u32, u16)]) -> Vec<Option<u32>> {
        let mut parents = Parents::default();
        parents.watch(1);
        open.iter().for_each(|&bio| parents.add(1, bio));
        clones
            .iter()
            .map(|&(sector, sectors, cpu)| parents.claim(1, bio(0, sector, sectors, cpu)))
            .collect()
    }

    #[test]
    fn bios_at_one_sector_are_told_apart_by_size_then_cpu_then_age() {
        let sizes = [bio(1, 64, 16, 0), bio(2, 64, 256, 0)];
        assert_eq!(claims(&sizes, &[(64, 256, 0), (64, 16, 0)]), [Some(2), Some(1)]);
        let twins = [bio(1, 64, 8, 0), bio(2, 64, 8, 1), bio(3, 64, 8, 0)];
        assert_eq!(
            claims(&twins, &[(64, 8, 1), (64, 8, 0), (64, 8, 0)]),
            [Some(2), Some(1), Some(3)]
        );
    }

    #[test]
    fn stripes_and_mirrors_stay_with_their_bio() {
        let open = [bio(1, 0, 32, 0), bio(2, 16, 8, 0)];
        let clones = [(0, 16, 0), (16, 16, 0), (16, 8, 0), (16, 8, 0), (32, 8, 0)];
        assert_eq!(claims(&open, &clones), [Some(1), Some(1), Some(2), Some(2), None]);
    }
}
