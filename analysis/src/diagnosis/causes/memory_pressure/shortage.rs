//! Says whose limit a task was short of memory under, or who filled the host.

use std::collections::BTreeMap;

use iorec_schema::readings::Pressure;
use rustc_hash::FxHashMap;

use super::growth::grower;
use crate::contention::{Amount, Disk};
use crate::diagnosis::inputs::SegmentData;
use crate::diagnosis::thresholds::{EVICTION_FELT_NS, REFAULT_SHARE};
use crate::model::owner::Owner;
use crate::model::readings::Readings;
use crate::model::waits::{Kind, Sleep};
use crate::time::Period;

const SECOND_NS: i64 = 1_000_000_000;
const MINUTE_NS: i64 = 60 * SECOND_NS;

#[derive(Clone)]
pub enum Shortage {
    /// That cgroup's.
    Limit(String),
    Host {
        grower: Option<String>,
    },
}

/// What has been worked out for one segment.
#[derive(Default)]
pub struct Shortages {
    /// By task and second: its shortage, and whether its reads were mostly of what had been evicted.
    known: FxHashMap<(Owner, i64), (Option<Shortage>, bool)>,
    /// By the minute in the thinned past, whose pieces can last hours.
    growers: FxHashMap<Option<i64>, Option<String>>,
    /// By cgroup and second, the bytes read into the cache.
    cached_reads: Option<FxHashMap<(Option<String>, i64), i64>>,
}

impl Shortages {
    /// `None` for a read that no shortage of memory brought about.
    pub fn behind(&mut self, sleep: &Sleep, segment: &SegmentData) -> Option<Shortage> {
        let (owner, second) = (&sleep.task.owner, sleep.until_ns.div_euclid(SECOND_NS));
        let key = (owner.clone(), second);
        if !self.known.contains_key(&key) {
            let until_ns = (second + 1) * SECOND_NS;
            let since_ns = sleep.since_ns.min(second * SECOND_NS);
            // Pages are wanted again long after they were taken.
            let periods = [(since_ns, until_ns), (since_ns - EVICTION_FELT_NS, until_ns)];
            let shortage = periods.into_iter().find_map(|period| self.of(owner, period, segment));
            let rereads = shortage.is_some()
                && (self.rereads(owner, periods[0], segment)
                    || has_lost_cache(owner, periods[1], &segment.readings));
            self.known.insert(key.clone(), (shortage, rereads));
        }
        let (shortage, rereads) = self.known[&key].clone();
        match (sleep.kind(), shortage) {
            // With nobody to blame, the data is just larger than the host's memory.
            (Kind::Read | Kind::Refault, None | Some(Shortage::Host { grower: None })) => None,
            (Kind::Read, shortage) => shortage.filter(|_| rereads),
            (_, Some(shortage)) => Some(shortage),
            // What was swapped out earlier, or with no sample to say why.
            (_, None) => Some(match own_limit(sleep, &segment.readings) {
                Some(path) => Shortage::Limit(path),
                None => Shortage::Host { grower: self.grower(sleep.until_ns, segment) },
            }),
        }
    }

    /// The limit that the task met most, or else the host's own.
    pub fn of(
        &mut self,
        owner: &Owner,
        period: (i64, i64),
        segment: &SegmentData,
    ) -> Option<Shortage> {
        let mut hits = BTreeMap::<Option<&str>, i64>::new();
        for row in segment.readings.pressure_on(owner, period) {
            *hits.entry(row.cgroup.as_deref()).or_default() += row.limit_hits.unwrap_or(0);
        }
        hits.retain(|_, hits| *hits > 0);
        match hits.into_iter().max_by_key(|&(cgroup, hits)| (cgroup.is_some(), hits))? {
            (Some(path), _) => Some(Shortage::Limit(path.to_owned())),
            (None, _) => Some(Shortage::Host { grower: self.grower(period.1, segment) }),
        }
    }

    /// A scan under a limit has pages reclaimed too, but never wants them again.
    fn rereads(&mut self, owner: &Owner, period: (i64, i64), segment: &SegmentData) -> bool {
        let own = own_samples(owner, period, &segment.readings);
        let (bytes, ns) = (
            own.iter().filter_map(|row| row.refaulted_bytes).sum::<i64>(),
            own.iter().map(|row| row.dur_ns).sum::<i64>(),
        );
        let reads = self.cached_reads.get_or_insert_with(|| cached_reads(segment));
        let (piece, last_ns) = (&segment.unit.segment, period.1 - 1);
        let since_ns = if piece.is_thinned() { piece.window_at(last_ns).start_ns } else { last_ns };
        let read_bytes = reads.get(&(owner.cgroup.clone(), since_ns.div_euclid(SECOND_NS)));
        bytes > 0
            && bytes as f64 * 1e9 / ns as f64
                >= REFAULT_SHARE * read_bytes.copied().unwrap_or(0) as f64
    }

