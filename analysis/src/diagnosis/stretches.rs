//! The times that a finding's evidence, and so its summary, are about.

use super::harm::{Harm, total};
use super::thresholds::STRETCHES_APART_NS;
use crate::model::recording::Recording;

/// Evidence covers this much of an incident, and as much on either side, so that it stays quick.
pub const EVIDENCE_NS: i64 = 60_000_000_000;

/// Times in SQL are no finer.
const MICROSECOND_NS: i64 = 1000;

#[derive(Clone, Copy)]
pub struct Stretch {
    pub since_ns: i64,
    /// When the last of its harms began.
    pub last_ns: i64,
    pub until_ns: i64,
}

/// Those of an episode or, of a long one, those around its peak. There is at least one.
pub fn stretches(episode: &[Harm]) -> Vec<Stretch> {
    let Harm { mut since_ns, mut until_ns, .. } = total(episode);
    if until_ns - since_ns > EVIDENCE_NS {
        let peak = episode.iter().max_by_key(|harm| harm.excess_ns as i64);
        since_ns = since_ns.max(peak.map_or(since_ns, |harm| harm.since_ns) - EVIDENCE_NS / 2);
        until_ns = until_ns.min(since_ns + EVIDENCE_NS);
    }
    let shown = episode.iter().filter(|harm| (since_ns..=until_ns).contains(&harm.since_ns));
    joined(shown.map(|harm| (harm.since_ns, harm.since_ns, harm.until_ns.min(until_ns))))
}

/// The same in the thinned past: all of the episode, in whole windows.
pub fn in_windows(episode: &[Harm], past: &Recording, host: &str) -> Vec<Stretch> {
    let pieces = Vec::from_iter(past.segments().filter(|piece| piece.host() == host));
    let window_at = |ns: i64| {
        let begun = pieces.partition_point(|piece| piece.period().start_ns <= ns);
        pieces[begun.saturating_sub(1)].window_at(ns)
    };
    let mut spans = Vec::from_iter(episode.iter().map(|harm| {
        let [first, last] = [harm.since_ns, harm.until_ns - 1].map(window_at);
        // A few waits just before a bad time do not make a long good one part of it.
        let is_lead =
            harm.until_ns > first.end_ns && 4 * (first.end_ns - harm.since_ns) < first.length_ns();
        let since_ns = if is_lead { harm.since_ns } else { first.start_ns.min(harm.since_ns) };
        (since_ns, harm.since_ns, last.end_ns.max(harm.until_ns) - MICROSECOND_NS)
    }));
    spans.sort_unstable();
    joined(spans.into_iter())
}

/// From each harm's start as shown, its own start, and its end.
fn joined(spans: impl Iterator<Item = (i64, i64, i64)>) -> Vec<Stretch> {
    let mut all = Vec::<Stretch>::new();
    for (since_ns, last_ns, until_ns) in spans {
        match all.last_mut() {
            Some(last) if since_ns - last.until_ns <= STRETCHES_APART_NS => {
                (last.last_ns, last.until_ns) =
                    (last_ns.max(last.last_ns), until_ns.max(last.until_ns));
            }
            _ => all.push(Stretch { since_ns, last_ns, until_ns }),
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND_NS: i64 = 1_000_000_000;

    #[test]
    fn bursts_are_told_from_the_quiet_between_them() {
        let harm = |second| Harm::of_wait(Default::default(), second * SECOND_NS, SECOND_NS);
        let found = stretches(&[0, 1, 4, 30, 31].map(harm));
        let seconds = found.iter().map(|one| [one.since_ns, one.until_ns].map(|ns| ns / SECOND_NS));
        assert_eq!(Vec::from_iter(seconds), [[0, 5], [30, 32]]);
    }
}
