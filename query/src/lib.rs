//! SQL and analyses over iorec recordings. The interface is the `ioquery` command.

mod analyses;
mod cli;
mod contention;
mod diagnosis;
mod engine;
mod error;
mod export;
mod import;
mod link;
mod output;
mod overlaps;
mod pair;
mod percentile;
mod recording;
mod report;
mod scratch;
mod share;
mod shell;
mod sql;
mod tables;
mod time;

use std::io::{Read, Write};
use std::process::ExitCode;

use clap::CommandFactory;

use crate::cli::{Cli, Command};
use crate::engine::Engine;
use crate::error::Error;
use crate::output::Output;

/// Runs `ioquery` with the process's arguments.
pub fn main() -> ExitCode {
    let command = cli::parse().command;
    silence_parquet_panics();
    let result = tokio::runtime::Runtime::new().map_err(Error::Output).and_then(|runtime| {
        let result = runtime.block_on(run(command));
        // After a LIMIT or a closed pipe, scans may still be running.
        runtime.shutdown_background();
        result
    });
    scratch::remove_all();
    match result {
        Err(error) if !error.is_closed_pipe() => {
            output::report("error", &error);
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

async fn run(command: Command) -> Result<(), Error> {
    match command {
        Command::Sql { source, query } => {
            let query = if query == "-" { read_standard_input()? } else { query };
            let engine = Engine::open(&source.recorded)?;
            let mut output = Output::stdout(source.format)?;
            output.print(engine.run_script(&query).await?).await
        }
        Command::Shell { source } => {
            shell::run(&Engine::open(&source.recorded)?, source.format).await
        }
        Command::Tables { table, format } => {
            tables::describe::print(table.as_deref(), &mut Output::stdout(format)?).await
        }
        Command::Info { source } => analyses::info::run(&source).await,
        Command::Events(options) if options.follow => analyses::follow::run(&options).await,
        Command::Events(options) => analyses::events::run(&options).await,
        Command::Import(options) => import::run(&options),
        Command::Latency(options) => analyses::latency::run(&options).await,
        Command::Breakdown { scope } => analyses::breakdown::run(&scope).await,
        Command::Top(options) => analyses::top::run(&options).await,
        Command::Vfs(options) => analyses::vfs::run(&options).await,
        Command::Writeback(options) => analyses::writeback::run(&options).await,
        Command::Throttle(options) => analyses::throttle::run(&options).await,
        Command::Diagnose { scope } => analyses::diagnose::run(&scope).await,
        Command::Explain(options) => analyses::explain::run(&options).await,
        Command::Neighbours(options) => analyses::neighbours::run(&options).await,
        Command::Overlap(options) => analyses::overlap::run(&options).await,
        Command::Alignment { scope } => analyses::alignment::run(&scope).await,
        Command::Compare(options) => analyses::compare::run(&options).await,
        Command::Heatmap(options) => analyses::heatmap::run(&options).await,
        Command::Report(options) => report::run(&options).await,
        Command::Export(options) => export::run(&options).await,
        Command::Share(options) => share::run(&options).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "ioquery", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
        Command::Manual { folder } => {
            clap_mangen::generate_to(Cli::command(), &folder).map_err(Error::writing(&folder))
        }
    }
}

fn read_standard_input() -> Result<String, Error> {
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).map_err(|cause| Error::Input(cause.to_string()))?;
    String::from_utf8(bytes)
        .map_err(|_| Error::Input("it is not UTF-8 text; save it as UTF-8".into()))
}

/// Those panics are caught and reported as a damaged file.
fn silence_parquet_panics() {
    let default = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !iorec_segment::is_decoding() {
            default(panic);
        }
    }));
}
