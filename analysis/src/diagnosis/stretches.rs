//! The times that a finding's evidence, and so its summary, are about.

use super::harm::{Harm, total};
use super::thresholds::STRETCHES_APART_NS;

/// Evidence covers this much of an incident, and as much on either side, so that it stays quick.
pub const EVIDENCE_NS: i64 = 60_000_000_000;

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
    let mut all = Vec::<Stretch>::new();
    for harm in episode.iter().filter(|harm| (since_ns..=until_ns).contains(&harm.since_ns)) {
        let (last_ns, until_ns) = (harm.since_ns, harm.until_ns.min(until_ns));
        match all.last_mut() {
            Some(last) if last_ns - last.until_ns <= STRETCHES_APART_NS => {
                (last.last_ns, last.until_ns) = (last_ns, until_ns.max(last.until_ns));
            }
            _ => all.push(Stretch { since_ns: last_ns, last_ns, until_ns }),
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
