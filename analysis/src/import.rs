//! Turns other tools' captures into recordings.

use std::path::{Path, PathBuf};

pub use iorec_blktrace::{Options, Report, is_capture};

use crate::environment::{Environment, Job};
use crate::error::Error;
use crate::warning::Warning;

/// `out` must be absent or an empty folder.
pub fn import(
    inputs: &[PathBuf],
    out: &Path,
    options: &Options,
    environment: &Environment,
) -> Result<Report, Error> {
    let mut progress = (environment.on_job)(Job::Import);
    let report =
        iorec_blktrace::import(inputs, out, options, environment.standard_input, &mut |now| {
            progress(now.done, now.total)
        })?;
    environment.warnings.add(report.warnings.iter().cloned().map(Warning::Import));
    Ok(report)
}
