//! How far a long job is, on standard error.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use iorec_analysis::environment::{Job, Progress};

use super::messages::Messages;

pub fn start(job: Job, messages: &Messages) -> Progress {
    let activity = match job {
        Job::Import => "importing",
        Job::Export => "exporting",
        // A diagnosis makes several, so the share of one would mislead.
        Job::Pass => return Box::new(|_, _| {}),
    };
    let (mut meter, messages) = (Meter::new(activity), messages.clone());
    Box::new(move |done, total| {
        messages.print_urgent_warnings();
        meter.show(done, total);
    })
}

/// A terminal has one line that changes, and a log gets a line now and then.
struct Meter {
    activity: &'static str,
    is_terminal: bool,
    last: Instant,
    has_shown: bool,
}

impl Meter {
    fn new(activity: &'static str) -> Self {
        Self {
            activity,
            is_terminal: io::stderr().is_terminal(),
            last: Instant::now(),
            has_shown: false,
        }
    }

    fn show(&mut self, done: u64, total: u64) {
        let (pause, end) = if self.is_terminal { (250, '\r') } else { (10_000, '\n') };
        if self.last.elapsed() >= Duration::from_millis(pause) {
            let percent = 100.0 * done as f64 / total.max(1) as f64;
            // With standard error gone, the job can still finish.
            let _ = write!(io::stderr(), "ioquery: {}: {percent:3.0}%{end}", self.activity);
            (self.last, self.has_shown) = (Instant::now(), true);
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if self.is_terminal && self.has_shown {
            let _ = write!(io::stderr(), "{:40}\r", "");
        }
    }
}
