//! `ioquery top`.

use iorec_analysis::analyses::top;

use super::run::{MEASURED_IO, Run, UNMEASURED};
use crate::cli::{TopOptions, each};
use crate::error::Error;
use crate::program::Program;

const ROWS_IN_A_TABLE: usize = 20;

pub async fn run(program: &Program, options: &TopOptions) -> Result<(), Error> {
    let mut run = Run::start(program, &options.scope)?;
    let wanted =
        top::Options { by: each(&options.by), sort: options.sort.into(), limit: options.limit };
    let query = top::query(&run.engine, &run.selection, &wanted)?;
    if !run.is_for_people() {
        return run.print(&query).await;
    }
    let Some(mut table) = run.table_unless_empty(&query, MEASURED_IO).await? else { return Ok(()) };
    UNMEASURED.iter().for_each(|name| table.remove_if_all_zero(name));
    let hidden =
        if options.limit.is_some() { 0 } else { table.rows.len().saturating_sub(ROWS_IN_A_TABLE) };
    table.rows.truncate(table.rows.len() - hidden);
    run.output.table(table)?;
    if hidden > 0 {
        run.messages.note(format!("{hidden} more rows; --limit shows them"));
    }
    Ok(())
}
