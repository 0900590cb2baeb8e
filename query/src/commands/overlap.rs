//! `ioquery overlap`.

use iorec_analysis::analyses::overlap::{self, View};

use super::run::Run;
use crate::cli::OverlapOptions;
use crate::error::Error;
use crate::program::Program;

pub async fn run(program: &Program, options: &OverlapOptions) -> Result<(), Error> {
    let mut run = Run::start(program, &options.scope)?;
    let view = match options {
        OverlapOptions { latency: true, .. } => View::Latency,
        OverlapOptions { each: true, .. } => View::Each,
        _ => View::Passes,
    };
    let wanted = overlap::Options { min_ns: options.min_ns, view };
    let queries = overlap::queries(&run.engine, &run.selection, &wanted)?;
    if !run.is_for_people() {
        return run.print(&queries.chosen).await;
    }
    let what = if options.each { "stall or slow I/O during writeback" } else { "flusher pass" };
    let Some(table) = run.table_unless_empty(&queries.chosen, what).await? else { return Ok(()) };
    run.output.table(table)?;
    if view != View::Passes {
        return Ok(());
    }
    let latencies = run.table(&queries.latency).await?;
    if !latencies.rows.is_empty() {
        run.output.line("\nLatency of other I/O, inside and outside those passes:")?;
        run.output.table(latencies)?;
    }
    Ok(())
}
