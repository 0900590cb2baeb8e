//! A flight recorder for Linux storage. The interface is the `iorec` command.

/// Prints a line on standard error. Unlike `eprintln!`, it survives a closed terminal or pipe.
macro_rules! say {
    ($($argument:tt)*) => {
        $crate::terminal::say(&format!($($argument)*))
    };
}

mod check;
mod cli;
mod collect;
mod control;
mod error;
mod host;
mod kernel;
mod record;
mod service;
mod session;
mod snapshot;
mod status;
mod store;
mod terminal;
mod token;
mod triggers;
mod upload;

use std::io::Write;
use std::process::ExitCode;

use clap::CommandFactory;

use crate::cli::{Cli, Command};
use crate::error::Error;

/// Runs `iorec` with the process's arguments.
pub fn main() -> ExitCode {
    let done = |()| ExitCode::SUCCESS;
    let result = match cli::parse().command {
        Command::Record(options) => record::run(&options),
        Command::Check => Ok(check::run()),
        Command::Status { out, format } => status::run(&out, format).map(done),
        Command::Snapshot(options) => snapshot::run(&options).map(done),
        Command::Collect(options) => collect::run(&options).map(done),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "iorec", &mut script);
            std::io::stdout()
                .write_all(&script)
                .map_err(Error::system("print the script"))
                .map(done)
        }
        Command::Manual { folder } => clap_mangen::generate_to(Cli::command(), &folder)
            .map_err(Error::file(&folder))
            .map(done),
    };
    result.unwrap_or_else(|error| {
        say!("iorec: {error}");
        ExitCode::FAILURE
    })
}
