//! Maps kernel addresses to ids. Each I/O makes two inserts, two removals and several look-ups, so
//! a direct-mapped table takes what it can and a hash map takes only the collisions.

use iorec_segment::prefetch_bytes;
use rustc_hash::FxHashMap;

/// With more, a large host's look-ups miss the processor's cache.
const BITS: u32 = 13;

#[derive(Clone, Copy, Default)]
struct Entry {
    /// Zero, which no object has, marks a free entry.
    address: u64,
    id: u32,
    /// How many that belong here are in the hash map.
    collided: u32,
}

pub struct Addresses {
    direct: Box<[Entry; 1 << BITS]>,
    collided: FxHashMap<u64, u32>,
}

#[inline]
fn position(address: u64) -> usize {
    (address.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - BITS)) as usize
}

impl Addresses {
    pub fn new() -> Self {
        let direct = vec![Entry::default(); 1 << BITS].try_into().ok();
        Self { direct: direct.expect("it has that length"), collided: FxHashMap::default() }
    }

    #[inline]
    pub fn get(&self, address: u64) -> Option<u32> {
        match self.direct[position(address)] {
            entry if entry.address == address => (entry.id != 0).then_some(entry.id),
            Entry { collided: 0, .. } => None,
            _ => self.get_collided(address),
        }
    }

    #[inline(always)]
    pub fn expect(&self, address: u64) {
        prefetch_bytes(&self.direct[position(address)], size_of::<Entry>());
    }

    /// Its id, or zero, or that of another.
    #[inline(always)]
    pub fn likely_id(&self, address: u64) -> u32 {
        self.direct[position(address)].id
    }

    /// Finds only what did not collide.
    #[inline(always)]
    pub fn get_direct(&self, address: u64) -> Option<u32> {
        let entry = self.direct[position(address)];
        (entry.address == address && entry.id != 0).then_some(entry.id)
    }

    /// True only if it is absent, and would not collide.
    #[inline(always)]
    pub fn is_vacant(&self, address: u64) -> bool {
        matches!(self.direct[position(address)], Entry { address: 0, collided: 0, .. })
    }

    #[inline(always)]
    pub fn fill_vacancy(&mut self, address: u64, id: u32) {
        let entry = &mut self.direct[position(address)];
        (entry.address, entry.id) = (address, id);
    }

    /// For an address that [`Self::get_direct`] finds, or that is vacant.
    #[inline(always)]
    pub fn vacate(&mut self, address: u64) {
        self.fill_vacancy(address, 0);
        self.direct[position(address)].address = 0;
    }

    #[inline(never)]
    fn get_collided(&self, address: u64) -> Option<u32> {
        self.collided.get(&address).copied()
    }

    /// The address must be absent.
    #[inline]
    pub fn insert(&mut self, address: u64, id: u32) {
        match &mut self.direct[position(address)] {
            Entry { address: 0, .. } => self.fill_vacancy(address, id),
            entry => entry.collided += u32::from(self.collided.insert(address, id).is_none()),
        }
    }

    #[inline]
    pub fn remove(&mut self, address: u64) {
        match &mut self.direct[position(address)] {
            entry if entry.address == address => self.vacate(address),
            entry => entry.collided -= u32::from(self.collided.remove(&address).is_some()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_hash_map_when_overfull() {
        let (mut addresses, mut expected) = (Addresses::new(), FxHashMap::default());
        let mut random = fastrand::Rng::with_seed(1);
        for id in 1..200_000 {
            let address = 0xffff_8880_0000_0000 + 256 * random.u64(..30_000);
            assert_eq!(addresses.get(address), expected.get(&address).copied());
            if expected.remove(&address).is_some() {
                addresses.remove(address);
            } else {
                addresses.insert(address, id);
                expected.insert(address, id);
            }
        }
        assert_eq!(addresses.get(0), None);
    }
}
