//! The commands. Nothing else prints, exits, handles signals or reads flags.

mod check;
mod collect;
mod config;
mod environment;
mod error;
mod flags;
mod record;
mod snapshot;
mod status;
mod systemd;
mod terminal;

use std::io::Write;
use std::process::ExitCode;

use clap::CommandFactory;

use self::error::Error;
use self::flags::{Cli, Command};
use self::terminal::say;
use crate::error::{FileError, SystemError};

/// Runs `iorec` with the process's arguments.
pub fn main() -> ExitCode {
    run(config::parse().command).unwrap_or_else(|error| {
        say!("iorec: {error}");
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Result<ExitCode, Error> {
    match command {
        Command::Record(flags) => return record::run(&flags),
        Command::Check => return Ok(check::run()),
        Command::Status { out, format } => status::run(&out, format)?,
        Command::Snapshot(flags) => snapshot::run(&flags)?,
        Command::Collect(flags) => collect::run(&flags)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "iorec", &mut script);
            std::io::stdout()
                .write_all(&script)
                .map_err(SystemError::trying_to("print the script"))?;
        }
        Command::Manual { folder } => {
            clap_mangen::generate_to(Cli::command(), &folder).map_err(FileError::at(&folder))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
