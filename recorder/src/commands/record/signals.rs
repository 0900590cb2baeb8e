//! The signals that a recorder answers to.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGUSR1};

#[derive(Default)]
pub struct Signals {
    stop: Arc<AtomicBool>,
    snapshot: Arc<AtomicBool>,
}

impl Signals {
    pub fn install() -> std::io::Result<Self> {
        let signals = Self::default();
        let hangup = (!ignores_hangup()).then_some(SIGHUP);
        for signal in [SIGINT, SIGTERM].into_iter().chain(hangup) {
            signal_hook::flag::register(signal, Arc::clone(&signals.stop))?;
        }
        signal_hook::flag::register(SIGUSR1, Arc::clone(&signals.snapshot))?;
        // Having a handler at all is what cuts the sleep short when the command ends.
        signal_hook::flag::register(SIGCHLD, Arc::default())?;
        // A file size limit then makes a write fail, and does not end the recorder.
        signal_hook::flag::register(libc::SIGXFSZ, Arc::default())?;
        Ok(signals)
    }

    pub fn wants_stop(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// Whether a snapshot has been asked for since the last call.
    pub fn take_wants_snapshot(&self) -> bool {
        self.snapshot.swap(false, Ordering::Relaxed)
    }
}

/// As under nohup.
fn ignores_hangup() -> bool {
    // SAFETY: with no new action given, sigaction only fills in `current`, for which zero is valid.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &raw mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
