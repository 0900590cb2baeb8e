//! How far a long job is, on standard error.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

/// A terminal has one line that changes, and a log gets a line now and then.
pub struct Progress {
    activity: &'static str,
    is_terminal: bool,
    last: Instant,
    has_shown: bool,
}

impl Progress {
    pub fn new(activity: &'static str) -> Self {
        Self {
            activity,
            is_terminal: io::stderr().is_terminal(),
            last: Instant::now(),
            has_shown: false,
        }
    }

    pub fn show(&mut self, done: u64, total: u64) {
        let (pause, end) = if self.is_terminal { (250, '\r') } else { (10_000, '\n') };
        if self.last.elapsed() >= Duration::from_millis(pause) {
            let percent = 100.0 * done as f64 / total.max(1) as f64;
            // With standard error gone, the job can still finish.
            let _ = write!(io::stderr(), "ioquery: {}: {percent:3.0}%{end}", self.activity);
            (self.last, self.has_shown) = (Instant::now(), true);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_terminal && self.has_shown {
            let _ = write!(io::stderr(), "{:40}\r", "");
        }
    }
}
