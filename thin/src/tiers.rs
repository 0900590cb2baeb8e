//! How coarse the past is at each age.

use crate::reduce::Grain;

const SECOND_NS: i64 = 1_000_000_000;
const MINUTE_NS: i64 = 60 * SECOND_NS;
const HOUR_NS: i64 = 60 * MINUTE_NS;
pub const DAY_NS: i64 = 24 * HOUR_NS;

/// Less leaves a busy host too little to diagnose, and more takes too much memory to merge.
const PIECE_BYTES: (u64, u64) = (256 << 10, 3 << 20);

pub struct Tier {
    /// Pieces are joined that begin within the same multiple of this.
    pub span_ns: i64,
    /// Once the last of them is this old.
    pub age_ns: i64,
    /// Windows are joined whose figures differ by no more than this factor.
    alike_factor: f64,
    /// Up to this length, unless there is no room for so many.
    longest_window_ns: i64,
    /// A piece gets no more than one part in this many of the budget.
    one_in: u64,
}

pub const TIERS: [Tier; 4] = [
    Tier {
        span_ns: MINUTE_NS,
        age_ns: 0,
        alike_factor: 1.25,
        longest_window_ns: 30 * SECOND_NS,
        one_in: 64,
    },
    Tier {
        span_ns: 10 * MINUTE_NS,
        age_ns: 10 * MINUTE_NS,
        alike_factor: 1.35,
        longest_window_ns: 2 * MINUTE_NS,
        one_in: 32,
    },
    Tier {
        span_ns: HOUR_NS,
        age_ns: HOUR_NS,
        alike_factor: 1.5,
        longest_window_ns: 5 * MINUTE_NS,
        one_in: 24,
    },
    Tier {
        span_ns: 6 * HOUR_NS,
        age_ns: DAY_NS,
        alike_factor: 2.0,
        longest_window_ns: 30 * MINUTE_NS,
        one_in: 24,
    },
];

impl Tier {
    pub fn grain(&self, budget_bytes: u64) -> Grain {
        Grain {
            alike_factor: self.alike_factor,
            longest_window_ns: self.longest_window_ns,
            bytes: (budget_bytes / self.one_in)
                .clamp(PIECE_BYTES.0, PIECE_BYTES.1)
                .min(budget_bytes / 4),
        }
    }
}
