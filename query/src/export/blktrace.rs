//! The block events as one blktrace stream.

use futures::TryStreamExt;
use iorec_blktrace::Writer;

use crate::analyses::events::{self, event_rows};
use crate::analyses::filter::{Filter, Level};
use crate::cli::ExportOptions;
use crate::engine::Engine;
use crate::error::Error;
use crate::output::file::OutputFile;

pub async fn write(engine: &Engine, options: &ExportOptions) -> Result<(), Error> {
    let filter = Filter::new(&options.selection, &engine.recording, Level::Block)?;
    if filter.has_several_hosts {
        return Err(Error::Usage(
            "a blktrace stream does not name a host; choose one with --host".into(),
        ));
    }
    let mut writer = Writer::new(OutputFile::create_binary(&options.out)?);
    let mut batches = engine.run_script(&events::query(&filter)).await?;
    while let Some(batch) = batches.try_next().await? {
        event_rows(&batch).try_for_each(|row| writer.write(&row))?;
    }
    writer.finish()?.finish()
}
