//! One command, on a thread of its own, so that its caller can stop waiting at any moment.

use std::any::Any;
use std::cell::OnceCell;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use iorec_analysis::environment::{Job, Progress};
use tokio::sync::watch;

use crate::error::{Error, Fault};
use crate::output::{Channel, Event};
use crate::program::Program;

/// As much as the command's main thread has.
const STACK_BYTES: usize = 8 << 20;

thread_local! {
    /// It closes when this thread's call is dropped.
    static WANTED: OnceCell<watch::Receiver<()>> = const { OnceCell::new() };
}

/// Dropping it cancels the command.
pub struct Call {
    events: Receiver<Event>,
    _wanted: watch::Sender<()>,
}

impl Call {
    pub(super) fn start(
        program: impl FnOnce(Channel) -> Program,
        work: impl AsyncFnOnce(&Program) -> Result<(), Error> + Send + 'static,
    ) -> io::Result<Self> {
        let ((channel, events), (wanting, wanted)) = (Channel::new(), watch::channel(()));
        let (program, (detached, is_detached)) = (program(channel), mpsc::channel::<()>());
        let thread = std::thread::Builder::new().name("ioquery".into()).stack_size(STACK_BYTES);
        drop(thread.spawn(move || {
            // It must not end while it is being detached: see `iorec_analysis::shutdown`.
            let _ = is_detached.recv();
            let outcome = catch_unwind(AssertUnwindSafe(|| run(&program, work, wanted)));
            match outcome {
                Ok(Ok(())) => program.messages.print_warnings(),
                Ok(Err(error)) => program.messages.fail(error.fault(), error),
                Err(panic) => program.messages.fail(Fault::Other, describe(&*panic)),
            }
        })?);
        drop(detached);
        Ok(Self { events, _wanted: wanting })
    }

    /// It is disconnected once the command has ended.
    pub fn next(&self, patience: Duration) -> Result<Event, RecvTimeoutError> {
        self.events.recv_timeout(patience)
    }
}

fn run(
    program: &Program,
    work: impl AsyncFnOnce(&Program) -> Result<(), Error>,
    mut wanted: watch::Receiver<()>,
) -> Result<(), Error> {
    WANTED.with(|own| drop(own.set(wanted.clone())));
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        tokio::select! {
            result = work(program) => result,
            _ = wanted.changed() => Ok(()),
        }
    })
}

/// A long job awaits nothing, so a cancelled one is unwound from its next report of progress.
pub(super) fn watch_job(_: Job) -> Progress {
    let wanted = WANTED.with(|own| own.get().cloned());
    Box::new(move |_, _| {
        if wanted.as_ref().is_some_and(|wanted| wanted.has_changed().is_err()) {
            resume_unwind(Box::new("cancelled"));
        }
    })
}

fn describe(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
    format!("ioquery has a bug: {}", text.unwrap_or("it panicked"))
}
