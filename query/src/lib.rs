//! The `ioquery` command: flags and printing, over the library `iorec-analysis`.

mod cli;
mod commands;
mod error;
mod output;
mod program;
mod signals;

use std::process::ExitCode;

use crate::error::Error;
use crate::program::Program;

/// Runs `ioquery` with the process's arguments.
pub fn main() -> ExitCode {
    let command = cli::parse().command;
    silence_caught_panics();
    let program = Program::new();
    let watched = program.signals.watch(&program.environment.scratch);
    let runtime = watched.and_then(|()| tokio::runtime::Runtime::new());
    let result = runtime.map_err(Error::from).and_then(|runtime| {
        let result = runtime.block_on(commands::run(&program, command));
        // After a LIMIT or a closed pipe, scans may still be running.
        iorec_analysis::shutdown::in_background(runtime);
        result
    });
    program.finish();
    match result {
        Err(error) if !error.is_closed_pipe() => {
            program.messages.error(error);
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Those panics are caught and reported as a damaged file or a failed query.
fn silence_caught_panics() {
    let default = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !iorec_segment::is_decoding() && !iorec_analysis::engine::is_in_query() {
            default(panic);
        }
    }));
}
