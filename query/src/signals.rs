//! Removes the scratch folders when a signal ends the program.

use std::ffi::c_int;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use iorec_analysis::scratch::Scratch;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::low_level::emulate_default_handler;

#[derive(Default)]
pub struct Signals {
    survives_interrupts: Arc<AtomicBool>,
}

impl Signals {
    /// The program still dies of the signal, which is how a shell knows to stop its script.
    pub fn watch(&self, scratch: &Scratch) -> io::Result<()> {
        let fatal = [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal));
        let mut signals = signal_hook::iterator::Signals::new(fatal)?;
        let (scratch, survives) = (scratch.clone(), Arc::clone(&self.survives_interrupts));
        let wait = move || {
            let ends = |&signal: &c_int| signal != SIGINT || !survives.load(Ordering::Relaxed);
            if let Some(signal) = signals.forever().find(ends) {
                scratch.remove_all(|| drop(emulate_default_handler(signal)));
            }
        };
        std::thread::Builder::new().name("signals".into()).spawn(wait).map(drop)
    }

    /// For a prompt, where Ctrl-C only cancels a query.
    pub fn survive_interrupts(&self) {
        self.survives_interrupts.store(true, Ordering::Relaxed);
    }
}

/// As SIGHUP is under nohup, and SIGINT in a script's background job.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: with no new action given, sigaction only fills in `current`, for which zero is valid.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
