//! A flight recorder for Linux storage. The interface is the `iorec` command.

/// Prints a line on standard error. Unlike `eprintln!`, it survives a closed terminal or pipe.
macro_rules! say {
    ($($argument:tt)*) => {{
        use std::io::Write as _;
        let _ = std::io::stderr().write_all(format!("{}\n", format_args!($($argument)*)).as_bytes());
    }};
}

mod check;
mod cli;
mod error;
mod folder;
mod host;
mod kernel;
mod record;
mod session;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::{Cli, Command};

/// Runs `iorec` with the process's arguments.
pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Record(options) => record::run(&options),
        Command::Check => Ok(check::run()),
    };
    result.unwrap_or_else(|error| {
        say!("iorec: {error}");
        ExitCode::FAILURE
    })
}
