//! Counts each I/O as it ends, for the summaries.

use std::ops::AddAssign;

use iorec_abi::calls::bucket;
use rustc_hash::FxHashMap;

use super::slots::Slot;

/// One word, as it is hashed for every I/O.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct TotalsKey(u64);

impl TotalsKey {
    pub fn context(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// The later of a pair of the file operations' buckets.
    pub fn bucket(self) -> u8 {
        self.0 as u8
    }

    pub fn is_empty(self) -> bool {
        self.0 & 1 << 8 != 0
    }

    pub fn has_parent(self) -> bool {
        self.0 & 1 << 9 != 0
    }
}

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub count: u64,
    pub bytes: u64,
    pub total_ns: u64,
}

impl AddAssign for Totals {
    #[inline(always)]
    fn add_assign(&mut self, more: Self) {
        self.count += more.count;
        self.bytes += more.bytes;
        self.total_ns += more.total_ns;
    }
}

const RECENT_ENTRIES: usize = 1 << 8;

pub struct TotalsTable {
    /// Those that were last added to, which spares most I/Os the map.
    recent: Box<[(TotalsKey, Totals); RECENT_ENTRIES]>,
    earlier: FxHashMap<TotalsKey, Totals>,
}

impl TotalsTable {
    pub fn new() -> Self {
        Self { recent: Box::new([Default::default(); RECENT_ENTRIES]), earlier: Default::default() }
    }

    /// Returns the I/O's Q2C.
    #[inline(always)]
    pub fn count(&mut self, slot: &Slot, has_parent: bool, now_ns: i64) -> i64 {
        let (bytes, q2c_ns) = (slot.queued_bytes, now_ns - slot.queued_ns);
        let (context, bucket) = (slot.bio.extent.context, bucket(q2c_ns as u64) | 1);
        let key = u64::from(context) << 32
            | u64::from(has_parent) << 9
            | u64::from(bytes == 0) << 8
            | u64::from(bucket);
        let position = (usize::from(bucket) + 17 * context as usize) % RECENT_ENTRIES;
        if self.recent[position].0.0 != key {
            self.replace(position, TotalsKey(key));
        }
        self.recent[position].1 +=
            Totals { count: 1, bytes: bytes.into(), total_ns: q2c_ns as u64 };
        q2c_ns
    }

    #[inline(never)]
    fn replace(&mut self, position: usize, key: TotalsKey) {
        let (key, sums) = std::mem::replace(&mut self.recent[position], (key, Totals::default()));
        if sums.count > 0 {
            *self.earlier.entry(key).or_default() += sums;
        }
    }

    pub fn take(&mut self) -> FxHashMap<TotalsKey, Totals> {
        (0..RECENT_ENTRIES).for_each(|position| self.replace(position, TotalsKey::default()));
        std::mem::take(&mut self.earlier)
    }
}
