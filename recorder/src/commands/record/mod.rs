//! `iorec record`: runs a session until a signal, the duration or the command ends it.

mod messages;
mod options;
mod privileges;
mod signals;
mod workload;

use std::process::{ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use self::signals::Signals;
use self::workload::{Workload, exit_code};
use super::error::Error;
use super::flags::{DEFAULT_LAST, RecordFlags};
use super::status::text::line;
use super::systemd::Systemd;
use super::terminal::{self, say};
use crate::control::Server;
use crate::error::SystemError;
use crate::metrics::Listener;
use crate::notice::Notifier;
use crate::record_loop::RecordLoop;
use crate::session::Session;

pub fn run(flags: &RecordFlags) -> Result<ExitCode, Error> {
    let signals = Signals::install().map_err(SystemError::trying_to("handle signals"))?;
    let notifier = Notifier::new(|notice| say!("iorec: {}", messages::describe(notice)));
    let metrics = flags.metrics.map(Listener::bind).transpose()?;
    let mut session = Session::start(&options::session_options(flags), notifier)?;
    let mut control = Server::new(&flags.out);
    if let Err(error) = control.listen() {
        say!(
            "iorec: warning: `iorec status` and `iorec snapshot` will not reach this recorder: {error}"
        );
    }
    if let Some(listener) = &metrics {
        say!("serving metrics at http://{}/metrics", listener.address);
    }
    say!("recording {} into {}", session.description(), flags.out.display());
    if let missing @ [_, ..] = &session.missing_subjects()[..] {
        say!("iorec: this host cannot give {}; `iorec check` says why", missing.join(", "));
    }
    let deadline = flags.duration.and_then(|duration| Instant::now().checked_add(duration));
    let mut workload = Workload::start(&flags.command)?;
    let priority = privileges::raise_priority();
    privileges::drop_privileges(&session.store().folders(), !flags.command.is_empty())
        .map_err(SystemError::trying_to("give up privileges"))?;
    session.start_sampling();
    session.start_helpers(&options::alert_options(flags), metrics, priority)?;
    session.store().start_uploads(priority)?;
    let mut systemd = Systemd::ready();
    let record_loop = RecordLoop::new(&mut session, &mut control);
    let ended = record(flags, record_loop, deadline, &signals, &mut systemd, &mut workload);

    // Whatever ended the loop, what has been recorded is sealed.
    systemd.stopping();
    drop(control);
    let (totals, fault) = session.finish().inspect_err(|_| {
        if let Err(first) = &ended {
            say!("iorec: {first}");
        }
    })?;
    if let Some(upload) = &totals.upload {
        say!("{}", messages::upload_totals(upload));
    }
    say!("{}", messages::totals(&totals));
    let exit_status = ended?.filter(|_| !signals.wants_stop());
    fault.map_or(Ok(exit_status.map_or(ExitCode::SUCCESS, exit_code)), |fault| Err(fault.into()))
}

/// Returns the command's status, if that is what ended.
fn record(
    flags: &RecordFlags,
    mut record_loop: RecordLoop<'_>,
    deadline: Option<Instant>,
    signals: &Signals,
    systemd: &mut Systemd,
    workload: &mut Workload,
) -> Result<Option<ExitStatus>, Error> {
    let shows_status = flags.command.is_empty() && terminal::is_interactive();

    let mut exit_status = None;
    while exit_status.is_none() && !signals.wants_stop() {
        let left = deadline
            .map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
        if left.is_zero() {
            break;
        }
        record_loop.turn(left, |status| {
            if shows_status {
                terminal::show_status(&line(status));
            }
        })?;
        if signals.take_wants_snapshot() {
            match record_loop.session.snapshot(DEFAULT_LAST, Some("SIGUSR1".into())) {
                Ok(folder) => say!("iorec: snapshot {}", folder.display()),
                Err(error) => say!("iorec: warning: no snapshot: {error}"),
            }
        }
        // A new start may get its folder back, where this one cannot.
        if !record_loop.session.store().is_suspended() {
            systemd.ping_watchdog();
        }
        exit_status = workload.status()?;
    }
    Ok(exit_status)
}
