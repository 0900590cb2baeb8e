//! Finds when a disk was slower than its load explains.
//!
//! A window is set against a time at which the disk did at least as much work. Even a disk that
//! serves one request at a time is only twice as slow with twice as many. The rest is the disk's,
//! and is slowness only where it goes beyond the disk's own spread.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::lasting::{self, Compared};
use super::load::{History, Load, Tally};
use super::request_kind::{Op, seeks};
use super::spread::Spread;
use super::thresholds::{
    ALONE_DEPTH, BUSIER_FACTOR, CHANCE_REQUESTS, CLEARLY_SLOW_FACTOR, COMPARABLE_ONE_IN,
    ENOUGH_REQUESTS, GOOD_TIME_ONE_IN, GROWN_QUEUE_FACTOR, LEAST_DELAY_NS, LEAST_SLOWDOWN_FACTOR,
    LOAD_MARGIN, LOAD_MARGIN_NEAR_LIMIT, SATURATED_SHARE, SEEK_NS, SUSTAINED_NS,
};
use super::usual_times::UsualTimes;

/// The operations that are judged apart.
const CLASSES: [fn(Op) -> bool; 2] = [Op::is_data, Op::is_for_sync];

/// Factors of at least 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slowdown {
    pub data: f64,
    /// Of flushes and durable writes.
    pub sync: f64,
    /// Of a queue, which a slow disk holds up only while it is busy.
    pub queue: f64,
    /// The window is one of many in a row in which data was slow.
    pub is_lasting: bool,
    /// The factors above come on top of these.
    pub wander: Wander,
}

/// How many times longer than at a good time a request takes, with nothing wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wander {
    data: f64,
    sync: f64,
}

impl Default for Wander {
    fn default() -> Self {
        Self { data: 1.0, sync: 1.0 }
    }
}

impl Wander {
    pub fn of(self, op: Op) -> f64 {
        if op.is_for_sync() { self.sync } else { self.data }
    }
}

impl Default for Slowdown {
    fn default() -> Self {
        Self { data: 1.0, sync: 1.0, queue: 1.0, is_lasting: false, wander: Wander::default() }
    }
}

impl Slowdown {
    pub fn of(self, op: Op) -> f64 {
        if op.is_for_sync() { self.sync.max(self.data) } else { self.data }
    }

    pub fn is_slow(self) -> bool {
        self.data > 1.0 || self.sync > 1.0
    }

    /// With all that it wandered beyond the typical taken as slowness.
    pub fn beyond(self, typical: Wander) -> Self {
        let data = self.data * (self.wander.data / typical.data).max(1.0);
        let sync = self.sync * (self.wander.sync / typical.sync).max(1.0);
        Self { data, sync, wander: typical, ..self }
    }
}

/// How a window's requests of some operations compare with a good time.
#[derive(Clone, Copy)]
struct Against {
    factor: f64,
    mean_ns: f64,
}

impl Against {
    /// The slowdown, and the wander that it comes on top of.
    fn split(
        self,
        Spread { typical, fence }: Spread,
        is_disks: impl Fn(f64) -> bool,
    ) -> (f64, f64) {
        let delay_ns = |factor: f64| self.mean_ns - self.mean_ns / factor;
        let is_felt =
            |factor: f64| factor >= LEAST_SLOWDOWN_FACTOR && delay_ns(factor) >= LEAST_DELAY_NS;
        let beyond = self.factor / typical;
        match self.factor {
            factor if factor > fence && is_felt(beyond) && is_disks(delay_ns(beyond)) => {
                (beyond, typical)
            }
            factor if is_felt(factor) => (1.0, factor.max(typical)),
            _ => (1.0, typical),
        }
    }
}

/// A time to compare with, and the number of windows that it spans.
struct Reference {
    load: Load,
    windows: f64,
    /// The share of its requests that it would have had without a burst.
    steady: f64,
}

