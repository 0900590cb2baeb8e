//! Turns other tools' captures into recordings.

use std::path::{Path, PathBuf};

use iorec_blktrace::Destination;
pub use iorec_blktrace::{IosnoopStart, Options, Report, is_capture};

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
    let Environment { scratch, standard_input, .. } = environment;
    // The recording is made in scratch space, which is cleared however the program ends.
    scratch.sweep(out);
    let scratch_in = |parent: &Path| scratch.folder_in(parent).map_err(|error| error.cause);
    let destination = Destination::with_scratch(out, scratch_in)?;
    let (folder, recording) = (destination.scratch_folder(), destination.recording());
    folder.stand_for(out);
    let mut progress = (environment.on_job)(Job::Import);
    let report =
        iorec_blktrace::import(inputs, &recording, options, *standard_input, &mut |now| {
            progress(now.done, now.total)
        })?;
    folder.publish(|| destination.publish())?;
    environment.warnings.add(report.warnings.iter().cloned().map(Warning::Import));
    Ok(report)
}
