//! How far a disk's speed wanders when nothing is wrong.

use super::thresholds::{
    FENCE_MARGIN, FENCE_SPREADS, GOOD_TIME_ONE_IN, LEAST_WANDER, MOST_WANDER, SPREAD_SEED_WINDOWS,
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
        let mut count = (factors.len() / GOOD_TIME_ONE_IN).max(SPREAD_SEED_WINDOWS);
        // With so few, the good times are not known to be among them.
        if factors.len() < 2 * SPREAD_SEED_WINDOWS || factors[count - 1] > MOST_WANDER {
            return Self { typical: 1.0, fence: 1.0 };
        }
        loop {
            let [low, median, high] = [1, 2, 3].map(|part| factors[count * part / 4].max(1.0));
            let fence = high * (high / low).powf(FENCE_SPREADS).max(FENCE_MARGIN);
            let within = factors.partition_point(|&factor| factor <= fence);
            if within <= count {
                let typical = if median < LEAST_WANDER { 1.0 } else { median.min(MOST_WANDER) };
                return Self { typical, fence: fence.min(typical * MOST_WANDER * FENCE_MARGIN) };
            }
            count = within;
        }
    }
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
}
