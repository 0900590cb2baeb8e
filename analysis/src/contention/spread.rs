//! How far a disk's speed wanders when nothing is wrong.

use super::thresholds::{
    FENCE_MARGIN, FENCE_SPREADS, GOOD_TIME_ONE_IN, LEAST_SLOWDOWN_FACTOR, LEAST_WANDER,
    MOST_WANDER, SPREAD_SEED_WINDOWS,
};

/// In times of what the disk took at a good time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub typical: f64,
    /// The most that is still ordinary.
    pub fence: f64,
}

impl Spread {
    /// From each window's factor. The bad times may be the majority, so the ordinary ones are
    /// gathered from the best upwards, until a gap.
    pub fn of(mut factors: Vec<f64>) -> Self {
        factors.sort_by(f64::total_cmp);
        let unknown = Self { typical: 1.0, fence: 1.0 };
        // With so few, the good times are not known to be among them.
        if factors.len() < 2 * SPREAD_SEED_WINDOWS {
            return unknown;
        }
        let (mut count, mut spread) = (seed(&factors), unknown);
        if factors[count - 1] > MOST_WANDER {
            return unknown;
        }
        loop {
            let [low, median, high] = [1, 2, 3].map(|part| factors[count * part / 4].max(1.0));
            // No healthy disk is typically so slow: a bad time's edges have bridged the gap.
            if median > MOST_WANDER * FENCE_MARGIN {
                return spread;
            }
            let fence = high * (high / low).powf(FENCE_SPREADS).max(FENCE_MARGIN);
            let typical = if median < LEAST_WANDER { 1.0 } else { median.min(MOST_WANDER) };
            spread = Self { typical, fence: fence.min(typical * MOST_WANDER * FENCE_MARGIN) };
            let within = factors.partition_point(|&factor| factor <= fence);
            if within <= count {
                return spread;
            }
            count = within;
        }
    }
}

/// How many of the best to begin with. A good time can have fewer windows than a seed, which then
/// ends at the gap. One window alone could be luck.
fn seed(sorted: &[f64]) -> usize {
    let is_gap = |&at: &usize| sorted[at] >= LEAST_SLOWDOWN_FACTOR * sorted[at - 1].max(1.0);
    let before_gap = (2..SPREAD_SEED_WINDOWS).find(is_gap).unwrap_or(SPREAD_SEED_WINDOWS);
    before_gap.max(sorted.len() / GOOD_TIME_ONE_IN)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Evenly from 1 to `most`, on a scale of ratios.
    fn wandering(count: u32, most: f64) -> impl Iterator<Item = f64> {
        (0..count).map(move |step| most.powf(f64::from(step) / f64::from(count)))
    }

    #[test]
    fn a_disk_that_wanders_is_ordinary_throughout() {
        let Spread { typical, fence } = Spread::of(wandering(200, 4.0).collect());
        assert!((typical - 2.0).abs() < 0.05 && fence > 4.0, "{typical} {fence}");
    }

    #[test]
    fn bad_times_stand_out_though_they_are_most_of_the_recording() {
        let bad = wandering(170, 2.0).map(|factor| 5.0 * factor);
        let Spread { typical, fence } = Spread::of(wandering(30, 1.3).chain(bad).collect());
        assert!(typical == 1.0 && fence < 2.0, "{typical} {fence}");
    }

    #[test]
    fn the_shortest_good_time_is_enough_for_a_mild_bad_one_to_stand_out() {
        let bad = wandering(25, 1.5).map(|factor| 3.0 * factor);
        let Spread { typical, fence } = Spread::of(wandering(3, 1.2).chain(bad).collect());
        assert!(typical == 1.0 && fence < 2.0, "{typical} {fence}");
    }

    #[test]
    fn windows_on_the_edge_of_a_bad_time_do_not_make_it_ordinary() {
        let edges = [&[][..], &[3.1], &[3.1, 3.8], &[1.9, 3.7], &[1.5, 2.5, 3.5]];
        let good_times = (3..8).flat_map(|good| edges.map(|edges| (good, edges)));
        // A hiccup can spoil one of the shortest good time's three windows.
        for (good, edges) in good_times.chain([(2, &[3.1, 3.8][..])]) {
            let bad = wandering(24, 3.0).map(|factor| 7.0 * factor);
            let all = wandering(good, 1.1).chain(edges.iter().copied()).chain(bad);
            let Spread { fence, .. } = Spread::of(all.collect());
            assert!(fence < 7.0, "{good} good, {edges:?}: {fence}");
        }
    }

    #[test]
    fn a_ramp_with_no_gap_does_not_make_a_very_slow_disk_typical() {
        let bad = wandering(24, 1.5).map(|factor| 12.0 * factor);
        let Spread { fence, .. } =
            Spread::of([1.0, 1.0, 1.9, 3.7, 7.0].into_iter().chain(bad).collect());
        assert!(fence < 12.0, "{fence}");
    }
}
