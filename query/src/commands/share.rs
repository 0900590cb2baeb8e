//! `ioquery share`.

use iorec_analysis::share::{self, Bundle};

use crate::cli::{ShareOptions, each};
use crate::error::Error;
use crate::program::Program;

pub async fn run(program: &Program, options: &ShareOptions) -> Result<(), Error> {
    let wanted = share::Options {
        out: options.out.clone(),
        map: options.map.clone(),
        places: (&options.places).into(),
        keep: each(&options.keep),
    };
    let bundle = Bundle::new(&wanted)?;
    let disks = bundle.write(&program.open(&options.recorded)?).await?;
    if !disks.is_empty() {
        let names = disks.iter().map(|disk| &*disk.device).collect::<Vec<_>>().join(", ");
        program
            .messages
            .note(format!("with what is stacked on or beneath them, the devices are {names}"));
    }
    let here = std::env::current_dir().unwrap_or_default();
    let (out, map) =
        (options.out.display(), bundle.map.strip_prefix(here).unwrap_or(&bundle.map).display());
    program.messages.note(format!("send {out}, and keep {map} to yourself: it has the real names"));
    Ok(())
}
