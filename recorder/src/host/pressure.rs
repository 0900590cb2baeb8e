//! The share of time in which some task waits for I/O, from the kernel's pressure stall information.

use super::read_text;
use crate::error::Error;

const PATH: &str = "/proc/pressure/io";
const WINDOW_NS: i64 = 2_000_000_000;

pub struct Pressure {
    /// When the window began, and the microseconds of waiting until then.
    start: Option<(i64, i64)>,
}

impl Pressure {
    pub fn of_this_host() -> Result<Self, Error> {
        let problem =
            "--snapshot-on pressure needs it; boot with psi=1, on a kernel with CONFIG_PSI";
        waited_micros()
            .map(|_| Self { start: None })
            .ok_or_else(|| Error::file(PATH.as_ref())(problem))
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

fn waited_micros() -> Option<i64> {
    read_text(PATH)?
        .lines()
        .find(|line| line.starts_with("some"))?
        .rsplit_once("total=")?
        .1
        .parse()
        .ok()
}
