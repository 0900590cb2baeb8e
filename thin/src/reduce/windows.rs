//! Joins the windows that are alike, so that a steady hour takes a few and a bad second keeps its own.

use iorec_schema::operation;
use iorec_schema::thinned::{IoTotal, Window};
use rustc_hash::FxHashMap;

use super::grain::Grain;
use crate::piece::Piece;

/// A difference counts for more the longer it lasts, up to this long.
const FULL_WEIGHT_NS: f64 = 4e9;
/// A mean of fewer requests is chance.
const ENOUGH_REQUESTS: f64 = 8.0;
/// A window that is cut by a seal can be this short, and its rates mean nothing.
const SLIVER_NS: f64 = 100e6;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Measure {
    /// Of a disk's reads, of its writes, or of the rest.
    Ios,
    Bytes,
    IoTime,
    MeanLatency,
    Failures,
    /// Of a cgroup.
    Blocked,
    Stalled,
    AtMemoryLimit,
}

impl Measure {
    /// What is too little to matter, for each nanosecond or request, and how much a change matters.
    fn floor_and_weight(self) -> (f64, f64) {
        match self {
            Self::Ios => (50e-9, 0.7),
            Self::Bytes => (2e-3, 0.7),
            Self::IoTime => (0.1, 1.0),
            Self::MeanLatency => (0.5e6, 1.0),
            Self::Failures | Self::AtMemoryLimit => (0.5e-9, 0.5),
            Self::Blocked | Self::Stalled => (0.15, 1.0),
        }
    }
}

/// Sums by measure and by what is measured, each with the number of requests in it.
type Figures = FxHashMap<(Measure, i64), (f64, f64)>;

struct Candidate {
    window: Window,
    figures: Figures,
}

/// Leaves the rows as they are.
pub fn join(piece: &mut Piece, grain: Grain, most_windows: usize) {
    let mut all = candidates(piece);
    let pair = |one: &Candidate, next: &Candidate| {
        let (own_ns, next_ns) = (one.window.dur_ns as f64, next.window.dur_ns as f64);
        let length = (own_ns + next_ns) / grain.longest_window_ns as f64;
        let difference = if own_ns.min(next_ns) < SLIVER_NS { 0.0 } else { difference(one, next) };
        let weight = (own_ns * next_ns / (own_ns + next_ns).max(1.0) / FULL_WEIGHT_NS).min(1.0);
        let is_alike = difference <= grain.alike_factor.ln() && length <= 1.0;
        // Those that are alike come first, and then those whose joining hides least.
        (!is_alike, difference * difference * weight + length * length / 16.0)
    };
    let mut costs = Vec::from_iter(all.windows(2).map(|both| pair(&both[0], &both[1])));
    while let Some(position) = (0..costs.len()).min_by(|&one, &other| {
        costs[one].0.cmp(&costs[other].0).then(costs[one].1.total_cmp(&costs[other].1))
    }) && (!costs[position].0 || all.len() > most_windows)
    {
        let Candidate { window, figures } = all.remove(position + 1);
        all[position].window.dur_ns += window.dur_ns;
        for (key, (sum, count)) in figures {
            add(&mut all[position].figures, key, sum, count);
        }
        costs.remove(position);
        for near in position.saturating_sub(1)..(position + 1).min(costs.len()) {
            costs[near] = pair(&all[near], &all[near + 1]);
        }
    }
    piece.windows = all.into_iter().map(|candidate| candidate.window).collect();
}

fn add(figures: &mut Figures, key: (Measure, i64), sum: f64, count: f64) {
    let known = figures.entry(key).or_default();
    *known = (known.0 + sum, known.1 + count);
}

/// The logarithm of the largest factor between the two, weighted.
fn difference(one: &Candidate, other: &Candidate) -> f64 {
    let keys = one.figures.keys().chain(other.figures.keys());
    let differences = keys.filter_map(|key @ (measure, _)| {
        let (floor, weight) = measure.floor_and_weight();
        let value = |candidate: &Candidate| {
            let (sum, count) = candidate.figures.get(key).copied().unwrap_or_default();
            match measure {
                Measure::MeanLatency => (count >= ENOUGH_REQUESTS).then(|| sum / count + floor),
                _ => Some(sum / candidate.window.dur_ns as f64 + floor),
            }
        };
        Some((value(one)? / value(other)?).ln().abs() * weight)
    });
    differences.fold(0.0, f64::max)
}

fn candidates(piece: &Piece) -> Vec<Candidate> {
    let mut all = vec![Figures::default(); piece.windows.len()];
    let mut numbers = FxHashMap::default();
    let mut number_of = |cgroup| {
        let next = numbers.len() as i64;
        *numbers.entry(cgroup).or_insert(next)
    };
    let cgroups = Vec::from_iter(piece.contexts.iter().map(|row| number_of(row.owners_cgroup())));
    for total in &piece.io_totals {
        let context = &piece.contexts[total.context as usize];
        let class = match &*context.op {
            operation::READ => 0,
            operation::WRITE if !total.has(IoTotal::EMPTY_FLUSH) => 1,
            _ => 2,
        };
        let (figures, what) = (&mut all[piece.window_at(total.ts_ns)], context.disk * 3 + class);
        for (measure, sum) in [
            (Measure::Ios, total.count),
            (Measure::Bytes, total.bytes),
            (Measure::IoTime, total.total_ns),
            (Measure::MeanLatency, total.total_ns),
            (Measure::Failures, total.failed),
        ] {
            add(figures, (measure, what), sum as f64, total.count as f64);
        }
    }
    for row in &piece.wait_totals {
        let figures = &mut all[piece.window_at(row.ts_ns + row.dur_ns / 2)];
        let ns = row.short_ns + row.long_ns + row.runqueue_ns;
        add(figures, (Measure::Blocked, cgroups[row.context as usize]), ns as f64, 0.0);
    }
    for row in &piece.pressure {
        let figures = &mut all[piece.window_at(row.ts_ns)];
        let what = number_of(row.cgroup.as_deref());
        let ns = row.memory_some_ns.unwrap_or(0) + row.cpu_throttled_ns.unwrap_or(0);
        add(figures, (Measure::Stalled, what), ns as f64, 0.0);
        let seconds = row.limit_hits.unwrap_or(0).min((row.dur_ns / 1_000_000_000).max(1));
        add(figures, (Measure::AtMemoryLimit, what), seconds as f64, 0.0);
    }
    let both = piece.windows.iter().cloned().zip(all);
    both.map(|(window, figures)| Candidate { window, figures }).collect()
}
