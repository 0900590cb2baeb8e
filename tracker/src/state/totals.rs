//! Counts each I/O and request as it ends, for the summaries and the thinned past.

use std::ops::AddAssign;

use iorec_abi::calls::{bucket, bucket_end_ns};
use iorec_schema::thinned::IoTotal;
use rustc_hash::FxHashMap;

/// A flag beside those of [`IoTotal`]: a request's clone has no Q, so it is in a summary only if no I/O has.
pub const CLONED: i64 = 1 << 7;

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

    pub fn flags(self) -> i64 {
        ((self.0 >> 8) as u8).into()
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

const RECENT_ENTRIES: usize = 1 << 11;

/// Those of the open window, by latency.
pub struct TotalsTable {
    /// Those that were last added to, which spares most I/Os the map.
    recent: Box<[(TotalsKey, Totals); RECENT_ENTRIES]>,
    earlier: FxHashMap<TotalsKey, Totals>,
}

impl TotalsTable {
    pub fn new() -> Self {
        let recent = vec![Default::default(); RECENT_ENTRIES].try_into().ok();
        Self { recent: recent.expect("it has that length"), earlier: Default::default() }
    }

    #[inline(always)]
    pub fn count(&mut self, context: u32, flags: i64, bytes: u32, latency_ns: i64) {
        let one = Totals { count: 1, bytes: bytes.into(), total_ns: latency_ns as u64 };
        self.add(context, flags, bucket(one.total_ns) | 1, one);
    }

    /// The same for I/Os with no flags, by their bytes and latency. Each mostly takes about as long as the last.
    #[inline(always)]
    pub fn count_series(&mut self, context: u32, ios: impl Iterator<Item = (u32, i64)>) {
        let (mut current, mut sums) = (0, Totals::default());
        let (mut above_ns, mut width_ns) = (0u64, 0);
        for (bytes, latency_ns) in ios {
            let total_ns = latency_ns as u64;
            if total_ns.wrapping_sub(above_ns).wrapping_sub(1) >= width_ns {
                self.add(context, 0, current, std::mem::take(&mut sums));
                current = bucket(total_ns) | 1;
                above_ns = current.checked_sub(2).map_or(0, bucket_end_ns);
                width_ns = bucket_end_ns(current) - above_ns;
            }
            sums += Totals { count: 1, bytes: bytes.into(), total_ns };
        }
        self.add(context, 0, current, sums);
    }

    #[inline(always)]
    fn add(&mut self, context: u32, flags: i64, bucket: u8, more: Totals) {
        let key = u64::from(context) << 32 | (flags as u64) << 8 | u64::from(bucket);
        let position = (usize::from(bucket / 2) + 7 * context as usize) % RECENT_ENTRIES;
        if self.recent[position].0.0 != key {
            self.replace(position, TotalsKey(key));
        }
        self.recent[position].1 += more;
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

/// What is summed in the open window with no regard to latency.
#[derive(Default)]
pub struct Sums {
    /// By context, those with no flags.
    plain: Vec<IoTotal>,
    flagged: FxHashMap<(u32, i64), IoTotal>,
}

impl Sums {
    #[inline(always)]
    pub fn of(&mut self, context: u32, flags: i64) -> &mut IoTotal {
        let flags = flags & !CLONED;
        if flags != 0 || context as usize >= self.plain.len() {
            return self.of_unusual(context, flags);
        }
        &mut self.plain[context as usize]
    }

    /// Those with no flags, unless the window has yet to see the context.
    #[inline(always)]
    pub fn of_plain(&mut self, context: u32) -> Option<&mut IoTotal> {
        self.plain.get_mut(context as usize)
    }

    #[inline(never)]
    fn of_unusual(&mut self, context: u32, flags: i64) -> &mut IoTotal {
        if flags != 0 {
            return self.flagged.entry((context, flags)).or_default();
        }
        self.plain.resize(context as usize + 1, IoTotal::default());
        &mut self.plain[context as usize]
    }

    /// Each with its context and flags filled in.
    pub fn take(&mut self) -> impl Iterator<Item = IoTotal> {
        let plain = (0..).zip(self.plain.drain(..)).map(|(context, sums)| ((context, 0), sums));
        let all = plain.chain(self.flagged.drain()).filter(|(_, it)| it.count + it.requests > 0);
        all.map(|((context, flags), sums)| IoTotal { context: context.into(), flags, ..sums })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_counts_as_its_ios_do_singly() {
        let mut random = fastrand::Rng::with_seed(1);
        let edges = (2..100).flat_map(|at| [-1, 0, 1, 0].map(|by| bucket_end_ns(at) as i64 + by));
        let latencies = edges.chain((0..5000).map(|_| random.i64(0..1 << 20) >> random.u32(..20)));
        let ios = Vec::from_iter((0..).zip(latencies));
        let (mut together, mut singly) = (TotalsTable::new(), TotalsTable::new());
        ios.chunks(50).for_each(|series| together.count_series(3, series.iter().copied()));
        ios.iter().for_each(|&(bytes, ns)| singly.count(3, 0, bytes, ns));
        let rows = |table: &mut TotalsTable| {
            let all = table.take().into_iter();
            let all = all.map(|(key, sums)| (key.0, sums.count, sums.bytes, sums.total_ns));
            std::collections::BTreeSet::from_iter(all)
        };
        assert_eq!(rows(&mut together), rows(&mut singly));
    }
}
