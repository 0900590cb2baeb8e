//! The ids that can be used again. The lowest goes first, so that I/Os which begin together mostly count
//! upwards, and that compresses.

#[derive(Default)]
pub struct FreeIds {
    /// A bit for each id.
    words: Vec<u64>,
    /// No word before it has any.
    first: usize,
    count: usize,
}

impl FreeIds {
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn lowest(&self) -> Option<u32> {
        let rest = self.words.get(self.first..).filter(|_| self.count > 0)?;
        let skipped = rest.iter().position(|&word| word != 0)?;
        Some(64 * (self.first + skipped) as u32 + rest[skipped].trailing_zeros())
    }

    #[inline(always)]
    pub fn take(&mut self) -> Option<u32> {
        let id = self.lowest()?;
        (self.first, self.count) = (id as usize / 64, self.count - 1);
        self.words[self.first] &= !(1 << (id % 64));
        Some(id)
    }

    /// For an id that is new.
    pub fn make_room(&mut self, id: u32) {
        self.words.resize(id as usize / 64 + 1, 0);
    }

    #[inline(always)]
    pub fn add(&mut self, id: u32) {
        self.words[id as usize / 64] |= 1 << (id % 64);
        (self.first, self.count) = (self.first.min(id as usize / 64), self.count + 1);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_agrees_with_an_ordered_set() {
        let (mut ids, mut expected) = (FreeIds::default(), BTreeSet::new());
        let mut random = fastrand::Rng::with_seed(1);
        ids.make_room(299);
        for _ in 0..50_000 {
            match random.u32(1..550) {
                300.. => assert_eq!(ids.take(), expected.pop_first()),
                id if expected.insert(id) => ids.add(id),
                _ => {}
            }
            assert_eq!((ids.lowest(), ids.count()), (expected.first().copied(), expected.len()));
        }
    }
}
