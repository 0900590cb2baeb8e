//! `ioquery vfs`.

use iorec_analysis::analyses::vfs::{self, Basis};
use iorec_analysis::text::duration;

use super::run::Run;
use crate::cli::{VfsOptions, each};
use crate::error::Error;
use crate::output::bars::{self, MAX_HISTOGRAMS};
use crate::program::Program;

const SLOWEST_IN_A_TABLE: u32 = 5;

pub async fn run(program: &Program, options: &VfsOptions) -> Result<(), Error> {
    let wanted = vfs::Options {
        by: each(&options.by),
        slowest: options.slowest.unwrap_or(SLOWEST_IN_A_TABLE),
    };
    wanted.check()?;
    let mut run = Run::start(program, &options.scope)?;
    let queries = vfs::queries(&run.engine, &run.selection, &wanted)?;
    if let (Basis::Kept { min_ns: ns @ 1.. }, None) = (queries.basis, options.slowest) {
        let least = duration(ns as f64);
        run.messages.note(format!(
            "this is of the calls that took {least} or more; record with --vfs-min 0 to keep all"
        ));
    }
    let first = match options {
        VfsOptions { histogram: true, .. } => &queries.histogram,
        VfsOptions { slowest: Some(_), .. } => &queries.slowest,
        _ => &queries.summary,
    };
    if !run.is_for_people() {
        return run.print(first).await;
    }
    let Some(mut table) = run.table_unless_empty(first, "file operation").await? else {
        return Ok(());
    };
    if options.histogram {
        return bars::print(table, &mut run.output);
    }
    let groups = table.rows.len();
    ["unknown", "in_flight"].iter().for_each(|name| table.remove_if_all_zero(name));
    table.remove_if_all_null("open");
    run.output.table(table)?;
    if options.slowest.is_some() {
        return Ok(());
    }
    if queries.basis == Basis::Counted {
        run.output.line("Times are the ends of histogram buckets, so up to a quarter too high.")?;
    }
    if groups <= MAX_HISTOGRAMS {
        bars::print(run.table(&queries.histogram).await?, &mut run.output)?;
    }
    let mut table = run.table(&queries.slowest).await?;
    table.remove_if_all_null("open");
    if !table.rows.is_empty() {
        run.output.line("\nSlowest:")?;
        run.output.table(table)?;
    }
    Ok(())
}
