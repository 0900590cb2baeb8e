//! Splits harms into episodes, and measures each so that its cause can judge it.

use super::harm::{Harm, heaviest, total};
use super::inputs::UncontendedLatency;
use super::scope::Scope;
use super::thresholds::{
    EPISODES_APART_NS, HOSTS_DELAY_NS, LEAST_LOST_NS, LEAST_ON_END_NS, LEAST_SHARE_OF_EPISODE,
    LEAST_SHARE_STALLED, LEAST_SPORADIC_NS, LEAST_STEADY_WINDOWS, LONG_PAUSE_NS, OUTLIER_GAP_NS,
    OUTLIER_ONE_IN, SLOWER_THAN_ALONE_FACTOR, STEADY_SHARE,
};
use crate::model::owner::Owner;

/// A stretch of one cause's harms with one scope and culprit.
pub struct Episode<'a> {
    pub scope: &'a Scope,
    pub culprit: Option<&'a Owner>,
    /// In order of time, and not empty.
    pub harms: &'a [Harm],
    /// At some time, another cause that can explain this one cost enough to be a finding.
    pub has_other_cause: bool,
    pub window_ns: i64,
    pub uncontended: &'a UncontendedLatency,
}

impl Episode<'_> {
    pub fn total(&self) -> Harm {
        total(self.harms)
    }

    /// The group of owners that was blocked longest, with the total of its harms.
    pub fn main_victim(&self) -> (Owner, Harm) {
        heaviest(self.harms.iter(), |harm| Some(harm.victim.group())).unwrap_or_default()
    }

    /// Whether it cost more than a hiccup does.
    pub fn is_costly(&self) -> bool {
        let length_ns = self.total().length_ns() as f64;
        self.lost_ns() >= LEAST_LOST_NS.max(LEAST_SHARE_OF_EPISODE * length_ns)
    }

    /// Whether it is a few scattered pauses. With no culprit to point at, those could be the
    /// host's own.
    pub fn is_sporadic(&self) -> bool {
        let (windows, (part, whole)) = (self.window_numbers().len() as i64, STEADY_SHARE);
        let is_steady = windows >= LEAST_STEADY_WINDOWS
            && windows * self.window_ns * whole >= self.total().length_ns() * part;
        let has_long_pause = (self.harms.iter())
            .any(|harm| harm.lost_ns >= LONG_PAUSE_NS * harm.windows(self.window_ns) as f64);
        !is_steady && !has_long_pause && self.lost_ns() < LEAST_SPORADIC_NS
    }

    /// Whether a disk only wandered: it added no more to each I/O than a busy host can, and never
    /// for long on end.
    pub fn is_wandering(&self) -> bool {
        let Harm { excess_ns, count, .. } = self.total();
        let starts = self.window_numbers();
        let runs = starts.chunk_by(|one, next| next - one <= 2);
        let longest = runs.map(<[i64]>::len).max().unwrap_or(0) as i64;
        excess_ns < HOSTS_DELAY_NS * count && longest * self.window_ns < LEAST_ON_END_NS
    }

    /// The share of its time, by the clock, that the main victim lost.
    pub fn share_lost(&self) -> f64 {
        self.main_victim().1.lost_ns / self.total().length_ns().max(1) as f64
    }

    pub fn is_mostly_blocked(&self) -> bool {
        self.share_lost() >= LEAST_SHARE_STALLED
    }

    /// Whether the main victim was clearly faster with the disk to itself, or never had it so.
    pub fn is_slower_than_alone(&self) -> bool {
        let (victim, sum) = self.main_victim();
        // A culprit in the victim's group waits behind its own queue, which is no measure of them.
        let is_victim = |culprit| self.harms.iter().any(|harm| harm.victim.is_part_of(culprit));
        let except = self.culprit.filter(|culprit| !is_victim(culprit));
        let alone_ns =
            self.scope.device().and_then(|disk| self.uncontended.mean_ns(disk, &victim, except));
        alone_ns.is_none_or(|ns| sum.total_ns / sum.count >= SLOWER_THAN_ALONE_FACTOR * ns)
    }

    /// Of those that have any harm, in order.
    fn window_numbers(&self) -> Vec<i64> {
        let mut numbers = Vec::new();
        for harm in self.harms {
            let (first, count) =
                (harm.since_ns.div_euclid(self.window_ns), harm.windows(self.window_ns));
            let next = numbers.last().map_or(first, |last| first.max(last + 1));
            numbers.extend(next..first + count);
        }
        numbers
    }

    fn windows(&self) -> impl Iterator<Item = &[Harm]> {
        let window = |harm: &Harm| harm.since_ns.div_euclid(self.window_ns);
        self.harms.chunk_by(move |a, b| window(a) == window(b))
    }

    /// One pause that many victims sat through is still one pause. With a culprit to bear it out, a
    /// program's processes count together, as they may take turns at the disk.
    fn lost_ns(&self) -> f64 {
        let is_same = |one: &Owner, other: &Owner| match self.culprit {
            Some(_) => (&one.cgroup, &one.comm) == (&other.cgroup, &other.comm),
            None => one == other,
        };
        let in_window = |harms: &[Harm]| {
            let of = |victim| harms.iter().filter(move |harm| is_same(&harm.victim, victim));
            let sums = harms.iter().map(|harm| of(&harm.victim).map(|harm| harm.lost_ns).sum());
            total(harms).lost_ns.min(sums.fold(0.0, f64::max))
        };
        self.windows().map(in_window).sum()
    }
}

/// The harms of each episode, in order of time.
pub fn split(mut harms: Vec<Harm>) -> Vec<Vec<Harm>> {
    harms.sort_by_key(|harm| harm.since_ns);
    let (mut episodes, mut until_ns) = (Vec::<Vec<Harm>>::new(), i64::MIN);
    for harm in harms {
        let is_apart = harm.since_ns > until_ns.saturating_add(EPISODES_APART_NS);
        until_ns = until_ns.max(harm.until_ns);
        match episodes.last_mut() {
            Some(episode) if !is_apart => episode.push(harm),
            _ => episodes.push(vec![harm]),
        }
    }
    episodes
}

/// A hiccup some time before or after an episode must not stretch its period.
pub fn drop_outliers(harms: &mut Vec<Harm>) {
    let (all_ns, mut until_ns) = (harms.iter().map(|harm| harm.lost_ns).sum::<f64>(), i64::MAX);
    let (mut first, mut end, mut before_ns) = (0, harms.len(), 0.0);
    for (index, harm) in harms.iter().enumerate() {
        if harm.since_ns.saturating_sub(until_ns) > OUTLIER_GAP_NS {
            if before_ns * OUTLIER_ONE_IN < all_ns {
                first = index;
            } else if (all_ns - before_ns) * OUTLIER_ONE_IN < all_ns {
                end = end.min(index);
            }
        }
        until_ns = if index == 0 { harm.until_ns } else { until_ns.max(harm.until_ns) };
        before_ns += harm.lost_ns;
    }
    harms.truncate(end);
    harms.drain(..first);
}
