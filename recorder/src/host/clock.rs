//! The run's steady clock: the monotonic clock that the probes read, plus one fixed offset.
//!
//! `bpf_ktime_get_ns` takes no account of time namespaces:
//! <https://github.com/gregkh/linux/blob/v6.12.122/kernel/bpf/helpers.c#L173-L177>

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// Smaller changes in the wall clock's offset are the jitter of measuring it.
const STEP_NS: i64 = 1_000_000;

#[derive(Clone, Copy)]
pub struct Clock {
    pub offset_ns: i64,
    /// How far this process's time namespace is ahead of the kernel's own monotonic clock.
    namespace_ns: i64,
}

impl Clock {
    pub fn start() -> Self {
        let offsets = std::fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
        let clock = Self { offset_ns: 0, namespace_ns: namespace_offset_ns(&offsets).unwrap_or(0) };
        Self { offset_ns: clock.wall_offset_ns(), ..clock }
    }

    pub fn monotonic_ns(self) -> u64 {
        (read_ns(ClockId::Monotonic) - self.namespace_ns) as u64
    }

    pub fn steady_ns(self, monotonic_ns: u64) -> i64 {
        monotonic_ns as i64 + self.offset_ns
    }

    pub fn now_ns(self) -> i64 {
        self.steady_ns(self.monotonic_ns())
    }

    /// How far the wall clock has been stepped, or the host suspended, since the run began.
    pub fn wall_drift_ns(self, previous_ns: i64) -> i64 {
        let drift_ns = self.wall_offset_ns() - self.offset_ns;
        if (drift_ns - previous_ns).abs() < STEP_NS { previous_ns } else { drift_ns }
    }

    /// The best of a few readings, as any one may be interrupted.
    fn wall_offset_ns(self) -> i64 {
        let reading = |_| {
            let before = self.monotonic_ns() as i64;
            let wall = read_ns(ClockId::Realtime);
            let after = self.monotonic_ns() as i64;
            (after - before, wall - before.midpoint(after))
        };
        (0..4).map(reading).min().map_or(0, |(_, offset_ns)| offset_ns)
    }
}

/// Any length that does not fit is as good as for ever, and can still be added to a time.
pub fn nanoseconds(length: Duration) -> i64 {
    length.as_nanos().min(i64::MAX as u128 / 2) as i64
}

fn read_ns(clock: ClockId) -> i64 {
    let time = clock_gettime(clock);
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

fn namespace_offset_ns(offsets: &str) -> Option<i64> {
    let line = offsets.lines().find_map(|line| line.strip_prefix("monotonic"))?;
    let mut numbers = line.split_whitespace().map(|number| number.parse::<i64>().ok());
    Some(numbers.next()?? * 1_000_000_000 + numbers.next()??)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_time_namespace_is_allowed_for() {
        let offsets = "monotonic         -12     500\nboottime    7   0\n";
        assert_eq!(super::namespace_offset_ns(offsets), Some(-11_999_999_500));
    }
}
