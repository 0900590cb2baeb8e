//! Whether a disk's housekeeping, such as discards or a rebuild, is what delayed other I/O.
//!
//! Its share of a wait shows that outright. A disk that is merely slow meanwhile shows it only by
//! being slow with the housekeeping, and not without.

use std::collections::{BTreeMap, BTreeSet};

use super::case::Case;
use super::episode::Episode;
use super::harm::Harm;
use super::inputs::DiskWaits;
use super::scope::Scope;
use super::thresholds::{COINCIDENT_SHARE, EPISODES_APART_NS, NEIGHBOUR_FACTOR};

#[derive(Default)]
pub struct Interference(BTreeMap<Scope, Windows>);

/// Each by its start, and only those in which a task waited for I/O.
#[derive(Default)]
struct Windows {
    with_work: BTreeSet<i64>,
    slow_without_work: BTreeSet<i64>,
    /// The time lost, and the part of that behind the work's own requests.
    harmed: BTreeMap<i64, (f64, f64)>,
}

impl Interference {
    /// For waits during the work, of which `behind_ns` were behind its requests.
    pub fn with_work(&mut self, scope: Scope, at_disk: &DiskWaits, behind_ns: f64) -> Option<Harm> {
        let windows = self.0.entry(scope).or_default();
        windows.with_work.insert(at_disk.window_start_ns);
        let excess_ns = behind_ns + slow_ns(at_disk);
        at_disk.slows(excess_ns, NEIGHBOUR_FACTOR).then(|| {
            let sum = windows.harmed.entry(at_disk.window_start_ns).or_default();
            *sum = (sum.0 + excess_ns, sum.1 + behind_ns);
            at_disk.harm(excess_ns)
        })
    }

    pub fn without_work(&mut self, scope: impl FnOnce() -> Scope, at_disk: &DiskWaits) {
        if at_disk.slows(slow_ns(at_disk), NEIGHBOUR_FACTOR) {
            self.0.entry(scope()).or_default().slow_without_work.insert(at_disk.window_start_ns);
        }
    }

    pub fn merge(&mut self, next: Self) {
        for (scope, next) in next.0 {
            let windows = self.0.entry(scope).or_default();
            windows.with_work.extend(next.with_work);
            windows.slow_without_work.extend(next.slow_without_work);
            windows.harmed.extend(next.harmed);
        }
    }

    pub fn is_significant(&self, episode: &Episode) -> bool {
        let Some(windows) = self.0.get(episode.scope) else { return false };
        let all = episode.total();
        let near = all.since_ns - EPISODES_APART_NS..=all.until_ns + EPISODES_APART_NS;
        let harmed = windows.harmed.range(near.clone()).count() as f64;
        let [with, without] = [&windows.with_work, &windows.slow_without_work]
            .map(|windows| windows.range(near.clone()).count() as f64);
        let coincides = harmed >= COINCIDENT_SHARE * with && without <= COINCIDENT_SHARE * harmed;
        episode.is_costly() && (windows.is_outright(&all) || (coincides && !episode.is_sporadic()))
    }

    /// Whether most of the time was lost behind the work's own requests.
    pub fn is_outright(&self, case: &Case) -> bool {
        self.0.get(case.scope).is_some_and(|windows| windows.is_outright(&case.worst))
    }
}

impl Windows {
    fn is_outright(&self, episode: &Harm) -> bool {
        let first = self.harmed.range(..=episode.since_ns).next_back();
        let first_ns = first.map_or(episode.since_ns, |(&start_ns, _)| start_ns);
        let windows = self.harmed.range(first_ns..=episode.until_ns);
        windows.map(|(_, (lost_ns, behind_ns))| behind_ns - COINCIDENT_SHARE * lost_ns).sum::<f64>()
            > 0.0
    }
}

fn slow_ns(at_disk: &DiskWaits) -> f64 {
    let waits = at_disk.waits;
    waits.to_slow_disk.total_ns + waits.to_slow_flushes.total_ns + waits.slow_in_burst_ns
}
