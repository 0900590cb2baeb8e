//! The native part of the Python package. `ioquery/_native.pyi` has its types.

mod call;
mod session;

use std::ffi::OsString;
use std::io::Write;

use pyo3::prelude::*;

/// What a Rust program exits with when it panics.
const PANICKED: u8 = 101;

/// Runs the command, and gives its exit status.
#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| {
        let status = std::panic::catch_unwind(|| ioquery::main(arguments)).unwrap_or(PANICKED);
        // Rust's runtime would do this at the exit, and would ignore a failure too.
        let _ = std::io::stdout().flush();
        status
    })
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_class::<session::Session>()?;
    module.add_class::<call::Call>()
}
