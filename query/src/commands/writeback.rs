//! `ioquery writeback`.

use iorec_analysis::analyses::writeback;

use super::run::Run;
use crate::cli::WritebackOptions;
use crate::error::Error;
use crate::program::Program;

pub async fn run(program: &Program, options: &WritebackOptions) -> Result<(), Error> {
    let mut run = Run::start(program, &options.scope)?;
    let queries = writeback::queries(&run.engine, &run.selection)?;
    if !run.is_for_people() {
        return run.print(if options.totals { &queries.totals } else { &queries.passes }).await;
    }
    let Some(totals) = run.table_unless_empty(&queries.totals, "flusher pass").await? else {
        return Ok(());
    };
    if !options.totals {
        let mut table = run.table(&queries.passes_for_people).await?;
        table.remove_if_all_null("open");
        run.output.table(table)?;
        run.output.line("\nTotals:")?;
    }
    run.output.table(totals)
}
