//! `ioquery alignment`.

use iorec_analysis::analyses::alignment;

use super::run::Run;
use crate::cli::Scope;
use crate::error::Error;
use crate::output::bars::{self, MAX_HISTOGRAMS};
use crate::program::Program;

const ONLY_SOMETIMES: [&str; 4] =
    ["splits_by_size", "splits_by_boundary", "splits_by_segments", "splits_by_other"];

pub async fn run(program: &Program, scope: &Scope) -> Result<(), Error> {
    let mut run = Run::start(program, scope)?;
    let queries = alignment::queries(&run.engine, &run.selection)?;
    if !run.is_for_people() {
        return run.print(&queries.summary).await;
    }
    let Some(mut table) = run.table_unless_empty(&queries.summary, "read or write").await? else {
        return Ok(());
    };
    let groups = table.rows.len();
    table.remove_empty_columns();
    ONLY_SOMETIMES.iter().for_each(|name| table.remove_if_all_zero(name));
    run.output.table(table)?;
    if groups <= MAX_HISTOGRAMS {
        bars::print(run.table(&queries.sizes).await?, &mut run.output)?;
    }
    Ok(())
}
