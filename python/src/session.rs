//! An open recording.

use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::sync::Once;

use ioquery::session;
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;

use crate::call::Call;

#[pyclass(frozen, module = "ioquery._native")]
pub struct Session {
    session: ManuallyDrop<session::Session>,
    /// A forked child must leave the scratch folders to this process.
    owner: u32,
}

#[pymethods]
impl Session {
    #[new]
    fn new() -> PyResult<Self> {
        // Each panic becomes an exception. This module has its own copy of Rust's library, so the
        // hook is not that of any other.
        static SILENCE: Once = Once::new();
        SILENCE.call_once(|| std::panic::set_hook(Box::new(|_| {})));
        let session = session::Session::new().map_err(|it| PyOSError::new_err(it.to_string()))?;
        Ok(Self { session: ManuallyDrop::new(session), owner: std::process::id() })
    }

    fn open(&self, flags: Vec<OsString>) -> PyResult<Call> {
        Ok(self.session.open(flags)?.into())
    }

    fn run(&self, arguments: Vec<OsString>) -> PyResult<Call> {
        Ok(self.session.run(arguments)?.into())
    }

    fn sql(&self, flags: Vec<OsString>, sql: String, is_repeat: bool) -> PyResult<Call> {
        Ok(self.session.sql(flags, sql, is_repeat)?.into())
    }

    fn close(&self, py: Python<'_>) {
        if self.owner == std::process::id() {
            py.detach(|| self.session.close());
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.owner == std::process::id() {
            // SAFETY: nothing uses it after this.
            unsafe { ManuallyDrop::drop(&mut self.session) }
        }
    }
}
