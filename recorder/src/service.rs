//! Running unattended: privileges, and the service manager.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::thread::{
    CapabilitySet, CapabilitySets, capabilities, set_capabilities, set_no_new_privs,
};
use sd_notify::NotifyState;

use crate::store::folder::check_writable;

/// Attached probes need no privilege. Root keeps only those to write to another user's folder, and
/// to end a command that may change its user, if it has such.
pub fn drop_privileges(folders: &[PathBuf], has_command: bool) -> io::Result<()> {
    let keep = |effective, permitted| {
        set_capabilities(
            None,
            CapabilitySets { effective, permitted, inheritable: CapabilitySet::empty() },
        )
    };
    let (none, held) = (CapabilitySet::empty(), capabilities(None)?.permitted);
    keep(none, held)?;
    let mut kept = if has_command { held & CapabilitySet::KILL } else { none };
    if folders.iter().any(|folder| check_writable(folder).is_err()) {
        kept |= held & CapabilitySet::DAC_OVERRIDE;
    }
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
