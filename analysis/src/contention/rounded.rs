//! Turns a wait's shares into the rows of `blame`: whole nanoseconds that add up to the wait.

use std::cmp::Reverse;

use super::party::Party;

/// A victim's smaller shares are added up, or a thousand cgroups would make a million rows a window.
const MAX_AGGRESSORS: usize = 32;
/// The largest of every so many shares give a floor for those that are listed.
const LANES: usize = 2 * MAX_AGGRESSORS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Party(usize),
    Others,
    Nobody,
}

/// For the parties of one disk.
pub struct Rounder {
    are_known: Vec<bool>,
    unknown: usize,
    largest: Vec<(Reverse<i64>, usize)>,
    shares: Vec<(Source, i64)>,
}

impl Rounder {
    pub fn new(parties: &[Party]) -> Self {
        let are_known: Vec<_> = parties.iter().map(|party| party.owner.is_known()).collect();
        let unknown = are_known.iter().filter(|&&is_known| !is_known).count();
        Self { are_known, unknown, largest: Vec::new(), shares: Vec::new() }
    }

    /// The victim's own share comes first.
    pub fn round(&mut self, shares_ns: &[f64], total_ns: i64, victim: usize) -> &[(Source, i64)] {
        let (all_ns, floor_ns) = self.sum_and_floor(shares_ns);
        self.largest.clear();
        for (party, &ns) in shares_ns.iter().enumerate() {
            if ns >= floor_ns && self.are_known[party] && party != victim {
                self.largest.push((Reverse(whole(ns) as i64), party));
            }
        }
        self.largest.sort_unstable();
        let own_ns = whole(shares_ns[victim]) as i64;
        let own = (own_ns > 0 && self.are_known[victim]).then_some((Reverse(own_ns), victim));
        let listed = own.iter().chain(&self.largest).take(MAX_AGGRESSORS);

        let shares = &mut self.shares;
        shares.clear();
        shares.extend(listed.map(|&(Reverse(ns), party)| (Source::Party(party), ns)));
        shares.push((Source::Others, all_ns - shares.iter().map(|(_, ns)| ns).sum::<i64>()));
        let rest_ns = total_ns - all_ns;
        let is_rounding = rest_ns < shares_ns.len() as i64;
        match shares.iter_mut().max_by_key(|(_, ns)| *ns) {
            Some((_, ns)) if is_rounding && *ns > 0 => *ns += rest_ns,
            _ => shares.push((Source::Nobody, rest_ns)),
        }
        shares.retain(|&(_, ns)| ns > 0);
        shares
    }

    /// The sum of the rounded shares, and a share below which none is listed.
    fn sum_and_floor(&self, shares_ns: &[f64]) -> (i64, f64) {
        if shares_ns.len() < LANES {
            return (shares_ns.iter().map(|&ns| whole(ns) as i64).sum(), 0.5);
        }
        let (mut sums, mut peaks) = ([0.0; LANES], [0.0; LANES]);
        for chunk in shares_ns.chunks(LANES) {
            for ((&ns, sum), peak) in chunk.iter().zip(&mut sums).zip(&mut peaks) {
                let ns = whole(ns);
                (*sum, *peak) = (*sum + ns, if ns > *peak { ns } else { *peak });
            }
        }
        // At least as many shares as are listed, or cannot be, reach the peak of this rank.
        let (rank, mut peaks) = (MAX_AGGRESSORS + self.unknown, peaks.map(|ns| ns as i64));
        let least_ns = LANES.checked_sub(rank).map_or(0, |at| *peaks.select_nth_unstable(at).1);
        (sums.iter().map(|&ns| ns as i64).sum(), least_ns.max(1) as f64 - 0.5)
    }
}

/// `ns.round().max(0.0)`, in operations that every processor does on several numbers at once.
#[inline(always)]
fn whole(ns: f64) -> f64 {
    /// From here on, a float has no fraction.
    const SHIFT: f64 = (1u64 << 52) as f64;
    let ns = if ns > 0.0 { ns } else { 0.0 };
    let nearest_even = (ns + SHIFT) - SHIFT;
    nearest_even + if ns - nearest_even == 0.5 { 1.0 } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contention::Role;
    use crate::model::owner::Owner;

    #[test]
    fn the_shares_listed_are_those_of_sorting_them_all() {
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let count = random.usize(1..[5, 70, 1000][seed as usize % 3]);
            let (unknown, present) = (random.f64().powi(8), random.f64() * 1.5);
            let party = |_| {
                let pid = (random.f64() >= unknown).then_some(1);
                Party { owner: Owner { pid, ..Owner::default() }, role: Role::Data }
            };
            let parties: Vec<_> = (0..count).map(party).collect();
            // Quarters in a small range make ties, and halves to round.
            let (most, victim) = (1i64 << random.u32(2..40), random.usize(..count));
            let share = |_| if random.f64() < present { random.i64(-1..most) } else { 0 };
            let shares_ns: Vec<_> = (0..count).map(share).map(|ns| ns as f64 / 4.0).collect();

            let mut all: Vec<_> =
                shares_ns.iter().map(|ns| ns.round() as i64).enumerate().collect();
            let all_ns: i64 = all.iter().map(|(_, ns)| ns).sum();
            all.retain(|&(party, ns)| ns > 0 && parties[party].owner.is_known());
            all.sort_by_key(|&(party, ns)| (party != victim, Reverse(ns)));
            all.truncate(MAX_AGGRESSORS);
            let others_ns = all_ns - all.iter().map(|(_, ns)| ns).sum::<i64>();
            let listed = all.into_iter().map(|(party, ns)| (Source::Party(party), ns));
            let rest = [(Source::Others, others_ns), (Source::Nobody, 5000)];
            let expected: Vec<_> = listed.chain(rest).filter(|&(_, ns)| ns > 0).collect();

            let mut rounder = Rounder::new(&parties);
            assert_eq!(rounder.round(&shares_ns, all_ns + 5000, victim), expected, "seed {seed}");
        }
    }
}
