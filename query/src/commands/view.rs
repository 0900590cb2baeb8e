//! `ioquery view`.

use std::io::{self, Write};

use iorec_analysis::explore::Explorer;
use iorec_analysis::model::recording::Recording;
use iorec_viewer::Server;

use crate::cli::ViewOptions;
use crate::error::Error;
use crate::program::Program;

pub async fn run(program: &Program, options: &ViewOptions) -> Result<(), Error> {
    let ViewOptions { recorded, listen } = options;
    let refused = |cause| Error::usage(format!("cannot listen on {listen}: {cause}"));
    let server = Server::bind(listen).await.map_err(refused)?;
    let recording = Recording::open(&recorded.source(), &program.environment_for(recorded))?;
    let explorer = Explorer::new(recording)?;
    program.messages.print_warnings();

    writeln!(io::stdout(), "{}", server.url()?)?;
    let address = server.address()?;
    match address.ip().is_loopback() {
        true => program.messages.note(format!(
            "open that address in a browser; Ctrl-C ends the viewer\n\
             From another machine, first run: ssh -N -L {}:{address} THIS_HOST",
            address.port()
        )),
        false => program.messages.warn(
            "other machines can connect, and nothing is encrypted; an SSH tunnel to loopback is safer",
        ),
    }
    Ok(server.serve(explorer, recorded.recording.to_string_lossy().into_owned()).await?)
}
