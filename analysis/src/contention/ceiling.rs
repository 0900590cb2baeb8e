//! Finds when a disk's rate sat on a ceiling.
//!
//! The rate is then flat, and requests take far longer than the disk was seen to need. A slower disk
//! under a steady load looks the same, but its rate is one that the disk kept up with ease before.

use rustc_hash::FxHashMap;

use super::load::{History, Load};
use super::request_kind::Op;
use super::thresholds::{
    AT_CEILING_FACTOR, BURST_FACTOR, CHANCE_IN_A_FLAT_RATE, FLAT_SHARE, FLAT_SPREAD, FLAT_WINDOWS,
    KEPT_UP_WINDOWS, LEAST_DELAY_NS, LEAST_SLOWDOWN_FACTOR, LOAD_MARGIN, LOAD_MARGIN_NEAR_LIMIT,
    PACED_DEPTH, PACED_SHARE, RATE_WINDOWS, WITHHELD_SHARE,
};
use super::usual_times::UsualTimes;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ceiling {
    /// Which rates were flat. With requests of one size, both are.
    pub is_on_requests: bool,
    pub is_on_bytes: bool,
    /// The disk paced its completions or refused requests, as only a limit does.
    pub is_enforced: bool,
    /// The disk kept up a far higher rate at another time.
    pub is_below_burst: bool,
    /// A request's mean latency at the disk's best time.
    pub best_ns: f64,
}

/// A window and its load.
type Window<'a> = (i64, &'a Load);
type Measure = fn(&Load) -> f64;

/// Limits do not count flushes.
const MEASURES: [Measure; 2] =
    [|load| load.of(|op| op.is_data() || op == Op::DurableWrite).count, |load| load.bytes];

pub fn by_window(history: &History, usual: &UsualTimes, window_ns: i64) -> FxHashMap<i64, Ceiling> {
    let mut found = FxHashMap::default();
    // A volume has no rate of its own.
    if history.device.lower.is_some() {
        return found;
    }
    let all = Vec::from_iter(history.windows.iter().map(|(&window, load)| (window, load)));
    let window_ns = window_ns as f64;
    let best_ns = kept_up(&all, |_| true, |load| -latency_ns(load)).map_or(f64::MAX, |ns| -ns);
    let is_held = |load: &Load| {
        let never_alone_ns = load.total().mean_ns().unwrap_or(0.0) / load.depth();
        latency_ns(load) >= (AT_CEILING_FACTOR * best_ns).max(best_ns + LEAST_DELAY_NS)
            && (is_withheld(load, window_ns) || has_waited(load, usual, Some(never_alone_ns)))
    };
    let is_at_ease = |load: &Load| {
        !is_held(load) && !is_withheld(load, window_ns) && !has_waited(load, usual, None)
    };
    let tops = MEASURES.map(|measure| {
        let [top, at_ease] = [kept_up(&all, |_| true, measure), kept_up(&all, is_at_ease, measure)];
        [top.unwrap_or(0.0), at_ease.unwrap_or(0.0).max(usual_rate(&all, is_at_ease, measure))]
    });
    for run in all.chunk_by(|a, b| a.0 + 1 == b.0 && is_held(a.1) && is_held(b.1)) {
        let mut in_run = FxHashMap::default();
        for span in run.windows(FLAT_WINDOWS) {
            let ceiling = judge(span, tops, window_ns, best_ns);
            if let Some(ceiling) = ceiling.filter(|it| it.is_enforced || !history.is_evened) {
                in_run.extend(span.iter().map(|&(window, _)| (window, ceiling)));
            }
        }
        // In a long busy time, some seconds are flat by chance.
        if in_run.len() as f64 >= FLAT_SHARE * run.len() as f64 {
            let mut nearest = run.iter().find_map(|(window, _)| in_run.get(window));
            for (window, _) in run {
                nearest = in_run.get(window).or(nearest);
                found.extend(nearest.map(|&ceiling| (*window, ceiling)));
            }
        }
    }
    found
}

