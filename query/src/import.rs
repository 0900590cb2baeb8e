//! `ioquery import`, and captures that are given as REC.

use std::path::{Path, PathBuf};

use iorec_blktrace::{Options, Report};

use crate::cli::ImportOptions;
use crate::error::Error;
use crate::output::progress::Progress;
use crate::output::text::duration;
use crate::{output, scratch};

pub fn run(options: &ImportOptions) -> Result<(), Error> {
    let mut settings =
        Options { device_names: options.names.iter().cloned().collect(), ..Options::default() };
    settings.host = options.host.clone().unwrap_or(settings.host);
    let Report { events, devices, start_ns, end_ns, .. } =
        import(&options.inputs, &options.out, &settings)?;
    let (length, devices) = (duration((end_ns - start_ns) as f64), devices.join(" "));
    output::report(
        "note",
        format!(
            "imported {events} events over {length} on {devices} into {}",
            options.out.display()
        ),
    );
    Ok(())
}

/// Gives the recording's folder.
pub fn into_scratch(capture: &Path) -> Result<PathBuf, Error> {
    let out = scratch::folder()?.join("recording");
    import(&[capture.to_owned()], &out, &Options::default()).map(|_| out)
}

fn import(inputs: &[PathBuf], out: &Path, settings: &Options) -> Result<Report, Error> {
    let mut progress = Progress::new("importing");
    let report = iorec_blktrace::import(inputs, out, settings, &mut |now| {
        progress.show(now.done, now.total)
    });
    drop(progress);
    let report = report?;
    report.warnings.iter().for_each(|warning| output::report("warning", warning));
    Ok(report)
}
