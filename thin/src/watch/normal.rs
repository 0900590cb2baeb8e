//! What one signal has been, with the recent past weighing most.

/// Buckets go from this up, with so many to each doubling.
const LEAST_NS: f64 = 16e3;
const BUCKETS_IN_A_DOUBLING: f64 = 4.0;
const BUCKETS: usize = 72;
/// All weights are halved when they come to this many windows, which is about half an hour's.
const MEMORY_WINDOWS: f32 = 2048.0;

pub struct Normal {
    weights: [f32; BUCKETS],
    pub windows: f32,
}

impl Default for Normal {
    fn default() -> Self {
        Self { weights: [0.0; BUCKETS], windows: 0.0 }
    }
}

impl Normal {
    pub fn learn(&mut self, ns: f64) {
        let bucket = ((ns / LEAST_NS).max(1.0).log2() * BUCKETS_IN_A_DOUBLING).round() as usize;
        self.weights[bucket.min(BUCKETS - 1)] += 1.0;
        self.windows += 1.0;
        if self.windows >= MEMORY_WINDOWS {
            self.weights.iter_mut().for_each(|weight| *weight /= 2.0);
            self.windows /= 2.0;
        }
    }

    /// The time that this share of the windows kept within. `None` before the first.
    pub fn quantile_ns(&self, share: f32) -> Option<f64> {
        let mut left = share * self.windows;
        let bucket = self.weights.iter().position(|&weight| {
            left -= weight;
            weight > 0.0 && left <= 0.0
        })?;
        Some(LEAST_NS * (bucket as f64 / BUCKETS_IN_A_DOUBLING).exp2())
    }
}
