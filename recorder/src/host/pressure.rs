//! The share of time in which some task waits for I/O, from the kernel's pressure stall information.

use super::error::Error;
use super::text::read_text;

const PATH: &str = "/proc/pressure/io";
const WINDOW_NS: i64 = 2_000_000_000;

pub struct Pressure {
    /// When the window began, and the microseconds of waiting until then.
    start: Option<(i64, i64)>,
}

impl Pressure {
    pub fn of_this_host() -> Result<Self, Error> {
        waited_micros().map(|_| Self { start: None }).ok_or(Error::NoPressure { path: PATH })
    }

    /// At the end of each window: when it began, and the percentage.
    pub fn read(&mut self, now_ns: i64) -> Option<(i64, i64)> {
        if self.start.is_some_and(|(start_ns, _)| now_ns - start_ns < WINDOW_NS) {
            return None;
        }
        let waited = waited_micros()?;
        let (start_ns, before) = self.start.replace((now_ns, waited))?;
        Some((start_ns, ((waited - before) * 100_000 / (now_ns - start_ns)).min(100)))
    }
}

/// `psi_show` writes the line:
/// <https://github.com/gregkh/linux/blob/v6.12.122/kernel/sched/psi.c#L1247-L1290>
fn waited_micros() -> Option<i64> {
    read_text(PATH)?
        .lines()
        .find(|line| line.starts_with("some"))?
        .rsplit_once("total=")?
        .1
        .parse()
        .ok()
}
