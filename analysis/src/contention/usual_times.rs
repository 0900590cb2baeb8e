//! How long each kind of request takes one disk at a good time.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::load::{History, Tally};
use super::request_kind::{Op, RequestKind};
use super::thresholds::{ENOUGH_REQUESTS, ENOUGH_UNLOADED_REQUESTS, GOOD_TIME_ONE_IN};

#[derive(Clone, Copy)]
struct Usual {
    /// In the driver, at a good time.
    time_ns: f64,
    /// The same, if any request of the kind found the driver empty. Otherwise it includes queueing.
    unloaded_ns: Option<f64>,
}

#[derive(Default)]
pub struct UsualTimes {
    by_kind: FxHashMap<RequestKind, Usual>,
    /// At the highest throughput seen.
    ns_per_byte: f64,
    cheapest_ns: Option<f64>,
}

impl UsualTimes {
    pub(super) fn of(history: &History, window_ns: i64) -> Self {
        let mut tallies = BTreeMap::<RequestKind, [Vec<Tally>; 2]>::new();
        for of in history.windows.values().flat_map(|load| &load.kinds) {
            let [all, unloaded] = tallies.entry(of.kind).or_default();
            all.push(of.all);
            unloaded.push(of.unloaded);
        }
        let mut usual = FxHashMap::default();
        for (&kind, [all, unloaded]) in &tallies {
            let (loaded_ns, unloaded_ns) = (good_mean(all).unwrap_or(0.0), good_mean(unloaded));
            let is_trusted =
                unloaded.iter().copied().collect::<Tally>().count >= ENOUGH_UNLOADED_REQUESTS;
            let time_ns = unloaded_ns.filter(|_| is_trusted).unwrap_or(loaded_ns).min(loaded_ns);
            let unloaded_ns = unloaded_ns.map(|ns| ns.min(time_ns));
            usual.insert(kind, Usual { time_ns, unloaded_ns });
        }
        // No request should take longer than a larger one, or than the same bytes in smaller ones.
        let measured = usual.clone();
        for (kind, usual) in &mut usual {
            for (other, Usual { time_ns, .. }) in &measured {
                if (RequestKind { size: kind.size, ..*other }) == *kind {
                    let pieces = 1u64 << kind.size.saturating_sub(other.size);
                    usual.time_ns = usual.time_ns.min(time_ns * pieces as f64);
                }
            }
        }
        let most_bytes = history.windows.values().map(|load| load.bytes).fold(1.0, f64::max);
        let data = usual.iter().filter(|(kind, _)| kind.op.is_data());
        Self {
            cheapest_ns: data.filter_map(|(_, usual)| usual.unloaded_ns).reduce(f64::min),
            ns_per_byte: window_ns as f64 / most_bytes,
            by_kind: usual,
        }
    }

    #[inline(always)]
    pub fn time_ns(&self, kind: RequestKind) -> Option<f64> {
        Some(self.by_kind.get(&kind)?.time_ns)
    }

    /// The usual time of a request that finds the driver empty, if any of the kind did.
    pub fn unloaded_ns(&self, kind: RequestKind) -> Option<f64> {
        self.by_kind.get(&kind)?.unloaded_ns
    }

    pub fn is_empty(&self) -> bool {
        self.by_kind.is_empty()
    }

    /// The longest that a small request of those operations usually takes.
    pub fn small_request_ns(&self, is_wanted: impl Fn(Op) -> bool) -> Option<f64> {
        let small = self.by_kind.iter().filter(|(kind, _)| kind.is_small() && is_wanted(kind.op));
        small.map(|(_, usual)| usual.time_ns).reduce(f64::max)
    }

    /// The device time that a request takes from others: its time alone, or that of its bytes at
    /// full speed.
    pub fn cost_ns(&self, kind: RequestKind, bytes: u32) -> i64 {
        let usual = self.by_kind.get(&kind);
        let alone_ns = usual.and_then(|usual| usual.unloaded_ns).or(self.cheapest_ns);
        let alone_ns = alone_ns.or(usual.map(|usual| usual.time_ns)).unwrap_or(0.0);
        let bytes = if kind.op == Op::Other { 0 } else { bytes };
        (alone_ns.max(f64::from(bytes) * self.ns_per_byte) as i64).max(1)
    }
}

/// The mean at a good time, among runs of enough requests.
fn good_mean(windows: &[Tally]) -> Option<f64> {
    let (mut means, mut run) = (Vec::new(), Tally::default());
    for &window in windows {
        run.add(window);
        if run.count >= ENOUGH_REQUESTS {
            means.extend(std::mem::take(&mut run).mean_ns());
        }
    }
    means.sort_by(f64::total_cmp);
    means.get(means.len() / GOOD_TIME_ONE_IN).copied().or(run.mean_ns())
}
