//! A running command, which Python waits for without its lock and without missing Ctrl-C.

use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ioquery::session::{self, Event, Fault};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

/// How often Python's signal handlers get to run.
const BETWEEN_SIGNALS: Duration = Duration::from_millis(50);

/// `None` once it is cancelled.
#[pyclass(frozen, weakref, module = "ioquery._native")]
pub struct Call(Mutex<Option<session::Call>>);

impl From<session::Call> for Call {
    fn from(call: session::Call) -> Self {
        Self(Mutex::new(Some(call)))
    }
}

#[pymethods]
impl Call {
    /// The next event's kind and content, or `None` at the end.
    fn next<'py>(&self, py: Python<'py>) -> PyResult<Option<(&'static str, Bound<'py, PyBytes>)>> {
        let (kind, content) = loop {
            py.check_signals()?;
            match py.detach(|| self.lock().as_ref().map(|call| call.next(BETWEEN_SIGNALS))) {
                Some(Ok(event)) => break parts(event),
                Some(Err(RecvTimeoutError::Timeout)) => {}
                Some(Err(RecvTimeoutError::Disconnected)) => return Ok(None),
                None => break ("cancelled", Vec::new()),
            }
        };
        Ok(Some((kind, PyBytes::new(py, &content))))
    }

    /// It keeps Python's lock, so that a thread in `next` cannot take this one again first.
    fn cancel(&self) {
        *self.lock() = None;
    }
}

impl Call {
    fn lock(&self) -> MutexGuard<'_, Option<session::Call>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn parts(event: Event) -> (&'static str, Vec<u8>) {
    match event {
        Event::Message(text) => ("message", text.into()),
        Event::Text(bytes) => ("text", bytes),
        Event::Table(file) => ("table", file),
        Event::Rows(file) => ("rows", file),
        Event::Failure(Fault::Usage, text) => ("usage error", text.into()),
        Event::Failure(Fault::Recording, text) => ("recording error", text.into()),
        Event::Failure(Fault::Query, text) => ("query error", text.into()),
        Event::Failure(Fault::Other, text) => ("error", text.into()),
    }
}
