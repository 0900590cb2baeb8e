//! Finds bursts of writes, and the slowness that they account for.
//!
//! A disk takes a burst into a cache or on credit, and pays afterwards: in the next flush, or by
//! being slow for a while. By then the writer's requests are gone, so no share of a wait shows it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::load::History;
use super::party::Party;
use super::slowdown::Slowdown;
use super::thresholds::{
    BURST_EDGE_WINDOWS, BURST_GAP_WINDOWS, CARRIED_WINDOWS, DRAIN_BYTES_PER_S, KEPT_UP_WINDOWS,
    LEAST_BURST_BYTES, LEAST_QUIET_WINDOWS, LONGEST_LINGER_NS, MAIN_WRITER_SHARE, QUIET_WINDOWS,
    SATURATED_SHARE, WRITE_BURST_FACTOR,
};
use super::written::least_bytes;

/// A window in a burst, or in the slowness that followed it.
#[derive(Clone, Debug)]
pub struct InBurst {
    /// Each with its share. They add up to 1.
    pub writers: Arc<[(Party, f64)]>,
    pub is_over: bool,
    /// The last window in which the disk may still be paying for what it has had so far.
    pub lingers_until: i64,
}

pub struct Burst {
    /// Those in which it wrote at its rate, in order.
    windows: Vec<i64>,
    /// For each of those, the last in which the disk may still be paying for what it had by then.
    lingers_until: Vec<i64>,
}

impl Burst {
    pub fn touches(&self, window: i64) -> bool {
        (self.windows[0]..=self.last() + BURST_EDGE_WINDOWS).contains(&window)
    }

    fn last(&self) -> i64 {
        self.windows[self.windows.len() - 1]
    }

    /// Those of its last second up to the window.
    fn at(&self, history: &History, window: i64) -> InBurst {
        let end = self.windows.partition_point(|&own| own <= window).max(1);
        let recent = &self.windows[end.saturating_sub(BURST_GAP_WINDOWS as usize)..end];
        let mut sums = Vec::<(Party, f64)>::new();
        for (party, bytes) in recent.iter().flat_map(|own| &history.written[own].by_party) {
            match sums.iter_mut().find(|known| known.0 == *party) {
                Some(known) => known.1 += bytes,
                None => sums.push((party.clone(), *bytes)),
            }
        }
        let most = sums.iter().map(|one| one.1).fold(0.0, f64::max);
        sums.retain(|one| one.1 >= MAIN_WRITER_SHARE * most);
        let all: f64 = sums.iter().map(|one| one.1).sum();
        InBurst {
            writers: sums.into_iter().map(|(party, bytes)| (party, bytes / all)).collect(),
            lingers_until: self.lingers_until[end - 1],
            is_over: window > self.last() + BURST_EDGE_WINDOWS,
        }
    }
}

fn writing_ns(history: &History, window: i64) -> f64 {
    history.written.get(&window).map_or(0.0, |written| written.in_driver_ns)
}

fn bytes_in(history: &History, window: i64) -> f64 {
    history.written.get(&window).map_or(0.0, |written| written.bytes)
}

/// In order. A burst is seen to begin: the disk was in use before it, with far fewer writes.
pub fn find(history: &History, window_ns: i64) -> Vec<Burst> {
    let (mut quiet, mut runs) = (VecDeque::<f64>::new(), Vec::<Vec<i64>>::new());
    // A disk that is working on a burst may complete nothing for long. Only windows in use are a gap.
    let mut gap = i64::MAX;
    for &window in history.windows.keys() {
        let bytes = bytes_in(history, window);
        let is_far_more = || {
            let mut usual = Vec::from_iter(quiet.iter().copied());
            let (_, median, _) = usual.select_nth_unstable_by(quiet.len() / 2, f64::total_cmp);
            bytes >= WRITE_BURST_FACTOR * *median
        };
        if quiet.len() >= LEAST_QUIET_WINDOWS && bytes >= least_bytes(window_ns) && is_far_more() {
            match runs.last_mut() {
                Some(run) if gap <= BURST_GAP_WINDOWS => run.push(window),
                _ => runs.push(vec![window]),
            }
            gap = 0;
        } else {
            gap = gap.saturating_add(1);
        }
        // Writes that go on, and that the disk takes with ease, become what is usual.
        let is_old = runs.last().is_some_and(|run| run.len() > QUIET_WINDOWS);
        if gap > 0 || (is_old && writing_ns(history, window) < SATURATED_SHARE * window_ns as f64) {
            quiet.push_back(bytes);
            quiet.drain(..quiet.len().saturating_sub(QUIET_WINDOWS));
        }
    }
    let burst = |windows: Vec<i64>| {
        let mut bytes = 0.0;
        let lingers_until = Vec::from_iter(windows.iter().map(|&window| {
            bytes += bytes_in(history, window);
            let linger_ns = ((bytes / DRAIN_BYTES_PER_S * 1e9) as i64).min(LONGEST_LINGER_NS);
            window + (linger_ns / window_ns).max(BURST_EDGE_WINDOWS)
        }));
        (bytes >= LEAST_BURST_BYTES).then_some(Burst { windows, lingers_until })
    };
    runs.into_iter().filter_map(burst).collect()
}

