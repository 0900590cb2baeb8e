//! The record loop: sleeps, drains the probes, and answers the control socket. Its caller decides
//! when it ends.

mod meter;

use std::time::Duration;

use self::meter::Meter;
use crate::control::{Reply, Request, Server};
use crate::session::{Error, Session};
use crate::status::Status;

/// The longest sleep between drains. A filling ring ends it early.
const POLL: Duration = Duration::from_millis(100);
/// The same while nothing happens.
const IDLE_POLL: Duration = Duration::from_millis(500);

pub struct RecordLoop<'a> {
    pub session: &'a mut Session,
    control: &'a mut Server,
    meter: Meter,
}

impl<'a> RecordLoop<'a> {
    pub fn new(session: &'a mut Session, control: &'a mut Server) -> Self {
        Self { session, control, meter: Meter::new() }
    }

    /// Goes round once, sleeping for at most `limit` or until a signal comes. About once a second
    /// it passes the status to `progress`.
    pub fn turn(&mut self, limit: Duration, progress: impl FnOnce(&Status)) -> Result<(), Error> {
        let Self { session, control, meter } = self;
        let pause = match session.idle_time() {
            Some(idle) if !control.has_clients() => idle.clamp(POLL, IDLE_POLL),
            _ => POLL,
        };
        let has_connection = session.wait(limit.min(pause), control.listening_socket());
        session.step()?;
        if meter.is_due() {
            let status = meter.measure(session.status());
            control.stay_reachable(session.store().holds_folder());
            session.post_status(&status);
            progress(&status);
        }
        if has_connection || control.has_clients() {
            control.serve(|request| answer(request, session, meter));
        }
        Ok(())
    }
}

fn answer(request: Request, session: &mut Session, meter: &Meter) -> Reply {
    match request {
        Request::Status => Reply::Status(Box::new(meter.complete(session.status()))),
        Request::Snapshot { last, note } => match session.snapshot(last, note) {
            Ok(folder) => Reply::Snapshot(
                folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            ),
            Err(error) => Reply::Failed(error.to_string()),
        },
    }
}
