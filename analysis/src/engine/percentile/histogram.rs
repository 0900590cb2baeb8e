//! Percentiles in bounded memory, with a bounded relative error.
//!
//! A value's bucket is its sign, exponent and top ten mantissa bits, so the middle of a bucket is
//! within 2^-11 (0.05%) of anything in it. The hdrhistogram crate has the same bound but takes a
//! quarter of a megabyte for each group, and a per-interval query has thousands of small groups.

use std::collections::BTreeMap;

const BUCKET_BITS: u32 = 10;
const BUCKETS: usize = 1 << BUCKET_BITS;
const DROPPED_BITS: u32 = 52 - BUCKET_BITS;
/// Up to this many values are kept as they are, which is exact.
const MAX_EXACT: usize = 2 * BUCKETS;
const SIGN: u64 = 1 << 63;

/// Maps floats to integers of the same order.
fn key(value: f64) -> u64 {
    let bits = value.to_bits();
    if bits & SIGN == 0 { bits | SIGN } else { !bits }
}

fn value(key: u64) -> f64 {
    f64::from_bits(if key & SIGN == 0 { !key } else { key & !SIGN })
}

#[derive(Debug, Default)]
pub struct Histogram {
    exact: Vec<u64>,
    /// The counts' low bits by power of two, in order. Empty while `exact` is in use.
    octaves: Vec<(u64, Box<[u16; BUCKETS]>)>,
    /// By bucket, the rest of the few counts that are larger.
    carries: BTreeMap<u64, u64>,
    /// The smallest and largest key.
    range: Option<(u64, u64)>,
}

impl Histogram {
    /// NaN is left out.
    #[inline]
    pub fn add(&mut self, value: f64) {
        if !value.is_nan() {
            self.add_key(key(value));
        }
    }

    #[inline]
    fn add_key(&mut self, key: u64) {
        self.widen(key);
        if self.octaves.is_empty() && self.exact.len() < MAX_EXACT {
            self.exact.push(key);
        } else {
            self.count(key >> DROPPED_BITS, 1);
        }
    }

    #[inline]
    fn widen(&mut self, key: u64) {
        self.range =
            Some(self.range.map_or((key, key), |(low, high)| (low.min(key), high.max(key))));
    }

    #[inline]
    fn count(&mut self, bucket: u64, count: u64) {
        let octave = bucket >> BUCKET_BITS;
        // The octaves mostly have no gaps.
        let guess = octave.wrapping_sub(self.octaves.first().map_or(0, |(first, _)| *first));
        let index = match self.octaves.get(guess as usize) {
            Some((found, _)) if *found == octave && self.exact.is_empty() => guess as usize,
            _ => self.find_octave(octave),
        };
        let low = &mut self.octaves[index].1[bucket as usize % BUCKETS];
        let sum = u64::from(*low) + count;
        *low = sum as u16;
        if sum > u16::MAX.into() {
            *self.carries.entry(bucket).or_default() += sum - u64::from(*low);
        }
    }

    #[inline(never)]
    fn find_octave(&mut self, octave: u64) -> usize {
        for key in std::mem::take(&mut self.exact) {
            self.count(key >> DROPPED_BITS, 1);
        }
        self.octaves.binary_search_by_key(&octave, |(octave, _)| *octave).unwrap_or_else(|index| {
            self.octaves.insert(index, (octave, Box::new([0; BUCKETS])));
            index
        })
    }

    fn buckets(&self) -> impl Iterator<Item = (u64, u64)> {
        let all = self
            .octaves
            .iter()
            .flat_map(|(octave, counts)| (octave << BUCKET_BITS..).zip(counts.iter().copied()));
        let carry = |bucket| self.carries.get(&bucket).copied().unwrap_or(0);
        let all = all.map(move |(bucket, low)| (bucket, u64::from(low) + carry(bucket)));
        all.filter(|&(_, count)| count > 0)
    }

