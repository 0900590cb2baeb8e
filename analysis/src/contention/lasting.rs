//! Finds when a disk was only somewhat slower, but steadily and for long.
//!
//! One such window says nothing. Many in a row under the same load do, if the disk's other windows
//! keep well clear of them.

use super::load::Load;
use super::request_kind::Op;
use super::thresholds::{
    COMPARABLE_ONE_IN, ENOUGH_OTHER_WINDOWS, GROWN_QUEUE_FACTOR, HOSTS_DELAY_NS, LASTING_FACTOR,
    LASTING_GAP_WINDOWS, LASTING_NS, LASTING_REQUESTS, LASTING_SHARE, LOAD_MARGIN, MARKED_FACTOR,
    MARKED_NS, MOST_HASTENED, SAME_WRITE_SHARE,
};

/// A window whose load the disk also had at a good time.
#[derive(Clone, Copy)]
pub struct Compared {
    pub window: i64,
    pub requests: f64,
    /// How many times longer they took than then.
    pub factor: f64,
    /// What that added to each.
    pub delay_ns: f64,
    /// Whether that is more than a busy CPU.
    pub is_felt: bool,
}

/// Whether two loads are of the same work, whatever their rate.
pub fn is_same_work(one: &Load, other: &Load) -> bool {
    let figures = |load: &Load| {
        let count = load.total().count;
        (load.bytes / count, 1.0 - load.of(|op| op == Op::Read).count / count)
    };
    let [(bytes, writes), (other_bytes, other_writes)] = [one, other].map(figures);
    bytes <= LOAD_MARGIN * other_bytes
        && (writes - other_writes).abs() <= SAME_WRITE_SHARE
        && one.depth() <= LOAD_MARGIN * GROWN_QUEUE_FACTOR * other.depth()
}

/// Those of the windows, which are in order, that belong to such a time.
pub fn among(all: &[Compared], window_ns: i64) -> Vec<Compared> {
    let is_slow = |one: &Compared| one.factor >= LASTING_FACTOR && one.is_felt;
    let slow = Vec::from_iter(all.iter().copied().filter(is_slow));
    let runs = slow.chunk_by(|a, b| b.window - a.window <= LASTING_GAP_WINDOWS + 1);
    let windows_of = |run: &[Compared]| run[run.len() - 1].window - run[0].window + 1;
    // A window with another mix of work says nothing either way.
    let compared_in = |run: &[Compared]| {
        let [first, end] = [run[0].window, run[run.len() - 1].window + 1]
            .map(|window| all.partition_point(|one| one.window < window));
        &all[first..end]
    };
    let is_long = |run: &[Compared]| {
        // The further it is from chance, the sooner it counts.
        let excess = (quartiles(&sorted_factors(run.iter()))[1] - 1.0) / (LASTING_FACTOR - 1.0);
        (windows_of(run) * window_ns) as f64 * excess.min(MOST_HASTENED) >= LASTING_NS as f64
    };
    let may_be_marked = |run: &[Compared]| {
        let marked =
            run.iter().filter(|one| one.factor >= MARKED_FACTOR && one.delay_ns >= HOSTS_DELAY_NS);
        marked.count() as i64 * window_ns >= MARKED_NS
    };
    let runs = Vec::from_iter(runs.filter(|run| {
        (is_long(run) || may_be_marked(run))
            && run.len() as f64 >= LASTING_SHARE * compared_in(run).len() as f64
            && run.len() as f64 * COMPARABLE_ONE_IN >= windows_of(run) as f64
            && run.iter().map(|one| one.requests).sum::<f64>() >= LASTING_REQUESTS
    }));
    let is_outside = |one: &&Compared| {
        runs.iter().all(|run| !(run[0].window..=run[run.len() - 1].window).contains(&one.window))
    };
    let others = sorted_factors(all.iter().filter(is_outside));
    if others.len() < ENOUGH_OTHER_WINDOWS {
        return Vec::new();
    }
    let stands_out = |run: &&[Compared]| {
        let own = sorted_factors(run.iter());
        let [[low, median, _], [_, usual, high]] = [&own, &others].map(|all| quartiles(all));
        let least = if is_long(run) { LASTING_FACTOR } else { MARKED_FACTOR };
        median >= least * usual && low - high >= high - usual
    };
    runs.into_iter().filter(stands_out).flatten().copied().collect()
}

fn sorted_factors<'a>(windows: impl Iterator<Item = &'a Compared>) -> Vec<f64> {
    let mut factors = Vec::from_iter(windows.map(|one| one.factor));
    factors.sort_by(f64::total_cmp);
    factors
}

fn quartiles(sorted: &[f64]) -> [f64; 3] {
    [1, 2, 3].map(|quarter| sorted[sorted.len() * quarter / 4])
}
