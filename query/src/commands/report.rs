//! `ioquery report`.

use std::io::Write;

use iorec_analysis::report;

use crate::cli::ReportOptions;
use crate::error::Error;
use crate::output::OutputFile;
use crate::program::Program;

pub async fn run(program: &Program, options: &ReportOptions) -> Result<(), Error> {
    let engine = program.open_timeline(&options.recorded, None)?;
    engine.recording.require_segments()?;
    let mut file = OutputFile::create(&options.out, &program.environment.scratch)?;
    let selection = (&options.selection).into();
    program.check(&engine, &selection);
    let page = report::page(&engine, &selection).await?;
    program.messages.print_warnings();
    let written = file.write_all(page.as_bytes());
    file.finish(written.map_err(Into::into))
}