/// The windows whose flushes and slowness are charged to a burst's writers.
pub fn by_window(
    bursts: &[Burst],
    history: &History,
    slowdowns: &FxHashMap<i64, Slowdown>,
    window_ns: i64,
) -> BTreeMap<i64, InBurst> {
    let mut found = BTreeMap::new();
    let latest = |window: i64| {
        let begun = bursts.partition_point(|one| one.windows[0] <= window + BURST_EDGE_WINDOWS);
        bursts[..begun].last()
    };
    let all = Vec::from_iter(history.windows.keys().copied());
    let slowdown = |position: usize| slowdowns.get(&all[position]).copied().unwrap_or_default();
    let (slow, well): (Vec<_>, Vec<_>) = (0..all.len()).partition(|&at| slowdown(at).is_slow());
    for window in well.into_iter().map(|position| all[position]) {
        let burst = latest(window - BURST_EDGE_WINDOWS).filter(|burst| burst.touches(window));
        found.extend(burst.map(|burst| (window, burst.at(history, window))));
    }
    for run in slow.chunk_by(|a, b| b - a <= BURST_GAP_WINDOWS as usize) {
        let (before, after) = (&all[..run[0]], &all[run[run.len() - 1] + 1..]);
        let Some(first) = latest(all[run[0]]) else { continue };
        let since_its_end = before.iter().rev().take_while(|&&window| window > first.last());
        let is_of_data = run.iter().any(|&position| slowdown(position).data > 1.0);
        // Under the burst itself, there may be nothing to compare the disk with.
        let begun = all.partition_point(|window| window + BURST_EDGE_WINDOWS < first.windows[0]);
        let was_slow_already = begun >= KEPT_UP_WINDOWS
            && (begun - KEPT_UP_WINDOWS..begun)
                .all(|at| slowdown(at).is_slow() && !found.contains_key(&all[at]));
        if was_slow_already
            || since_its_end.count() > BURST_GAP_WINDOWS as usize
            || was_carried(first, history, [before, after], is_of_data, window_ns)
        {
            continue;
        }
        for window in run.iter().map(|&position| all[position]) {
            let burst = latest(window).map(|burst| burst.at(history, window));
            found.extend(
                burst.filter(|burst| window <= burst.lingers_until).map(|burst| (window, burst)),
            );
        }
    }
    found
}

/// Whether the disk took the same writes well until it turned slow, and either had time to spare
/// then, or took them well again afterwards. Then it is the disk that changed.
fn was_carried(
    burst: &Burst,
    history: &History,
    [before, after]: [&[i64]; 2],
    is_of_data: bool,
    window_ns: i64,
) -> bool {
    let Some(before) = before.last_chunk::<CARRIED_WINDOWS>() else { return false };
    let bytes =
        |windows: &[i64]| windows.iter().map(|&window| bytes_in(history, window)).sum::<f64>();
    let busy_ns: f64 = before.iter().map(|&window| writing_ns(history, window)).sum();
    let was_at_ease = busy_ns < SATURATED_SHARE * (CARRIED_WINDOWS as i64 * window_ns) as f64;
    let goes_on = after.first_chunk::<CARRIED_WINDOWS>().is_some_and(|after| {
        let least = bytes(before) / (2 * CARRIED_WINDOWS) as f64;
        after.iter().all(|&window| bytes_in(history, window) >= least)
    });
    before.iter().all(|window| burst.windows.binary_search(window).is_ok())
        && (goes_on || (was_at_ease && is_of_data))
}