/// The typical window, and those that differ from it.
pub fn by_window(
    history: &History,
    peers: &[&History],
    usual: &UsualTimes,
    is_in_burst: impl Fn(i64) -> bool,
    window_ns: i64,
) -> (Wander, FxHashMap<i64, Slowdown>) {
    let all = peers.iter().copied().chain([history]);
    let references: Vec<_> =
        all.flat_map(|history| references(history, usual, window_ns)).collect();
    let seeks = seeks(&history.device);
    // Seeks are as long as the workload makes them.
    let beyond_seeks = |load: &Load, mean_ns: f64, factor: f64| {
        if seeks { factor.min(mean_ns / load.depth() / SEEK_NS) } else { factor }
    };
    let under_same_load = |(&window, load): (&i64, &Load)| {
        let Tally { count: requests, total_ns } = load.of(Op::is_data);
        let same = references.iter().filter(|other| lasting::is_same_work(load, &other.load));
        let times = same.filter_map(|other| compare(load, other, Op::is_data, window_ns as f64));
        // A burstier load makes requests take longer too, but keeps the disk no busier.
        let own = |(slower, busier)| if busier >= BUSIER_FACTOR { slower } else { busier };
        let mean_ns = total_ns / requests;
        let factor = beyond_seeks(load, mean_ns, times.map(own).reduce(f64::max)?);
        let delay_ns = mean_ns - mean_ns / factor;
        let is_felt = load.is_disks_delay(Op::is_data, delay_ns);
        Some(Compared { window, requests, factor, delay_ns, is_felt })
    };
    let same = Vec::from_iter(history.windows.iter().filter_map(under_same_load));
    let lasting = lasting::among(&same, window_ns).into_iter();
    let lasting = FxHashMap::from_iter(lasting.map(|one| (one.window, one.factor)));
    let window_ns = window_ns as f64;
    let compared = |load: &Load, is_wanted: fn(Op) -> bool| {
        let mean_ns = load.of(is_wanted).mean_ns()?;
        let others = references.iter();
        let others = others.filter_map(|reference| against(load, reference, is_wanted, window_ns));
        let factor = others.chain(when_alone(load, usual, is_wanted)).reduce(f64::max)?;
        Some(Against { factor: beyond_seeks(load, mean_ns, factor), mean_ns })
    };
    let compared =
        Vec::from_iter(history.windows.iter().map(|(&window, load)| {
            (window, load, CLASSES.map(|is_wanted| compared(load, is_wanted)))
        }));
    let spreads = [0, 1].map(|which| {
        let calm = compared.iter().filter(|one| !is_in_burst(one.0));
        Spread::of(calm.filter_map(|one| Some(one.2[which]?.factor)).collect())
    });
    let judge = |load: &Load, against: [Option<Against>; 2], lasting: Option<f64>| {
        let [of_data, (sync, sync_wander)] = [0, 1].map(|which| {
            against[which].map_or((1.0, spreads[which].typical), |it| {
                it.split(spreads[which], |ns| load.is_disks_delay(CLASSES[which], ns))
            })
        });
        // What lasts was set against the disk's spread already.
        let (data, data_wander) =
            lasting.filter(|_| of_data.0 == 1.0).map_or(of_data, |it| (it, 1.0));
        let data = data.max(always_slow(load, usual));
        // A window's requests began and ended at its edges only by chance.
        let busy = (LOAD_MARGIN * load.busy_ns / window_ns).min(1.0);
        Slowdown {
            data,
            is_lasting: lasting.is_some(),
            queue: 1.0 / (1.0 - busy * (1.0 - 1.0 / data)),
            sync: sync.max(slow_syncs(load, usual, seeks)),
            wander: Wander { data: data_wander, sync: sync_wander },
        }
    };
    let wander = Wander { data: spreads[0].typical, sync: spreads[1].typical };
    let judged = compared.into_iter().map(|(window, load, against)| {
        (window, judge(load, against, lasting.get(&window).copied()))
    });
    let typical = Slowdown { wander, ..Slowdown::default() };
    (wander, judged.filter(|(_, slowdown)| *slowdown != typical).collect())
}

/// The times taken, over the usual times for those requests.
fn relative_time(load: &Load, usual: &UsualTimes, is_wanted: impl Fn(Op) -> bool) -> f64 {
    let kinds = load.kinds.iter().filter(|of| is_wanted(of.kind.op));
    let usual_ns = kinds.filter_map(|of| Some(of.all.count * usual.time_ns(of.kind)?)).sum::<f64>();
    load.of(is_wanted).total_ns / usual_ns.max(1.0)
}

/// For each level of load, a time at which the disk took it well.
fn references(history: &History, usual: &UsualTimes, window_ns: i64) -> Vec<Reference> {
    let mut levels = BTreeMap::<[i32; 3], Vec<(f64, Reference)>>::new();
    let (mut run, mut first, mut counts) = (Load::default(), None, Vec::new());
    for (&window, load) in &history.windows {
        run.add(load);
        counts.push(load.total().count);
        let windows = (window - *first.get_or_insert(window) + 1) as f64;
        if run.total().count >= ENOUGH_REQUESTS && windows * window_ns as f64 >= SUSTAINED_NS {
            let load = std::mem::take(&mut run);
            let level = [load.total().count / windows, load.bytes / windows, load.depth()];
            let relative_time = relative_time(&load, usual, |op| op != Op::Other);
            let level = levels.entry(level.map(|figure| figure.log2().floor() as i32)).or_default();
            counts.sort_by(f64::total_cmp);
            let steady =
                (counts[counts.len() / 2] * counts.len() as f64 / load.total().count).min(1.0);
            level.push((relative_time, Reference { load, windows, steady }));
            counts.clear();
            first = None;
        }
    }
    let good = |mut level: Vec<(f64, Reference)>| {
        level.sort_by(|a, b| a.0.total_cmp(&b.0));
        level.swap_remove(level.len() / GOOD_TIME_ONE_IN).1
    };
    levels.into_values().map(good).collect()
}

