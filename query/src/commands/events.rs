//! `ioquery events`.

use iorec_analysis::analyses::events;

use super::run::Run;
use super::timeline::{Timeline, require_one_host};
use crate::cli::EventsOptions;
use crate::error::Error;
use crate::program::Program;

pub async fn run(program: &Program, options: &EventsOptions) -> Result<(), Error> {
    let mut timeline = Timeline::new(program, options)?;
    let mut run = Run::start(program, &options.scope)?;
    let query = events::query(&run.engine, &run.selection)?;
    if options.scope.show_sql {
        return run.print_sql(query.sql());
    }
    let batches = query.stream().await?;
    if !run.is_for_people() {
        return run.output.print(events::masked(batches, &options.masks)).await;
    }
    require_one_host(run.has_several_hosts)?;
    timeline.print(batches, &mut run.output).await?;
    if timeline.is_empty() {
        run.note_none("event");
    }
    Ok(())
}
