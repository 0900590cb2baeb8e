//! Puts the records of a short time in order. Where many rings are busy, each next record is in another
//! ring, and sorting costs a fraction of what choosing among them does.

use iorec_abi::RingSlot;

use super::MAX_RUN;

const DIGIT_BITS: u32 = 9;
/// A time within a window has two digits.
pub const LENGTH_NS: u64 = 1 << (2 * DIGIT_BITS);

#[derive(Default)]
pub struct Window {
    /// Each record's time since the start, above its position among `records`.
    keys: Vec<u64>,
    spare: Vec<u64>,
    records: Vec<RingSlot>,
    run: Vec<RingSlot>,
}

impl Window {
    pub fn clear(&mut self) {
        self.keys.clear();
        self.records.clear();
    }

    /// Adds some of one ring's records. None goes before `last_ns`, which is raised to the latest.
    #[inline]
    pub fn add(&mut self, records: &[RingSlot], start_ns: u64, last_ns: &mut u64) {
        self.keys.extend(records.iter().zip(self.records.len() as u64..).map(
            |(record, position)| {
                *last_ns = record.ts_ns.max(*last_ns);
                (*last_ns - start_ns) << 32 | position
            },
        ));
        self.records.extend_from_slice(records);
    }

    /// Passes them on by time and, where that is the same, as they were added.
    pub fn drain<E>(
        &mut self,
        mut sink: impl FnMut(&[RingSlot]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.spare.resize(self.keys.len(), 0);
        sort_by_digit(&self.keys, &mut self.spare, 32);
        sort_by_digit(&self.spare, &mut self.keys, 32 + DIGIT_BITS);
        self.keys.chunks(MAX_RUN).try_for_each(|keys| {
            self.run.clear();
            self.run.extend(keys.iter().map(|&key| self.records[key as u32 as usize]));
            sink(&self.run)
        })
    }
}

fn sort_by_digit(keys: &[u64], sorted: &mut [u64], shift: u32) {
    let digit = |key: u64| (key >> shift) as usize % (1 << DIGIT_BITS);
    let (mut places, mut before) = ([0u32; 1 << DIGIT_BITS], 0);
    keys.iter().for_each(|&key| places[digit(key)] += 1);
    places.iter_mut().for_each(|place| before += std::mem::replace(place, before));
    for &key in keys {
        sorted[places[digit(key)] as usize] = key;
        places[digit(key)] += 1;
    }
}
