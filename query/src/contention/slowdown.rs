//! Finds when a disk was slower than its load explains.
//!
//! A window is set against a time at which the disk did at least as much work. Even a disk that
//! serves one request at a time is only twice as slow with twice as many. The rest is the disk's.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::kind::{Op, seeks};
use super::load::{Load, Tally};
use super::norms::{DeviceNorms, ENOUGH_REQUESTS, History};

/// Healthy disks vary by this much from moment to moment.
const LEAST_FACTOR: f64 = 2.0;
/// A busy CPU can delay a completion by this much.
const LEAST_DELAY_NS: f64 = 1e6;
/// What a small request takes on the slowest kind of healthy disk: a seek and half a turn.
const SEEK_NS: f64 = 10e6;
/// With nothing to compare, a disk or a flush must be this many times slower than that, or than
/// the disk's other requests.
const CLEARLY: f64 = 4.0;
/// A load this much higher is still the same load.
const LOAD_MARGIN: f64 = 1.5;
/// Unless the queue grew too: then the disk may just have reached its limit.
const LOAD_MARGIN_NEAR_LIMIT: f64 = 1.1;
/// A disk with a rate limit allows a shorter burst, which says nothing of what it can keep up.
const SUSTAINED_NS: f64 = 750e6;

/// Factors of at least 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slowdown {
    pub data: f64,
    /// Of flushes and durable writes.
    pub sync: f64,
    /// Of a queue, which a slow disk holds up only while it is busy.
    pub queue: f64,
}

