//! The `ioquery` command: flags and printing, over the library `iorec-analysis`.

mod cli;
mod commands;
mod error;
mod kept;
mod opening;
mod output;
mod program;
pub mod session;
mod signals;

use std::ffi::OsString;

use crate::error::Error;
use crate::program::Program;

/// Runs `ioquery` as all that this process does, and gives its exit status. The first argument is
/// the program's name.
pub fn main(arguments: Vec<OsString>) -> u8 {
    let command = cli::parse(arguments).command;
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
            1
        }
        _ => 0,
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
