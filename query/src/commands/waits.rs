//! `ioquery waits`.

use iorec_analysis::analyses::waits;
use iorec_analysis::formats::table::TextTable;

use super::run::Run;
use crate::cli::{WaitsOptions, each};
use crate::error::Error;
use crate::program::Program;

const TASKS_IN_A_TABLE: usize = 20;
const KERNEL_THREADS_IN_A_TABLE: usize = 5;
const TOTALS_IN_A_TABLE: usize = 10;

pub async fn run(program: &Program, options: &WaitsOptions) -> Result<(), Error> {
    let mut run = Run::start(program, &options.scope)?;
    let wanted = waits::Options {
        by: each(&options.by),
        kinds: options.kinds.clone(),
        limit: options.limit,
    };
    let queries = waits::queries(&run.engine, &run.selection, &wanted)?;
    let first = match &queries.totals {
        _ if options.folded => &queries.stacks,
        Some(totals) if options.totals => totals,
        _ => &queries.groups,
    };
    if !run.is_for_people() {
        return run.print(first).await;
    }
    if options.folded {
        let lines = waits::folded(first).await?;
        if lines.is_empty() {
            run.note_none("wait");
        }
        return run.output.lines(lines);
    }
    let most = |by_default| options.limit.map_or(by_default, |limit| limit as usize);
    let mut gap = "";
    if let Some(mut table) = run.table_unless_empty(first, "wait").await? {
        if options.totals {
            return run.output.table(table);
        }
        let is_kernel_thread = table.remove("is_kernel_thread");
        let tasks = is_kernel_thread.iter().take_while(|cell| *cell == "false").count();
        let mut kernel_threads = table.clone();
        kernel_threads.rows = table.rows.split_off(tasks);
        kernel_threads.remove("cgroup");
        for (title, part, rows) in [
            ("Tasks:", table, most(TASKS_IN_A_TABLE)),
            ("Kernel threads:", kernel_threads, most(KERNEL_THREADS_IN_A_TABLE)),
        ] {
            if !part.rows.is_empty() {
                print(&format!("{gap}{title}"), part, rows, &mut run)?;
                gap = "\n";
            }
        }
    } else if options.totals || !run.engine.recording.has_any(iorec_schema::subject::WAITS) {
        return Ok(());
    }
    let Some(totals) = &queries.totals else { return Ok(()) };
    let table = run.table(totals).await?;
    if table.rows.is_empty() {
        return Ok(());
    }
    let title = format!("{gap}Exact totals of the sleeps that ended, however short:");
    print(&title, table, most(TOTALS_IN_A_TABLE), &mut run)
}

/// A stack is too long for a column, and goes below its row.
fn print(title: &str, mut table: TextTable, most: usize, run: &mut Run) -> Result<(), Error> {
    let left_out = table.rows.split_off(most.min(table.rows.len())).len();
    for name in ["max", "runqueue", "mostly_held_by", "mostly_behind"] {
        table.remove_if_all_null(name);
    }
    table.remove_if_all_zero("not_ended");
    let stacks = [table.remove("stack"), table.remove("unknown_stack")].concat();
    let mut lines = vec![title.to_owned()];
    for (index, line) in table.take_lines(true).into_iter().enumerate() {
        lines.push(line);
        let stack = index.checked_sub(1).and_then(|row| stacks.get(row));
        lines.extend(stack.filter(|stack| *stack != "-").map(|stack| format!("    {stack}")));
    }
    lines.extend((left_out > 0).then(|| format!("and {left_out} more, which --limit shows")));
    run.output.lines(lines)
}
