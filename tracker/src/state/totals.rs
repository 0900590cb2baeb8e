//! Counts each I/O and request as it ends, for the summaries and the thinned past.

use std::ops::AddAssign;

use iorec_abi::calls::bucket;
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
        let bucket = bucket(latency_ns as u64) | 1;
        let key = u64::from(context) << 32 | (flags as u64) << 8 | u64::from(bucket);
        let position = (usize::from(bucket / 2) + 7 * context as usize) % RECENT_ENTRIES;
        if self.recent[position].0.0 != key {
            self.replace(position, TotalsKey(key));
        }
        self.recent[position].1 +=
            Totals { count: 1, bytes: bytes.into(), total_ns: latency_ns as u64 };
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
