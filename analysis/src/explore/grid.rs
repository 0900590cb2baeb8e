//! The bins of a picture's time axis.

use serde::Serialize;

use crate::model::periods::Periods;
use crate::time::Period;

/// Bins begin at multiples of their length, so that a picture that is moved keeps them.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Grid {
    pub start_us: i64,
    pub bin_us: i64,
    pub count: usize,
    #[serde(skip)]
    bins_per_us: f64,
}

impl Grid {
    pub fn over(period: Period, most: usize) -> Self {
        let (since_us, until_us) = (period.start_ns / 1000, period.end_ns / 1000);
        let length_us = (until_us - since_us) as u64;
        // Aligning them can take one more.
        let bin_us = length_us.div_ceil(most.max(2) as u64 - 1) as i64;
        let start_us = since_us - since_us % bin_us;
        let count = ((until_us - start_us) as u64).div_ceil(bin_us as u64) as usize;
        Self { start_us, bin_us, count, bins_per_us: 1.0 / bin_us as f64 }
    }

    pub fn period(self) -> Period {
        let end_us = self.start_us + self.bin_us * self.count as i64;
        Period { start_ns: self.start_us * 1000, end_ns: end_us * 1000 }
    }

    /// In bins from the start. It is the middle of that microsecond, which no rounding moves across
    /// an edge.
    #[inline]
    pub fn position(self, us: i64) -> f64 {
        ((us - self.start_us) as f64 + 0.5) * self.bins_per_us
    }

    #[inline]
    pub fn length(self, ns: f64) -> f64 {
        ns * (self.bins_per_us / 1000.0)
    }

    /// The positions of its ends.
    pub fn place(self, period: Period) -> (f64, f64) {
        let at = |ns: i64| self.length(ns.saturating_sub(self.start_us * 1000) as f64);
        (at(period.start_ns), at(period.end_ns))
    }

    /// Each bin that the period touches, with the share of the period that is in it.
    pub fn shares(self, period: Period) -> impl Iterator<Item = (usize, f64)> {
        let (from, to) = self.place(period);
        (from.max(0.0) as usize..(to.ceil().max(0.0) as usize).min(self.count))
            .map(move |bin| (bin, (to.min(bin as f64 + 1.0) - from.max(bin as f64)) / (to - from)))
    }

    /// SQL for the start of the bin that holds `ts`.
    pub fn sql(self) -> String {
        format!("date_bin(INTERVAL '{} microseconds', ts)", self.bin_us)
    }
}

/// For each of `N` weights, its mean over the intervals under way in each bin. Adding an interval
/// takes the same time however long it is.
#[derive(Clone)]
pub struct Load<const N: usize = 1> {
    /// For each bin, the sum of those that begin or end there, and the change in the weight of those
    /// that cover it whole.
    bins: Vec<[[f64; N]; 2]>,
}

impl<const N: usize> Load<N> {
    pub fn new(grid: Grid) -> Self {
        Self { bins: vec![[[0.0; N]; 2]; grid.count + 1] }
    }

    /// Takes positions.
    #[inline]
    pub fn add(&mut self, from: f64, to: f64, weights: [f64; N]) {
        let (from, to) = (from.max(0.0), to.min((self.bins.len() - 1) as f64));
        let mut add = |bin: usize, which: usize, factor: f64| {
            let sums = self.bins[bin][which].iter_mut();
            sums.zip(weights).for_each(|(sum, weight)| *sum += weight * factor);
        };
        let (first, last) = (from as u32 as usize, to as u32 as usize);
        if first < last {
            add(first, 0, first as f64 + 1.0 - from);
            add(last, 0, to - last as f64);
            if first + 1 < last {
                add(first + 1, 1, 1.0);
                add(last, 1, -1.0);
            }
        } else if from < to {
            add(first, 0, to - from);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        let own = self.bins.as_flattened_mut().as_flattened_mut().iter_mut();
        own.zip(other.bins.as_flattened().as_flattened()).for_each(|(sum, more)| *sum += more);
    }

    pub fn means(&self, weight: usize) -> Vec<f64> {
        let largest = self.bins.iter().map(|bin| bin[1][weight].abs()).fold(0.0, f64::max);
        let mean = |whole: &mut f64, [part, change]: &[[f64; N]; 2]| {
            *whole += change[weight];
            // What rounding leaves of weights that cancel is no load.
            let whole = if *whole < largest * 1e-10 { 0.0 } else { *whole };
            Some(brief(whole + part[weight]))
        };
        self.bins[..self.bins.len() - 1].iter().scan(0.0, mean).collect()
    }
}

/// In order and apart, from microsecond to microsecond.
pub fn joined(periods: impl Iterator<Item = Period>) -> Vec<[i64; 2]> {
    let all = Periods::from_iter(periods.map(|period| (period.start_ns, period.end_ns)));
    all.each().map(|(start_ns, end_ns)| [start_ns / 1000, (end_ns - 1) / 1000 + 1]).collect()
}

/// To a whole number or six digits, whichever keeps more, so that it is short in JSON.
pub fn brief(value: f64) -> f64 {
    if value.fract() == 0.0 {
        return value;
    }
    let scale = 10_f64.powi((5 - value.abs().log10().floor() as i32).max(0));
    (value * scale).round() / scale
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_microsecond_falls_in_the_bin_that_division_gives() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let start_us = 1_800_000_000_000_000 + random.i64(0..1_000_000);
            let end_us = start_us + (1 << random.u32(0..38)) + random.i64(0..1000);
            let period = Period { start_ns: start_us * 1000, end_ns: end_us * 1000 };
            let grid = Grid::over(period, 400);
            assert!(grid.count <= 400 && grid.period().within(period) == period);
            let edge_us = grid.start_us + random.i64(1..=grid.count as i64) * grid.bin_us;
            for us in [edge_us - 1, edge_us] {
                assert_eq!(grid.position(us) as i64, (us - grid.start_us) / grid.bin_us);
            }
        }
    }

    #[test]
    fn an_interval_counts_in_each_bin_with_the_time_that_it_spends_there() {
        let mut load = Load::new(Grid::over(Period { start_ns: 0, end_ns: 5000 }, 6));
        load.add(-3.0, 0.5, [1.0]);
        load.add(1.25, 3.5, [2.0]);
        load.add(4.5, 9.0, [1.0]);
        load.add(7.0, 9.0, [1.0]);
        assert_eq!(load.means(0), [0.5, 1.5, 2.0, 1.0, 0.5]);
    }
}