impl Default for Slowdown {
    fn default() -> Self {
        Self { data: 1.0, sync: 1.0, queue: 1.0 }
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
    twins: &[&History],
    norms: &DeviceNorms,
    window_ns: i64,
) -> FxHashMap<i64, Slowdown> {
    let all = twins.iter().copied().chain([history]);
    let references: Vec<_> =
        all.flat_map(|history| references(history, norms, window_ns)).collect();
    let (seeks, window_ns) = (seeks(&history.device), window_ns as f64);
    let judge = |load: &Load| {
        let compared = |is_wanted: fn(Op) -> bool| {
            let mean_ns = load.of(is_wanted).mean_ns().filter(|&ns| ns > LEAST_DELAY_NS)?;
            let others = references.iter();
            let factor = others
                .filter_map(|reference| against(load, reference, is_wanted, window_ns))
                .fold(when_alone(load, norms, is_wanted), f64::max);
            // Seeks are as long as the workload makes them.
            let factor = if seeks { factor.min(mean_ns / load.depth() / SEEK_NS) } else { factor };
            (factor >= LEAST_FACTOR && mean_ns - mean_ns / factor >= LEAST_DELAY_NS)
                .then_some(factor)
        };
        let data = compared(Op::is_data).unwrap_or(1.0).max(always_slow(load, norms));
        // A window's requests began and ended at its edges only by chance.
        let busy = (LOAD_MARGIN * load.busy_ns / window_ns).min(1.0);
        Slowdown {
            data,
            queue: 1.0 / (1.0 - busy * (1.0 - 1.0 / data)),
            sync: compared(Op::is_for_sync).unwrap_or(1.0).max(slow_syncs(load, norms, seeks)),
        }
    };
    let judged = history.windows.iter().map(|(&window, load)| (window, judge(load)));
    judged.filter(|(_, slowdown)| *slowdown != Slowdown::default()).collect()
}

/// The times taken, over the usual times for those requests.
fn stretch(load: &Load, norms: &DeviceNorms, is_wanted: impl Fn(Op) -> bool) -> f64 {
    let kinds = load.kinds.iter().filter(|of| is_wanted(of.kind.op));
    let usual_ns =
        kinds.filter_map(|of| Some(of.all.count * norms.usual_ns(of.kind)?)).sum::<f64>();
    load.of(is_wanted).total_ns / usual_ns.max(1.0)
}

/// For each level of load, a time at which the disk took it well.
fn references(history: &History, norms: &DeviceNorms, window_ns: i64) -> Vec<Reference> {
    let mut levels = BTreeMap::<[i32; 3], Vec<(f64, Reference)>>::new();
    let (mut run, mut first, mut counts) = (Load::default(), None, Vec::new());
    for (&window, load) in &history.windows {
        run.add(load);
        counts.push(load.total().count);
        let windows = (window - *first.get_or_insert(window) + 1) as f64;
        if run.total().count >= ENOUGH_REQUESTS && windows * window_ns as f64 >= SUSTAINED_NS {
            let load = std::mem::take(&mut run);
            let level = [load.total().count / windows, load.bytes / windows, load.depth()];
            let stretch = stretch(&load, norms, |op| op != Op::Other);
            let level = levels.entry(level.map(|figure| figure.log2().floor() as i32)).or_default();
            counts.sort_by(f64::total_cmp);
            let steady =
                (counts[counts.len() / 2] * counts.len() as f64 / load.total().count).min(1.0);
            level.push((stretch, Reference { load, windows, steady }));
            counts.clear();
            first = None;
        }
    }
    let good = |mut level: Vec<(f64, Reference)>| {
        level.sort_by(|a, b| a.0.total_cmp(&b.0));
        level.swap_remove(level.len() / 20).1
    };
    levels.into_values().map(good).collect()
}

/// `None` if the load was higher than the reference's, or mostly of other kinds.
fn against(
    load: &Load,
    Reference { load: reference, windows, steady }: &Reference,
    is_wanted: fn(Op) -> bool,
    window_ns: f64,
) -> Option<f64> {
    let (total, reference_total) = (load.total(), reference.total());
    let has_grown = load.depth() >= 2.0 * reference.depth();
    // A queue that drains early in the window was still served at full speed.
    let busy = (load.busy_ns / window_ns).min(1.0);
    let (margin, part) =
        if has_grown { (LOAD_MARGIN_NEAR_LIMIT, busy * steady) } else { (LOAD_MARGIN, 1.0) };
    // A few requests more can be chance.
    let scale = part * (margin / windows + 4.0 / reference_total.count);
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
    if found.count * 4.0 < total.count {
        return None;
    }
    let slower = found.total_ns / expected_ns.max(1.0);
    let unexplained = slower / (load.depth() / reference.depth()).max(1.0);
    // If requests came at their own pace, they piled up because the disk was slow, not the reverse.
    let had_time_to_spare = reference.busy_ns < 0.7 * windows * window_ns;
    Some(if had_time_to_spare && unexplained >= LEAST_FACTOR { slower } else { unexplained })
}

/// No load explains the time of requests that had the disk to themselves.
fn when_alone(load: &Load, norms: &DeviceNorms, is_wanted: fn(Op) -> bool) -> f64 {
    if load.depth() < 1.1 { stretch(load, norms, is_wanted) } else { 1.0 }
}

/// For a disk that was never seen at its best.
fn always_slow(load: &Load, norms: &DeviceNorms) -> f64 {
    let small = load.kinds.iter().filter(|of| of.kind.is_small() && of.kind.op.is_data());
    let alone_ns = |kind| norms.usual.get(&kind).and_then(|usual| usual.unloaded_ns);
    let alone = small
        .map(|of| Tally { total_ns: of.all.count * alone_ns(of.kind).unwrap_or(0.0), ..of.all });
    let factor = alone.collect::<Tally>().mean_ns().unwrap_or(0.0) / SEEK_NS;
    if factor >= CLEARLY { factor } else { 1.0 }
}

/// For flushes, and small durable writes, that are slow beside the disk's other requests.
fn slow_syncs(load: &Load, norms: &DeviceNorms, seeks: bool) -> f64 {
    let others_ns = load.of(Op::is_data).mean_ns().or(norms.usual_small_ns(Op::is_data));
    let least_ns = if seeks || others_ns.is_none() { CLEARLY * SEEK_NS } else { SEEK_NS };
    let means = load.kinds.iter().filter(|of| of.kind.op.is_for_sync() && of.kind.is_small());
    let slowest_ns = means.filter_map(|of| of.all.mean_ns()).fold(0.0, f64::max);
    let factor = slowest_ns / others_ns.unwrap_or(0.0).max(least_ns / CLEARLY);
    if factor >= CLEARLY { factor } else { 1.0 }
}
