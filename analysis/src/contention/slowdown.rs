//! Finds when a disk was slower than its load explains.
//!
//! A window is set against a time at which the disk did at least as much work. Even a disk that
//! serves one request at a time is only twice as slow with twice as many. The rest is the disk's.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::lasting::{self, Compared};
use super::load::{History, Load, Tally};
use super::request_kind::{Op, seeks};
use super::thresholds::{
    ALONE_DEPTH, BUSIER_FACTOR, CHANCE_REQUESTS, CLEARLY_SLOW_FACTOR, COMPARABLE_ONE_IN,
    ENOUGH_REQUESTS, GOOD_TIME_ONE_IN, GROWN_QUEUE_FACTOR, LEAST_DELAY_NS, LEAST_SLOWDOWN_FACTOR,
    LOAD_MARGIN, LOAD_MARGIN_NEAR_LIMIT, SATURATED_SHARE, SEEK_NS, SUSTAINED_NS,
};
use super::usual_times::UsualTimes;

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
}

impl Default for Slowdown {
    fn default() -> Self {
        Self { data: 1.0, sync: 1.0, queue: 1.0, is_lasting: false }
    }
}

impl Slowdown {
    pub fn of(self, op: Op) -> f64 {
        if op.is_for_sync() { self.sync.max(self.data) } else { self.data }
    }
}

/// A time to compare with, and the number of windows that it spans.
struct Reference {
    load: Load,
    windows: f64,
    /// The share of its requests that it would have had without a burst.
    steady: f64,
}

pub fn by_window(
    history: &History,
    peers: &[&History],
    usual: &UsualTimes,
    window_ns: i64,
) -> FxHashMap<i64, Slowdown> {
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
        let is_felt = mean_ns - mean_ns / factor >= LEAST_DELAY_NS;
        Some(Compared { window, requests, factor, is_felt })
    };
    let same = Vec::from_iter(history.windows.iter().filter_map(under_same_load));
    let lasting = lasting::among(&same, window_ns).into_iter();
    let lasting = FxHashMap::from_iter(lasting.map(|one| (one.window, one.factor)));
    let window_ns = window_ns as f64;
    let judge = |load: &Load, lasting: Option<f64>| {
        let compared = |is_wanted: fn(Op) -> bool| {
            let mean_ns = load.of(is_wanted).mean_ns().filter(|&ns| ns > LEAST_DELAY_NS)?;
            let others = references.iter();
            let factor = others
                .filter_map(|reference| against(load, reference, is_wanted, window_ns))
                .fold(when_alone(load, usual, is_wanted), f64::max);
            let factor = beyond_seeks(load, mean_ns, factor);
            (factor >= LEAST_SLOWDOWN_FACTOR && mean_ns - mean_ns / factor >= LEAST_DELAY_NS)
                .then_some(factor)
        };
        let data = compared(Op::is_data).or(lasting).unwrap_or(1.0).max(always_slow(load, usual));
        // A window's requests began and ended at its edges only by chance.
        let busy = (LOAD_MARGIN * load.busy_ns / window_ns).min(1.0);
        Slowdown {
            data,
            is_lasting: lasting.is_some(),
            queue: 1.0 / (1.0 - busy * (1.0 - 1.0 / data)),
            sync: compared(Op::is_for_sync).unwrap_or(1.0).max(slow_syncs(load, usual, seeks)),
        }
    };
    let judged = history
        .windows
        .iter()
        .map(|(&window, load)| (window, judge(load, lasting.get(&window).copied())));
    judged.filter(|(_, slowdown)| *slowdown != Slowdown::default()).collect()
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
fn when_alone(load: &Load, usual: &UsualTimes, is_wanted: fn(Op) -> bool) -> f64 {
    if load.depth() < ALONE_DEPTH { relative_time(load, usual, is_wanted) } else { 1.0 }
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
