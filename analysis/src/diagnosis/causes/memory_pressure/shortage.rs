//! Says whose limit a task was short of memory under, or who filled the host.

use std::collections::BTreeMap;

use iorec_schema::readings::Pressure;
use rustc_hash::FxHashMap;

use crate::diagnosis::inputs::SegmentData;
use crate::diagnosis::thresholds::{MOST_OF_GROWTH, NOTABLE_GROWTH_SHARE, REFAULT_SHARE};
use crate::model::owner::Owner;
use crate::model::readings::Readings;
use crate::model::waits::{Kind, Sleep};

const SECOND_NS: i64 = 1_000_000_000;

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
    grower: Option<Option<String>>,
    /// By cgroup and second, the bytes read into the cache.
    cached_reads: Option<FxHashMap<(Option<String>, i64), i64>>,
}

impl Shortages {
    /// `None` for a read that no shortage of memory brought about.
    pub fn behind(&mut self, sleep: &Sleep, segment: &SegmentData) -> Option<Shortage> {
        let (owner, second) = (&sleep.task.owner, sleep.until_ns.div_euclid(SECOND_NS));
        let key = (owner.clone(), second);
        if !self.known.contains_key(&key) {
            let period = (sleep.since_ns.min(second * SECOND_NS), (second + 1) * SECOND_NS);
            let shortage = self.of(owner, period, segment);
            let rereads = shortage.is_some() && self.rereads(owner, period, segment);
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
                None => Shortage::Host { grower: self.grower(&segment.readings) },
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
            (None, _) => Some(Shortage::Host { grower: self.grower(&segment.readings) }),
        }
    }

    /// A scan under a limit has pages reclaimed too, but never wants them again.
    fn rereads(&mut self, owner: &Owner, period: (i64, i64), segment: &SegmentData) -> bool {
        let rows =
            segment.readings.pressure_on(owner, period).filter(|row| row.refaulted_bytes.is_some());
        let rows = Vec::from_iter(rows);
        let innermost =
            rows.iter().map(|row| &row.cgroup).max_by_key(|path| path.as_ref().map(String::len));
        let own = rows.iter().filter(|row| Some(&row.cgroup) == innermost);
        let (bytes, ns) = own.fold((0, 0), |sum, row| {
            (sum.0 + row.refaulted_bytes.unwrap_or(0), sum.1 + row.dur_ns)
        });
        let reads = self.cached_reads.get_or_insert_with(|| cached_reads(segment));
        let read_bytes = reads.get(&(owner.cgroup.clone(), (period.1 - 1).div_euclid(SECOND_NS)));
        bytes > 0
            && bytes as f64 * 1e9 / ns as f64
                >= REFAULT_SHARE * read_bytes.copied().unwrap_or(0) as f64
    }

    fn grower(&mut self, readings: &Readings) -> Option<String> {
        self.grower.get_or_insert_with(|| grower(&readings.pressure)).clone()
    }
}

/// Whether most of what was reclaimed was wanted again.
pub fn is_thrashing(row: &Pressure) -> bool {
    let back_bytes = row.refaulted_bytes.unwrap_or(0) + row.swapped_in_bytes.unwrap_or(0);
    back_bytes > 0 && back_bytes as f64 >= REFAULT_SHARE * row.reclaimed_bytes.unwrap_or(0) as f64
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
    for io in segment.traffic.disks.iter().flat_map(|disk| &disk.ios) {
        *by_context.entry((io.context, io.queue_ns.div_euclid(SECOND_NS))).or_default() +=
            i64::from(io.bytes);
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

/// The cgroup whose own memory grew most or, failing that, that holds most of the host's. A cache
/// counts only if nothing else grew, as any reader's grows into whatever is free.
fn grower(pressure: &[Pressure]) -> Option<String> {
    let mut series = BTreeMap::<Option<&str>, Vec<&Pressure>>::new();
    pressure.iter().for_each(|row| series.entry(row.cgroup.as_deref()).or_default().push(row));
    let host = series.remove(&None)?;
    series.remove(&Some("/"));
    let notable_bytes =
        NOTABLE_GROWTH_SHARE * host.iter().find_map(|row| row.memory_limit_bytes)? as f64;
    let own = |row: &Pressure| Some(row.anon_bytes? + row.swap_bytes.unwrap_or(0));
    let most = |rows: &[&Pressure]| rows.iter().filter_map(|row| own(row)).max().unwrap_or(0);
    let grown = |rows: &[&Pressure]| {
        // One that is first seen when it is large already grew if the host did by as much.
        let was_unseen =
            rows[0].ts_ns > host[0].ts_ns + SECOND_NS && growth(&host, own) * 2 >= most(rows);
        if was_unseen { most(rows) } else { growth(rows, own) }
    };
    let holds_most = |rows: &[&Pressure]| {
        Some(most(rows))
            .filter(|bytes| {
                bytes * 2 > most(&host)
                    && most(&host) as f64 * 2.0 * NOTABLE_GROWTH_SHARE > notable_bytes
            })
            .unwrap_or(0)
    };
    // One that refaults is only getting its own cache back.
    let cached = |rows: &[&Pressure]| match rows.iter().any(|row| is_thrashing(row)) {
        true => 0,
        false => growth(rows, |row| row.cache_bytes),
    };
    let measures: [&dyn Fn(&[&Pressure]) -> i64; 3] = [&grown, &holds_most, &cached];
    measures.into_iter().find_map(|measure| {
        let sizes = Vec::from_iter(series.iter().map(|(&path, rows)| (path, measure(rows) as f64)));
        let &(top, largest) = sizes.iter().max_by(|one, other| one.1.total_cmp(&other.1))?;
        // A slice grows with the service in it, which says more.
        let is_related =
            |path: &str| top.is_some_and(|top| path.starts_with(top) || top.starts_with(path));
        let alike = sizes.iter().filter(|(_, bytes)| *bytes >= MOST_OF_GROWTH * largest);
        let innermost = alike
            .filter_map(|&(path, _)| path.filter(|path| is_related(path)))
            .max_by_key(|path| path.matches('/').count());
        innermost.filter(|_| largest >= notable_bytes).map(str::to_owned)
    })
}

/// The largest rise from any sample to a later one.
fn growth(rows: &[&Pressure], size: impl Fn(&Pressure) -> Option<i64>) -> i64 {
    let sizes = rows.iter().filter_map(|row| size(row));
    sizes
        .fold((i64::MAX, 0), |(least, rise), bytes| {
            (least.min(bytes), rise.max(bytes.saturating_sub(least)))
        })
        .1
}