    fn grower(&mut self, ts_ns: i64, segment: &SegmentData) -> Option<String> {
        let minute = segment.is_thinned().then_some(ts_ns.div_euclid(MINUTE_NS));
        let find = || {
            let near = minute.map_or(Period::ALWAYS, |minute| Period {
                start_ns: (minute - 1) * MINUTE_NS,
                end_ns: (minute + 1) * MINUTE_NS,
            });
            let rows = segment.readings.pressure.iter();
            grower(rows.filter(|row| near.touches(row.ts_ns, row.ts_ns.saturating_add(row.dur_ns))))
        };
        self.growers.entry(minute).or_insert_with(find).clone()
    }
}

/// Those of the innermost cgroup over the task that counts its memory, or else of the host.
fn own_samples<'a>(owner: &Owner, period: (i64, i64), readings: &'a Readings) -> Vec<&'a Pressure> {
    let mut rows = Vec::from_iter(
        readings.pressure_on(owner, period).filter(|row| row.refaulted_bytes.is_some()),
    );
    let innermost = rows
        .iter()
        .map(|row| &row.cgroup)
        .max_by_key(|path| path.as_ref().map(String::len))
        .cloned();
    rows.retain(|row| Some(&row.cgroup) == innermost.as_ref());
    rows
}

/// A kernel that is short of memory also forgets what it has evicted, and then counts few refaults.
/// So some will do, if reclaim has taken half of the cache.
fn has_lost_cache(owner: &Owner, period: (i64, i64), readings: &Readings) -> bool {
    let own = own_samples(owner, period, readings);
    let sum =
        |field: fn(&Pressure) -> Option<i64>| own.iter().filter_map(|row| field(row)).sum::<i64>();
    let mut sizes = own.iter().filter_map(|row| row.cache_bytes);
    let (most_bytes, last_bytes) =
        (sizes.clone().max().unwrap_or(0), sizes.next_back().unwrap_or(0));
    last_bytes * 2 < most_bytes
        && sum(|row| row.reclaimed_bytes) * 2 >= most_bytes
        && sum(|row| row.refaulted_bytes) > 0
}

/// The innermost limit over a task that reclaims for its cgroup, or that has memory in swap.
fn own_limit(sleep: &Sleep, readings: &Readings) -> Option<String> {
    let is_for_cgroup =
        sleep.place.as_ref().is_some_and(|place| place.stack.contains("mem_cgroup"));
    let rows = readings.pressure_on(&sleep.task.owner, sleep.period());
    let limited = rows.filter(|row| {
        let held_bytes = row.memory_bytes.unwrap_or(0) + row.swap_bytes.unwrap_or(0);
        row.memory_limit_bytes.is_some_and(|limit| is_for_cgroup || held_bytes > limit)
    });
    let innermost = limited.filter_map(|row| row.cgroup.clone()).max_by_key(String::len);
    innermost.or(sleep
        .task
        .owner
        .cgroup
        .clone()
        .filter(|_| is_for_cgroup && sleep.task.owner.has_own_cgroup()))
}

fn cached_reads(segment: &SegmentData) -> FxHashMap<(Option<String>, i64), i64> {
    let mut by_context = FxHashMap::<_, i64>::default();
    for Amount { context, since_ns, until_ns, bytes, .. } in
        segment.traffic.disks.iter().flat_map(Disk::amounts)
    {
        let seconds =
            if segment.is_thinned() { ((until_ns - since_ns) / SECOND_NS).max(1) } else { 1 };
        *by_context.entry((context, since_ns.div_euclid(SECOND_NS))).or_default() +=
            bytes / seconds;
    }
    let mut reads = FxHashMap::<_, i64>::default();
    for ((context, second), bytes) in by_context {
        let context = segment.traffic.names.context(context);
        let is_cached =
            context.row.op == "read" && context.row.content.as_deref() == Some("cached");
        if is_cached && !context.row.by_kernel {
            *reads.entry((context.cgroup().map(str::to_owned), second)).or_default() += bytes;
        }
    }
    reads
}
