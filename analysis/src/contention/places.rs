//! Keeps in order of their start what is reported as it ends, without sorting most of it.

use iorec_segment::prefetch_bytes;

use super::reused::Reused;
use super::time_order::in_time_order;

/// Places are made so many at a time, and fetched as far ahead.
const AT_ONCE: usize = 16;

pub struct Places<T: 'static> {
    kept: Reused<T>,
    are_filled: Vec<bool>,
    taken: usize,
    last_ns: i64,
    /// Those for which no place was kept.
    others: Vec<T>,
}

impl<T: Copy + Default> Places<T> {
    pub fn new() -> Self {
        Self {
            kept: Reused::spare(),
            are_filled: Vec::new(),
            taken: 0,
            last_ns: i64::MIN,
            others: Vec::new(),
        }
    }

    /// For what begins now. It need never be filled.
    #[inline(always)]
    pub fn keep(&mut self, now_ns: i64) -> Option<u32> {
        (now_ns >= self.last_ns).then(|| {
            self.last_ns = now_ns;
            if self.taken == self.kept.len() {
                self.add_places();
            }
            self.taken += 1;
            self.taken as u32 - 1
        })
    }

    #[inline(never)]
    fn add_places(&mut self) {
        self.kept.resize(self.taken + AT_ONCE, T::default());
        self.are_filled.resize(self.taken + AT_ONCE, false);
        prefetch_bytes(self.kept.as_ptr_range().end, AT_ONCE * size_of::<T>());
    }

    #[inline(always)]
    pub fn put(&mut self, place: Option<u32>, item: T) {
        match place {
            Some(at) => (self.kept[at as usize], self.are_filled[at as usize]) = (item, true),
            None => self.others.push(item),
        }
    }

    pub fn into_order(self, start_ns: impl Fn(&T) -> i64) -> Reused<T> {
        let Self { kept: mut all, are_filled, others, .. } = self;
        if all.is_empty() {
            return in_time_order(&others, start_ns);
        }
        let mut are_filled = are_filled.into_iter();
        all.retain(|_| are_filled.next() == Some(true));
        let (others, mut unmoved) = (in_time_order(&{ others }, &start_ns), all.len());
        all.extend_from_slice(&others);
        for (before, other) in others.iter().enumerate().rev() {
            while unmoved > 0 && start_ns(&all[unmoved - 1]) >= start_ns(other) {
                unmoved -= 1;
                all[unmoved + before + 1] = all[unmoved];
            }
            all[unmoved + before] = *other;
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_that_was_put_comes_in_order() {
        for seed in 0..500 {
            let (mut random, mut places) = (fastrand::Rng::with_seed(seed), Places::new());
            let (placed, mut now_ns, mut begun) = (random.f32() * 1.5 - 0.25, 0, Vec::new());
            for number in 1..random.u32(1..200) {
                now_ns += random.i64(-1..5);
                let place = (random.f32() < placed).then(|| places.keep(now_ns)).flatten();
                begun.push((place, (now_ns, number)));
            }
            random.shuffle(&mut begun);
            begun.truncate(begun.len() * 4 / 5);
            begun.iter().for_each(|&(place, item)| places.put(place, item));

            let mut found = places.into_order(|item| item.0).to_vec();
            assert!(found.is_sorted_by_key(|item| item.0), "seed {seed}");
            let mut put = Vec::from_iter(begun.into_iter().map(|(_, item)| item));
            [&mut found, &mut put].into_iter().for_each(|items| items.sort());
            assert_eq!(found, put, "seed {seed}");
        }
    }
}
