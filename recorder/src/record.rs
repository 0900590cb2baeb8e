//! `iorec record`: runs a session until a signal, the duration or the command ends it.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use rustix::process::{Pid, Signal, getpriority_process, kill_process, setpriority_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGUSR1};

use crate::cli::{DEFAULT_LAST, RecordOptions};
use crate::control::{Reply, Request, Server};
use crate::error::Error;
use crate::service::{self, Supervisor};
use crate::session::Session;
use crate::status::Meter;
use crate::terminal;

/// The longest sleep between drains. A filling ring ends it early.
const POLL: Duration = Duration::from_millis(100);
/// The same while nothing happens.
const IDLE_POLL: Duration = Duration::from_millis(500);
const NICE: i32 = -15;

pub fn run(options: &RecordOptions) -> Result<ExitCode, Error> {
    let signals = handle_signals().map_err(Error::system("handle signals"))?;
    let mut session = Session::start(options)?;
    let mut control = Server::new(&options.out);
    say!("recording {} into {}", session.subject(), options.out.display());
    if let lacks @ [_, ..] = &session.lacks()[..] {
        say!("iorec: this kernel cannot give {}; `iorec check` says why", lacks.join(", "));
    }
    let deadline = options.duration.and_then(|duration| Instant::now().checked_add(duration));
    let mut workload = Workload::start(options)?;
    let priority = raise_priority();
    // Each thread has privileges of its own, so this comes before there is a second.
    service::drop_privileges(&session.store().folders(), !options.command.is_empty())
        .map_err(Error::system("give up privileges"))?;
    session.store().start_uploads(priority)?;
    let (mut supervisor, mut meter) = (Supervisor::ready(), Meter::new());
    let shows_status = options.command.is_empty() && terminal::is_interactive();

    let mut status = None;
    while status.is_none() && !signals.stop.load(Ordering::Relaxed) {
        let pause = match session.idle_time() {
            Some(idle) if !control.has_clients() => idle.clamp(POLL, IDLE_POLL),
            _ => POLL,
        };
        let left =
            deadline.map_or(pause, |deadline| deadline.saturating_duration_since(Instant::now()));
        if left.is_zero() {
            break;
        }
        let is_called = session.wait(left.min(pause), control.door());
        session.step()?;
        if meter.is_due() {
            let now = meter.measure(session.status());
            control.stay_reachable(session.store().holds_folder());
            if shows_status {
                terminal::show_status(&now.line());
            }
        }
        if is_called || control.has_clients() {
            control.serve(|request| answer(request, &mut session, &meter));
        }
        if signals.snapshot.swap(false, Ordering::Relaxed) {
            match session.snapshot(DEFAULT_LAST, Some("SIGUSR1".into())) {
                Ok(folder) => say!("iorec: snapshot {}", folder.display()),
                Err(error) => say!("iorec: warning: no snapshot: {error}"),
            }
        }
        // A new start may get its folder back, where this one cannot.
        if !session.store().is_suspended() {
            supervisor.show_life();
        }
        status = workload.status()?;
    }

    supervisor.stopping();
    drop(control);
    let totals = session.finish()?;
    if let Some(upload) = &totals.upload {
        let cause = upload.error.as_ref().map(|error| format!(" ({error})")).unwrap_or_default();
        say!(
            "segments uploaded: {}; dropped: {}; left for the next run: {}{cause}",
            upload.sent,
            upload.dropped,
            upload.backlog
        );
    }
    let (segments, size) = (totals.segments, ByteSize(totals.written_bytes));
    let plural = if segments == 1 { "" } else { "s" };
    say!(
        "recorded {} events in {segments} segment{plural} ({size}); {} lost",
        totals.events,
        totals.lost_events
    );
    let stopped = signals.stop.load(Ordering::Relaxed);
    Ok(status.filter(|_| !stopped).map_or(ExitCode::SUCCESS, exit_code))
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

/// Busy CPUs are when a recording matters, and at equal priority the rings then overflow. This
/// comes after the command has started, so that it does not inherit the priority.
/// Returns the one that it had.
fn raise_priority() -> i32 {
    let priority = getpriority_process(None).unwrap_or(0);
    // A priority that the user chose stands. Without CAP_SYS_NICE, so does the default.
    if priority == 0 {
        let _ = setpriority_process(None, NICE);
    }
    priority
}

#[derive(Default)]
struct Signals {
    stop: Arc<AtomicBool>,
    snapshot: Arc<AtomicBool>,
}

fn handle_signals() -> std::io::Result<Signals> {
    let signals = Signals::default();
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

/// As under nohup.
fn ignores_hangup() -> bool {
    // SAFETY: with no new action given, sigaction only fills in `current`, for which zero is valid.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &raw mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}

/// As a shell reports it.
fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    ExitCode::from(code.unwrap_or(1) as u8)
}

/// The command after `--`, if any. It is told to end when the recording does.
struct Workload(Option<Child>);

impl Workload {
    fn start(options: &RecordOptions) -> Result<Self, Error> {
        let Some((program, arguments)) = options.command.split_first() else {
            return Ok(Self(None));
        };
        let child = Command::new(program).args(arguments).spawn();
        Ok(Self(Some(child.map_err(Error::system(format!("run {program:?}")))?)))
    }

    fn status(&mut self) -> Result<Option<ExitStatus>, Error> {
        self.0.as_mut().map_or(Ok(None), |child| {
            child.try_wait().map_err(Error::system("wait for the command"))
        })
    }
}

impl Drop for Workload {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0
            && matches!(child.try_wait(), Ok(None))
        {
            // It is not waited for: on a stuck disk it may never end.
            let _ = kill_process(Pid::from_child(child), Signal::TERM);
        }
    }
}
