//! `ioquery export`.

use iorec_analysis::engine::Engine;
use iorec_analysis::export::{Format, blktrace, perfetto, tables};
use iorec_analysis::model::selection::{Places, Selection};

use crate::cli::{ExportFormat, ExportOptions};
use crate::error::Error;
use crate::output::OutputFile;
use crate::program::Program;

pub async fn run(program: &Program, options: &ExportOptions) -> Result<(), Error> {
    let selection = Selection::from(&options.selection);
    let scratch = &program.environment.scratch;
    match options.format {
        ExportFormat::Parquet => write_tables(program, options, selection, Format::Parquet).await,
        ExportFormat::Csv => write_tables(program, options, selection, Format::Csv).await,
        ExportFormat::Arrow => write_tables(program, options, selection, Format::Arrow).await,
        ExportFormat::Blktrace => {
            let stream = blktrace::Stream::new(&open_for_one_file(program, options)?, &selection)?;
            let mut file = OutputFile::create_binary(&options.out, scratch)?;
            let written = stream.write(&mut file).await;
            file.finish(written)
        }
        ExportFormat::Perfetto => {
            let trace =
                perfetto::Trace::new(&open_for_one_file(program, options)?, &selection).await?;
            program.messages.print_warnings();
            let mut file = OutputFile::create(&options.out, scratch)?;
            let written = trace.write(&mut file).await;
            file.finish(written)
        }
    }
}

async fn write_tables(
    program: &Program,
    options: &ExportOptions,
    selection: Selection,
    format: Format,
) -> Result<(), Error> {
    if selection.is_by_process() || selection.is_by_cgroup() {
        return Err(Error::usage(
            "tables are exported with everyone's I/O; for --cgroup, --pod, --pid and the like, use `ioquery sql REC QUERY --format parquet`",
        ));
    }
    if options.out.as_os_str() == "-" {
        return Err(Error::usage(
            "tables are exported to a folder; `ioquery sql` writes one to standard output",
        ));
    }
    let wanted = tables::Options {
        format,
        tables: tables::chosen(&options.tables)?,
        places: Places { hosts: selection.hosts, devices: selection.devices },
        is_incremental: options.incremental,
    };
    let files = tables::write(&program.open(&options.recorded)?, &wanted, &options.out).await?;
    program.messages.note(format!("wrote {files} files of tables to {}", options.out.display()));
    Ok(())
}

fn open_for_one_file(program: &Program, options: &ExportOptions) -> Result<Engine, Error> {
    if options.incremental || !options.tables.is_empty() {
        return Err(Error::usage("--table and --incremental are for parquet, csv and arrow"));
    }
    let engine = program.open(&options.recorded)?;
    program.check(&engine, &(&options.selection).into());
    Ok(engine)
}