/// How many times longer requests took, and how many times longer each kept the disk busy. `None` if
/// the load was higher than the reference's, or mostly of other kinds.
fn compare(
    load: &Load,
    Reference { load: reference, windows, steady }: &Reference,
    is_wanted: fn(Op) -> bool,
    window_ns: f64,
) -> Option<(f64, f64)> {
    let (total, reference_total) = (load.total(), reference.total());
    let has_grown = load.depth() >= GROWN_QUEUE_FACTOR * reference.depth();
    // A queue that drains early in the window was still served at full speed.
    let busy = (load.busy_ns / window_ns).min(1.0);
    let (margin, part) =
        if has_grown { (LOAD_MARGIN_NEAR_LIMIT, busy * steady) } else { (LOAD_MARGIN, 1.0) };
    let scale = part * (margin / windows + CHANCE_REQUESTS / reference_total.count);
    if total.count > reference_total.count * scale || load.bytes > reference.bytes * scale {
        return None;
    }
    let (mut found, mut expected_ns) = (Tally::default(), 0.0);
    for of in load.kinds.iter().filter(|of| is_wanted(of.kind.op)) {
        if let Some(mean_ns) = reference.mean_ns(of.kind) {
            found.add(of.all);
            expected_ns += of.all.count * mean_ns;
        }
    }
    if found.count * COMPARABLE_ONE_IN < total.count {
        return None;
    }
    let slower = found.total_ns / expected_ns.max(1.0);
    Some((slower, slower / (load.depth() / reference.depth()).max(1.0)))
}

fn against(
    load: &Load,
    reference: &Reference,
    is_wanted: fn(Op) -> bool,
    window_ns: f64,
) -> Option<f64> {
    let (slower, unexplained) = compare(load, reference, is_wanted, window_ns)?;
    // If requests came at their own pace, they piled up because the disk was slow, not the reverse.
    let had_time_to_spare =
        reference.load.busy_ns < SATURATED_SHARE * reference.windows * window_ns;
    Some(if had_time_to_spare && unexplained >= LEAST_SLOWDOWN_FACTOR {
        slower
    } else {
        unexplained
    })
}

/// No load explains the time of requests that had the disk to themselves.
fn when_alone(load: &Load, usual: &UsualTimes, is_wanted: fn(Op) -> bool) -> Option<f64> {
    (load.depth() < ALONE_DEPTH).then(|| relative_time(load, usual, is_wanted))
}

/// For a disk that was never seen at its best.
fn always_slow(load: &Load, usual: &UsualTimes) -> f64 {
    let small = load.kinds.iter().filter(|of| of.kind.is_small() && of.kind.op.is_data());
    let alone_ns = |kind| usual.unloaded_ns(kind);
    let alone = small
        .map(|of| Tally { total_ns: of.all.count * alone_ns(of.kind).unwrap_or(0.0), ..of.all });
    let factor = alone.collect::<Tally>().mean_ns().unwrap_or(0.0) / SEEK_NS;
    if factor >= CLEARLY_SLOW_FACTOR { factor } else { 1.0 }
}

/// For flushes, and small durable writes, that are slow beside the disk's other requests.
fn slow_syncs(load: &Load, usual: &UsualTimes, seeks: bool) -> f64 {
    let others_ns = load.of(Op::is_data).mean_ns().or(usual.small_request_ns(Op::is_data));
    let least_ns =
        if seeks || others_ns.is_none() { CLEARLY_SLOW_FACTOR * SEEK_NS } else { SEEK_NS };
    let means = load.kinds.iter().filter(|of| of.kind.op.is_for_sync() && of.kind.is_small());
    let slowest_ns = means.filter_map(|of| of.all.mean_ns()).fold(0.0, f64::max);
    let factor = slowest_ns / others_ns.unwrap_or(0.0).max(least_ns / CLEARLY_SLOW_FACTOR);
    if factor >= CLEARLY_SLOW_FACTOR { factor } else { 1.0 }
}
