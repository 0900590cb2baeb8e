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
    // So that the page's commands work in any folder. A bucket's address is no file.
    let given = &options.recorded.recording;
    let path = given.canonicalize().unwrap_or_else(|_| given.clone());
    let page = report::page_of(&engine, &selection, path.to_str()).await?;
    program.messages.print_warnings();
    let written = file.write_all(page.as_bytes());
    file.finish(written.map_err(Into::into))
}
