//! Speaks systemd's notify protocol, and does nothing where there is no systemd.

use std::time::{Duration, Instant};

use sd_notify::NotifyState;

pub struct Systemd {
    watchdog: Option<Duration>,
    last_ping: Instant,
}

impl Systemd {
    pub fn ready() -> Self {
        notify(NotifyState::Ready);
        Self { watchdog: sd_notify::watchdog_enabled(), last_ping: Instant::now() }
    }

    pub fn ping_watchdog(&mut self) {
        if self.watchdog.is_some_and(|limit| self.last_ping.elapsed() >= limit / 4) {
            notify(NotifyState::Watchdog);
            self.last_ping = Instant::now();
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