/// `tops` has, for each measure, the most that the disk kept up, and the most that it did with ease.
fn judge(span: &[Window], tops: [[f64; 2]; 2], window_ns: f64, best_ns: f64) -> Option<Ceiling> {
    let mut sum = Load::default();
    span.iter().for_each(|(_, load)| sum.add(load));
    let count = sum.total().count;
    let is_paced = sum.depth() >= PACED_DEPTH && sum.pacing.even_gaps >= PACED_SHARE * count;
    let is_refused = is_withheld(&sum, window_ns * span.len() as f64);
    let is_enforced = is_paced || is_refused;
    let [on_requests, on_bytes] = [0, 1].map(|which| {
        let (measure, [top, at_ease]) = (MEASURES[which], tops[which]);
        let rate = flat_rate(span, measure, measure(&sum) / count)?;
        let has_risen = rate >= LOAD_MARGIN_NEAR_LIMIT * at_ease && rate * LOAD_MARGIN >= top;
        let is_below_burst = rate * BURST_FACTOR <= top;
        (has_risen || is_refused || (is_paced && is_below_burst)).then_some(is_below_burst)
    });
    let is_below_burst = on_requests.into_iter().chain(on_bytes).min()?;
    let (is_on_requests, is_on_bytes) = (on_requests.is_some(), on_bytes.is_some());
    Some(Ceiling { is_on_requests, is_on_bytes, is_enforced, is_below_burst, best_ns })
}

/// What each window had, if that hardly changed. `one` is what one request adds.
fn flat_rate(span: &[Window], measure: Measure, one: f64) -> Option<f64> {
    let sum = |windows: &[Window]| windows.iter().map(|(_, load)| measure(load)).sum::<f64>();
    let mut sums = Vec::from_iter(span.windows(RATE_WINDOWS).map(sum));
    sums.sort_by(f64::total_cmp);
    let median = sums[sums.len() / 2];
    let allowed = (FLAT_SPREAD * median).max(CHANCE_IN_A_FLAT_RATE * one);
    let flat = sums.iter().filter(|sum| (*sum - median).abs() <= allowed);
    (median > 0.0 && flat.count() as f64 >= FLAT_SHARE * sums.len() as f64)
        .then(|| median / RATE_WINDOWS as f64)
}

/// The most that wanted windows had, several in a row.
fn kept_up(all: &[Window], is_wanted: impl Fn(&Load) -> bool, measure: Measure) -> Option<f64> {
    let spans = all.windows(KEPT_UP_WINDOWS);
    let spans = spans.filter(|span| span.iter().all(|(_, load)| is_wanted(load)));
    let least = |span: &[Window]| span.iter().map(|(_, load)| measure(load)).reduce(f64::min);
    spans.filter_map(least).reduce(f64::max)
}

/// The median over spans of wanted windows. A load that comes in lumps keeps up little in any one.
fn usual_rate(all: &[Window], is_wanted: impl Fn(&Load) -> bool, measure: Measure) -> f64 {
    let spans =
        all.windows(RATE_WINDOWS).filter(|span| span.iter().all(|(_, load)| is_wanted(load)));
    let mut sums =
        Vec::from_iter(spans.map(|span| span.iter().map(|(_, load)| measure(load)).sum::<f64>()));
    sums.sort_by(f64::total_cmp);
    sums.get(sums.len() / 2).map_or(0.0, |sum| sum / RATE_WINDOWS as f64)
}

fn latency_ns(load: &Load) -> f64 {
    (load.total().total_ns + load.pacing.ready_ns) / load.total().count
}

fn is_withheld(load: &Load, length_ns: f64) -> bool {
    load.pacing.withheld_ns >= WITHHELD_SHARE * length_ns
}

/// Whether requests waited inside the device. A disk whose few slots are full keeps them outside.
fn has_waited(load: &Load, usual: &UsualTimes, never_alone_ns: Option<f64>) -> bool {
    let alone_ns = load.kinds.iter().filter_map(|of| {
        let one_ns = usual.unloaded_ns(of.kind).or(never_alone_ns).or(usual.time_ns(of.kind));
        Some(of.all.count * one_ns?)
    });
    load.total().total_ns >= LEAST_SLOWDOWN_FACTOR * alone_ns.sum::<f64>()
}
