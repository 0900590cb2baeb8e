//! The contexts of recent submitters, which spares the fast path building and hashing a key.

use iorec_abi::spread;

const ENTRIES: usize = 1 << 11;

/// The words of a record that decide its context. The kind is among them, so not all are zero.
pub type Submitter = [u64; 7];

#[derive(Clone, Copy, Default)]
pub struct Known {
    pub context: u32,
    pub disk_index: u32,
}

pub struct RecentSubmitters(Box<[(Submitter, Known); ENTRIES]>);

impl RecentSubmitters {
    pub fn new() -> Self {
        Self(vec![Default::default(); ENTRIES].try_into().ok().expect("it has that length"))
    }

    pub fn clear(&mut self) {
        self.0.fill(Default::default());
    }

    /// `hash` is any number that is the same for the same submitter.
    #[inline(always)]
    pub fn get(&self, hash: u32, submitter: &Submitter) -> Option<Known> {
        let position = spread(hash, ENTRIES as u32) as usize;
        self.at(position, submitter).or_else(|| self.at(position ^ 1, submitter))
    }

    #[inline(always)]
    fn at(&self, position: usize, submitter: &Submitter) -> Option<Known> {
        let (found, known) = &self.0[position];
        // Comparing the arrays would be a call to `memcmp`.
        for word in 0..submitter.len() {
            if found[word] != submitter[word] {
                return None;
            }
        }
        Some(*known)
    }

    #[inline(always)]
    pub fn insert(&mut self, hash: u32, submitter: Submitter, known: Known) {
        // Two that have the same place would otherwise take it from each other at every I/O.
        let position = spread(hash, ENTRIES as u32) as usize;
        let earlier = std::mem::replace(&mut self.0[position], (submitter, known));
        if earlier.0 != Submitter::default() {
            self.0[position ^ 1] = earlier;
        }
    }
}
