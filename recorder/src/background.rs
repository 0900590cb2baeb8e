//! Threads that do what may be slow, away from the one that drains the rings.

use std::time::{Duration, Instant};
use std::{io, thread};

/// `priority` is the thread's nice value, which what it starts inherits.
pub fn spawn(name: &str, priority: i32, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let started = thread::Builder::new().name(name.into()).spawn(move || {
        // It is no worse for keeping the drain's.
        let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), priority);
        work();
    });
    started.map(drop)
}

pub fn time_until(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now())
}
