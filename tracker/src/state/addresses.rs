//! Maps kernel addresses to ids. Each I/O makes two inserts, two removals and several look-ups, so
//! a direct-mapped table takes what it can and a hash map takes only the collisions.

use iorec_segment::prefetch_bytes;
use rustc_hash::FxHashMap;

/// With more, a large host's look-ups miss the processor's cache. Tests have few, to meet collisions.
const BITS: u32 = if cfg!(test) { 2 } else { 13 };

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

    #[inline(always)]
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

    #[inline(always)]
    pub fn lacks(&self, address: u64) -> bool {
        self.get(address).is_none()
    }

    #[cold]
    #[inline(never)]
    fn get_collided(&self, address: u64) -> Option<u32> {
        self.collided.get(&address).copied()
    }

    /// The address must be absent.
    #[inline(always)]
    pub fn insert(&mut self, address: u64, id: u32) {
        match &mut self.direct[position(address)] {
            entry @ Entry { address: 0, .. } => (entry.address, entry.id) = (address, id),
            _ => self.insert_collided(address, id),
        }
    }

    #[cold]
    #[inline(never)]
    fn insert_collided(&mut self, address: u64, id: u32) {
        self.direct[position(address)].collided +=
            u32::from(self.collided.insert(address, id).is_none());
    }

    #[inline(always)]
    pub fn remove(&mut self, address: u64) {
        match &mut self.direct[position(address)] {
            entry if entry.address == address => (entry.address, entry.id) = (0, 0),
            Entry { collided: 0, .. } => {}
            _ => self.remove_collided(address),
        }
    }

    #[cold]
    #[inline(never)]
    fn remove_collided(&mut self, address: u64) {
        self.direct[position(address)].collided -=
            u32::from(self.collided.remove(&address).is_some());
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
