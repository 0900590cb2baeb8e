//! `ioquery export`.

mod blktrace;
pub mod cut;
mod destination;
pub mod manifest;
pub mod origin;
mod perfetto;
mod pieces;
pub mod tables;

pub use self::pieces::table_file;
use self::tables::Plan;
use crate::cli::{ExportFormat, ExportOptions, Places};
use crate::engine::Engine;
use crate::error::Error;
use crate::output;

pub async fn run(options: &ExportOptions) -> Result<(), Error> {
    let format = match options.format {
        ExportFormat::Parquet => "parquet",
        ExportFormat::Csv => "csv",
        ExportFormat::Arrow => "arrow",
        ExportFormat::Blktrace => {
            return blktrace::write(&open_for_one_file(options)?, options).await;
        }
        ExportFormat::Perfetto => {
            return perfetto::write(&open_for_one_file(options)?, options).await;
        }
    };
    let selection = &options.selection;
    if !(selection.cgroups.is_empty() && selection.pids.is_empty() && selection.comms.is_empty()) {
        return Err(Error::Usage(
            "tables are exported with everyone's I/O; for --cgroup, --pid or --comm, use `ioquery sql REC QUERY --format parquet`".into(),
        ));
    }
    if options.out.as_os_str() == "-" {
        return Err(Error::Usage(
            "tables are exported to a folder; `ioquery sql` writes one to standard output".into(),
        ));
    }
    let plan = Plan {
        format,
        tables: tables::chosen(&options.tables)?,
        places: Places { hosts: selection.hosts.clone(), devices: selection.devices.clone() },
        is_incremental: options.incremental,
    };
    let files = tables::write(&Engine::open(&options.recorded)?, &plan, &options.out).await?;
    output::report("note", format!("wrote {files} files of tables to {}", options.out.display()));
    Ok(())
}

fn open_for_one_file(options: &ExportOptions) -> Result<Engine, Error> {
    if options.incremental || !options.tables.is_empty() {
        return Err(Error::Usage(
            "--table and --incremental are for parquet, csv and arrow".into(),
        ));
    }
    let engine = Engine::open(&options.recorded)?;
    engine.require_segments().map(|()| engine)
}
