//! A file for each command. It hands the flags to the library, and prints what comes back.

mod alignment;
mod breakdown;
mod compare;
mod diagnose;
mod events;
mod explain;
mod export;
mod follow;
mod heatmap;
mod import;
mod incidents;
mod info;
mod latency;
mod neighbours;
mod overlap;
mod report;
mod run;
mod share;
mod shell;
mod sql;
mod tables;
mod throttle;
mod timeline;
mod top;
mod vfs;
mod view;
mod waits;
mod writeback;

use std::io::Write;

use clap::CommandFactory;
use iorec_analysis::error::Error as AnalysisError;

use crate::cli::{Cli, Command};
use crate::error::Error;
use crate::program::Program;

pub async fn run(program: &Program, command: Command) -> Result<(), Error> {
    match command {
        Command::Sql { source, query } => sql::run(program, &source, query).await,
        Command::Shell { source } => shell::run(program, &source).await,
        Command::Tables { table, thinned, format } => {
            tables::print(table.as_deref(), thinned, &mut program.output(format)?).await
        }
        Command::Info { source } => info::run(program, &source).await,
        Command::Events(options) if options.follow => follow::run(program, &options).await,
        Command::Import(options) => import::run(program, &options),
        Command::Events(options) => events::run(program, &options).await,
        Command::Latency(options) => latency::run(program, &options).await,
        Command::Breakdown { scope } => breakdown::run(program, &scope).await,
        Command::Top(options) => top::run(program, &options).await,
        Command::Vfs(options) => vfs::run(program, &options).await,
        Command::Writeback(options) => writeback::run(program, &options).await,
        Command::Throttle(options) => throttle::run(program, &options).await,
        Command::Waits(options) => waits::run(program, &options).await,
        Command::Diagnose { scope, at } => diagnose::run(program, &scope, at.as_deref()).await,
        Command::Incidents(options) => incidents::run(program, &options).await,
        Command::Explain(options) => explain::run(program, &options).await,
        Command::Neighbours(options) => neighbours::run(program, &options).await,
        Command::Overlap(options) => overlap::run(program, &options).await,
        Command::Alignment { scope } => alignment::run(program, &scope).await,
        Command::Compare(options) => compare::run(program, &options).await,
        Command::Heatmap(options) => heatmap::run(program, &options).await,
        Command::Report(options) => report::run(program, &options).await,
        Command::View(options) => view::run(program, &options).await,
        Command::Export(options) => export::run(program, &options).await,
        Command::Share(options) => share::run(program, &options).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "ioquery", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
        Command::Manual { folder } => {
            let written = clap_mangen::generate_to(Cli::command(), &folder);
            Ok(written.map_err(AnalysisError::writing(&folder))?)
        }
    }
}
