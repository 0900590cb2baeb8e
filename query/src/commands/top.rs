//! `ioquery top`.

use iorec_analysis::analyses::top;
use iorec_analysis::formats::table::TextTable;

use super::run::{MEASURED_IO, Run, UNMEASURED};
use crate::cli::{TopOptions, each};
use crate::error::Error;
use crate::program::Program;

const ROWS_IN_A_TABLE: usize = 20;
const ROWS_FOR_AN_INTERVAL: usize = 5;

pub async fn run(program: &Program, options: &TopOptions) -> Result<(), Error> {
    let mut run = Run::on_timeline(program, &options.scope, None)?;
    let wanted = top::Options {
        by: each(&options.by),
        only: (&options.only).into(),
        interval_ns: options.interval_ns,
        sort: options.sort.into(),
        limit: options.limit,
    };
    let query = top::query(&run.engine, &run.selection, &wanted)?;
    if !run.is_for_people() {
        return run.print(&query).await;
    }
    let Some(mut table) = run.table_unless_empty(&query, MEASURED_IO).await? else { return Ok(()) };
    UNMEASURED.iter().for_each(|name| table.remove_if_all_zero(name));
    let all = table.rows.len();
    if options.limit.is_none() {
        shorten(&mut table);
    }
    let hidden = all - table.rows.len();
    run.output.table(table)?;
    if hidden > 0 {
        run.messages.note(format!("{hidden} more rows; --limit shows them"));
    }
    Ok(())
}

fn shorten(table: &mut TextTable) {
    let Some(ts) = table.names().position(|name| name == "ts") else {
        return table.rows.truncate(ROWS_IN_A_TABLE);
    };
    let intervals = table.rows.chunk_by(|a, b| a[ts] == b[ts]);
    table.rows =
        intervals.flat_map(|rows| rows.iter().take(ROWS_FOR_AN_INTERVAL)).cloned().collect();
}