    /// Interpolates between the two nearest ranks, as `percentile_cont` does.
    pub fn percentile(&mut self, fraction: f64) -> Option<f64> {
        let (lowest, highest) = self.range?;
        self.exact.sort_unstable();
        let last =
            self.exact.len() as u64 + self.buckets().map(|(_, count)| count).sum::<u64>() - 1;
        let at_rank = |rank: u64| match self.exact.get(rank as usize) {
            Some(&key) => value(key),
            None if rank == 0 => value(lowest),
            None if rank == last => value(highest),
            None => {
                let mut seen = 0;
                let bucket = self.buckets().find(|&(_, count)| {
                    seen += count;
                    seen > rank
                });
                let middle = bucket.map_or(highest, |(bucket, _)| {
                    bucket << DROPPED_BITS | 1 << (DROPPED_BITS - 1)
                });
                let middle = value(middle.clamp(lowest, highest));
                if middle.is_subnormal() { 0.0 } else { middle }
            }
        };
        let position = fraction * last as f64;
        let (below, above) = (at_rank(position.floor() as u64), at_rank(position.ceil() as u64));
        Some(if below == above { below } else { below + (above - below) * position.fract() })
    }

    /// The range, the number of exact values, those values, then each bucket above its count.
    pub fn to_words(&self) -> Vec<u64> {
        let Some((lowest, highest)) = self.range else { return Vec::new() };
        let head = [lowest, highest, self.exact.len() as u64]
            .into_iter()
            .chain(self.exact.iter().copied());
        head.chain(self.buckets().map(|(bucket, count)| bucket << DROPPED_BITS | count)).collect()
    }

    pub fn merge_words(&mut self, words: &[u64]) {
        let [lowest, highest, exact, rest @ ..] = words else { return };
        let (exact, buckets) = rest.split_at(*exact as usize);
        exact.iter().for_each(|&key| self.add_key(key));
        buckets
            .iter()
            .for_each(|word| self.count(word >> DROPPED_BITS, word % (1 << DROPPED_BITS)));
        self.widen(*lowest);
        self.widen(*highest);
    }

    pub fn allocated_bytes(&self) -> usize {
        let words = self.exact.capacity() + 2 * (self.octaves.capacity() + self.carries.len());
        8 * words + self.octaves.len() * size_of::<[u16; BUCKETS]>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Synthetic: around 100 µs, with 0.08% of stalls around 50 ms.
    fn latencies(seed: u64, count: usize) -> Vec<f64> {
        let mut random = fastrand::Rng::with_seed(seed);
        let sample = |_| {
            let centre = if random.f64() < 0.0008 { 5e7 } else { 1e5 };
            (centre * ((0..4).map(|_| random.f64() - 0.5).sum::<f64>()).exp()).round()
        };
        (0..count).map(sample).collect()
    }

    #[test]
    fn merged_parts_are_within_a_twentieth_of_a_percent_of_exact() {
        for (seed, count) in [(1, 1), (2, 2), (3, 1000), (4, 5000), (5, 300_000)] {
            let mut values = latencies(seed, count);
            let mut whole = Histogram::default();
            for part in values.chunks(count.div_ceil(3)) {
                let mut histogram = Histogram::default();
                part.iter().for_each(|&value| histogram.add(value));
                whole.merge_words(&histogram.to_words());
            }
            values.sort_by(f64::total_cmp);
            for fraction in [0.0, 0.5, 0.9, 0.99, 0.999, 0.9992, 0.9999, 1.0] {
                let position = fraction * (count - 1) as f64;
                let (below, above) =
                    (values[position.floor() as usize], values[position.ceil() as usize]);
                let exact = below + (above - below) * position.fract();
                let found = whole.percentile(fraction).unwrap();
                assert!(
                    (found / exact - 1.0).abs() <= 0.0005,
                    "{count} values, {fraction}: {found} for {exact}"
                );
            }
            assert!(whole.allocated_bytes() < 32 << 10);
        }
    }

    #[test]
    fn large_counts_of_one_value_are_kept_whole() {
        for count in [65_535, 65_536, 65_537, 200_000] {
            let (mut part, mut whole) = (Histogram::default(), Histogram::default());
            (0..count).for_each(|_| [512.0, 4096.0].into_iter().for_each(|value| part.add(value)));
            (0..3).for_each(|_| whole.merge_words(&part.to_words()));
            let counts = Vec::from_iter(whole.buckets().map(|(_, count)| count));
            assert_eq!(counts, [3 * count; 2]);
        }
    }

    #[test]
    fn zeros_and_negative_values_keep_their_place() {
        let mut histogram = Histogram::default();
        assert_eq!(histogram.percentile(0.5), None);
        (0..9000).for_each(|index| histogram.add([-1000.0, 0.0, 1000.0, f64::NAN][index % 4]));
        assert_eq!(histogram.percentile(0.5), Some(0.0));
        assert_eq!(histogram.percentile(0.1), Some(-1000.0));
    }
}
