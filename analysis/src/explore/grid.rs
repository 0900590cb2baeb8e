//! The bins of a picture's time axis.

use serde::Serialize;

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

/// How many intervals are under way in each bin, on average. Adding one takes the same time
/// however long it is.
#[derive(Clone)]
pub struct Load {
    /// For each bin, the time in it of those that begin or end there, and the change in the number
    /// of those that cover the rest whole.
    bins: Vec<(f64, f64)>,
}

impl Load {
    pub fn new(grid: Grid) -> Self {
        Self { bins: vec![(0.0, 0.0); grid.count + 1] }
    }

    /// Takes positions.
    #[inline]
    pub fn add(&mut self, from: f64, to: f64, weight: f64) {
        let (from, to) = (from.max(0.0), to.min((self.bins.len() - 1) as f64));
        if from < to {
            let (first, last) = (from as usize, to as usize);
            if first == last {
                self.bins[first].0 += weight * (to - from);
            } else {
                self.bins[first].0 += weight * (first as f64 + 1.0 - from);
                self.bins[first + 1].1 += weight;
                self.bins[last].0 += weight * (to - last as f64);
                self.bins[last].1 -= weight;
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (own, more) in self.bins.iter_mut().zip(&other.bins) {
            *own = (own.0 + more.0, own.1 + more.1);
        }
    }

    pub fn means(&self) -> Vec<f64> {
        let mean = |whole: &mut f64, (part, change): &(f64, f64)| {
            *whole += change;
            // What rounding leaves of weights that cancel is no load.
            Some(if *whole + part < 1e-9 { 0.0 } else { brief(*whole + part) })
        };
        self.bins[..self.bins.len() - 1].iter().scan(0.0, mean).collect()
    }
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
        load.add(-3.0, 0.5, 1.0);
        load.add(1.25, 3.5, 2.0);
        load.add(4.5, 9.0, 1.0);
        load.add(7.0, 9.0, 1.0);
        assert_eq!(load.means(), [0.5, 1.5, 2.0, 1.0, 0.5]);
    }
}
