//! `iorec record`: runs a session until a signal, the duration or the command ends it.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use rustix::process::{Pid, Signal, getpriority_process, kill_process, setpriority_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use crate::cli::RecordOptions;
use crate::error::Error;
use crate::session::Session;

/// The longest sleep between drains. A filling ring ends it early.
const POLL: Duration = Duration::from_millis(100);
const NICE: i32 = -15;

pub fn run(options: &RecordOptions) -> Result<ExitCode, Error> {
    let stop = handle_signals().map_err(Error::system("handle signals"))?;
    let mut session = Session::start(options)?;
    say!("recording {} into {}", session.subject(), options.out.display());
    if let lacks @ [_, ..] = &session.lacks()[..] {
        say!("iorec: this kernel cannot give {}; `iorec check` says why", lacks.join(", "));
    }
    let deadline = options.duration.and_then(|duration| Instant::now().checked_add(duration));
    let mut workload = Workload::start(options)?;
    raise_priority();

    let mut status = None;
    while status.is_none() && !stop.load(Ordering::Relaxed) {
        let left =
            deadline.map_or(POLL, |deadline| deadline.saturating_duration_since(Instant::now()));
        if left.is_zero() {
            break;
        }
        session.wait(left.min(POLL));
        session.step()?;
        status = workload.status()?;
    }

    let totals = session.finish()?;
    let (segments, size) = (totals.segments, ByteSize(totals.bytes));
    let plural = if segments == 1 { "" } else { "s" };
    say!(
        "recorded {} events in {segments} segment{plural} ({size}); {} lost",
        totals.events,
        totals.lost
    );
    let stopped = stop.load(Ordering::Relaxed);
    Ok(status.filter(|_| !stopped).map_or(ExitCode::SUCCESS, exit_code))
}

/// Busy CPUs are when a recording matters, and at equal priority the rings then overflow. This
/// comes after the command has started, so that it does not inherit the priority.
fn raise_priority() {
    // A priority that the user chose stands. Without CAP_SYS_NICE, so does the default.
    if getpriority_process(None) == Ok(0) {
        let _ = setpriority_process(None, NICE);
    }
}

fn handle_signals() -> std::io::Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    let hangup = (!ignores_hangup()).then_some(SIGHUP);
    for signal in [SIGINT, SIGTERM].into_iter().chain(hangup) {
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    // Having a handler at all is what cuts the sleep short when the command ends.
    signal_hook::flag::register(SIGCHLD, Arc::default())?;
    Ok(stop)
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
