//! Running unattended: privileges, and the service manager.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::thread::{
    CapabilitySet, CapabilitySets, capabilities, set_capabilities, set_no_new_privs,
};
use sd_notify::NotifyState;

use crate::store::folder::check_writable;

/// Attached probes need no privilege. Only if root has to write to another user's folder does it
/// keep the one for that.
pub fn drop_privileges(folders: &[PathBuf]) -> io::Result<()> {
    let keep = |effective, permitted| {
        set_capabilities(
            None,
            CapabilitySets { effective, permitted, inheritable: CapabilitySet::empty() },
        )
    };
    let (none, files) =
        (CapabilitySet::empty(), capabilities(None)?.permitted & CapabilitySet::DAC_OVERRIDE);
    keep(none, files)?;
    let is_own = |folder: &PathBuf| check_writable(Path::new(folder)).is_ok();
    let kept = if folders.iter().all(is_own) { none } else { files };
    keep(kept, kept)?;
    Ok(set_no_new_privs(true)?)
}

/// Speaks systemd's notify protocol, and does nothing where there is no systemd.
pub struct Supervisor {
    watchdog: Option<Duration>,
    last_sign: Instant,
}

impl Supervisor {
    pub fn ready() -> Self {
        notify(NotifyState::Ready);
        Self { watchdog: sd_notify::watchdog_enabled(), last_sign: Instant::now() }
    }

    pub fn show_life(&mut self) {
        if self.watchdog.is_some_and(|limit| self.last_sign.elapsed() >= limit / 4) {
            notify(NotifyState::Watchdog);
            self.last_sign = Instant::now();
        }
    }

    pub fn stopping(&self) {
        notify(NotifyState::Stopping);
    }
}

fn notify(state: NotifyState<'_>) {
    // A manager that does not hear acts on that by itself.
    let _ = sd_notify::notify(&[state]);
}
