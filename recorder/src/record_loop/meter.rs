//! Completes a status with the rates, and with the recorder's own use of the host.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use crate::host::text::read_text;
use crate::status::Status;

const SAMPLE_EVERY: Duration = Duration::from_secs(1);
/// Rates are over this many samples.
const SAMPLES: usize = 5;

pub struct Meter {
    /// Times, with the events, bytes and CPU seconds until then.
    samples: VecDeque<(Instant, [f64; 3])>,
}

impl Meter {
    pub fn new() -> Self {
        Self { samples: [(Instant::now(), [0.0, 0.0, cpu_seconds()])].into() }
    }

    pub fn is_due(&self) -> bool {
        self.samples.back().is_none_or(|(time, _)| time.elapsed() >= SAMPLE_EVERY)
    }

    pub fn measure(&mut self, status: Status) -> Status {
        let status = self.complete(status);
        self.samples.push_back((Instant::now(), totals(&status)));
        if self.samples.len() > SAMPLES {
            self.samples.pop_front();
        }
        status
    }

    pub fn complete(&self, status: Status) -> Status {
        let pages = read_text("/proc/self/statm")
            .and_then(|sizes| sizes.split(' ').nth(1)?.parse::<u64>().ok());
        let resident_bytes = pages.unwrap_or(0) * rustix::param::page_size() as u64;
        let status = Status {
            pid: std::process::id(),
            cpu_seconds: cpu_seconds(),
            resident_bytes,
            ..status
        };
        let ((since, before), now) = (self.samples[0], totals(&status));
        let rate = |index: usize| (now[index] - before[index]) / since.elapsed().as_secs_f64();
        Status {
            events_per_second: rate(0),
            written_bytes_per_second: rate(1),
            cpu_percent: 100.0 * rate(2),
            ..status
        }
    }
}

fn totals(status: &Status) -> [f64; 3] {
    [status.events as f64, status.written_bytes as f64, status.cpu_seconds]
}

fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}
