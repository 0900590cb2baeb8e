//! Tells a command or a webhook of each snapshot that is complete.
//!
//! Each has a thread and a short queue of its own, so neither can hold up the recorder or the other.

mod command;
mod message;
mod webhook;

use std::io;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Instant;

pub use self::message::Alert;
use self::webhook::Webhook;
use crate::background;
use crate::notice::Notifier;

const MOST_WAITING: usize = 16;

#[derive(Clone, Default)]
pub struct Options {
    /// For `sh -c`.
    pub command: Option<String>,
    pub webhook: Option<reqwest::Url>,
}

/// Nobody was told of that snapshot.
#[derive(Debug)]
pub struct Untold {
    pub flag: &'static str,
    pub snapshot: String,
    /// It may hold what a server said.
    pub problem: String,
}

struct Line {
    flag: &'static str,
    alerts: SyncSender<Alert>,
    /// It is closed when the thread has ended.
    ended: Receiver<()>,
}

pub struct Alerts {
    lines: Vec<Line>,
    notifier: Notifier<Untold>,
}

impl Alerts {
    /// That starts threads, so privileges must have been dropped.
    pub fn start(options: &Options, priority: i32, notifier: Notifier<Untold>) -> io::Result<Self> {
        let mut alerts = Self { lines: Vec::new(), notifier };
        if let Some(command) = options.command.clone() {
            alerts.add_line("--on-snapshot", priority, move |alert| {
                command::run(&command, alert, command::TIMEOUT)
            })?;
        }
        if let Some(url) = &options.webhook {
            let webhook = Webhook::new(url.clone())?;
            alerts.add_line("--snapshot-webhook", priority, move |alert| webhook.post(alert))?;
        }
        Ok(alerts)
    }

    fn add_line(
        &mut self,
        flag: &'static str,
        priority: i32,
        tell: impl Fn(&Alert) -> io::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        let ((alerts, waiting), (alive, ended)) =
            (mpsc::sync_channel::<Alert>(MOST_WAITING), mpsc::channel());
        let notifier = self.notifier.clone();
        self.lines.push(Line { flag, alerts, ended });
        // A command inherits this, and must not run ahead of the host's own work.
        background::spawn("iorec-alert", priority.max(0), move || {
            let _alive = alive;
            for alert in waiting {
                if let Err(error) = tell(&alert) {
                    notifier.notify(Untold {
                        flag,
                        snapshot: alert.snapshot,
                        problem: error.to_string(),
                    });
                }
            }
        })
    }

    pub fn send(&self, alert: &Alert) {
        for &Line { flag, .. } in
            self.lines.iter().filter(|line| line.alerts.try_send(alert.clone()).is_err())
        {
            let problem = format!("{MOST_WAITING} earlier ones are still waiting");
            self.notifier.notify(Untold { flag, snapshot: alert.snapshot.clone(), problem });
        }
    }

    /// Waits for what is left. A command that is still running by then is left to it.
    pub fn finish(self, deadline: Instant) {
        for ended in Vec::from_iter(self.lines.into_iter().map(|line| line.ended)) {
            let _ = ended.recv_timeout(background::time_until(deadline));
        }
    }
}

#[cfg(test)]
mod tests;
