//! `ioquery import`.

use iorec_analysis::import::{Options, Report, import};
use iorec_analysis::text::duration;

use crate::cli::ImportOptions;
use crate::error::Error;
use crate::program::Program;

pub fn run(program: &Program, options: &ImportOptions) -> Result<(), Error> {
    let mut settings =
        Options { device_names: options.names.iter().cloned().collect(), ..Options::default() };
    settings.iosnoop_start = options.iosnoop_start.map(Into::into);
    settings.host = options.host.clone().unwrap_or(settings.host);
    let Report { events, devices, start_ns, end_ns, .. } =
        import(&options.inputs, &options.out, &settings, &program.environment)?;
    let (length, devices) = (duration((end_ns - start_ns) as f64), devices.join(" "));
    let out = options.out.display();
    program
        .messages
        .note(format!("imported {events} events over {length} on {devices} into {out}"));
    Ok(())
}
