//! `ioquery vfs`.

use iorec_analysis::analyses::only::Only;
use iorec_analysis::analyses::vfs::{self, Basis, COUNTED_EVERY_NS, Vfs};
use iorec_analysis::formats::table::TextTable;
use iorec_analysis::text::{duration, for_terminal};
use iorec_analysis::time::Period;

use super::run::Run;
use crate::cli::{VfsOptions, each};
use crate::error::Error;
use crate::output::bars::{self, MAX_HISTOGRAMS};
use crate::program::Program;

const SLOWEST_IN_A_TABLE: u32 = 5;
/// The figures that [`Basis::Ranges`] gives twice.
const RANGES: [&str; 4] = ["count", "mean", "p50", "p99"];

pub async fn run(program: &Program, options: &VfsOptions) -> Result<(), Error> {
    let wanted = vfs::Options {
        by: each(&options.by),
        only: Only { ops: options.ops.clone(), files: options.files.clone() },
        interval_ns: options.interval_ns,
        slowest: options.slowest.unwrap_or(SLOWEST_IN_A_TABLE),
    };
    wanted.check()?;
    let mut run = Run::start(program, &options.scope)?;
    let queries = vfs::queries(&run.engine, &run.selection, &wanted)?;
    let (first, basis) = match options {
        VfsOptions { histogram: true, .. } => (&queries.histogram, Some(queries.histogram_basis)),
        VfsOptions { slowest: Some(_), .. } => (&queries.slowest, None),
        _ => (&queries.summary, Some(queries.summary_basis)),
    };
    if options.interval_ns.is_some_and(|ns| ns < COUNTED_EVERY_NS)
        && !queries.summary_basis.knows_every_time()
    {
        return Err(Error::usage(
            "calls without a row are counted only once a second, so --interval must be 1s or more; \
             a shorter one needs a recording made with --vfs-min 0 that lost no call",
        ));
    }
    if let Some(caveat) = basis.and_then(caveat) {
        run.messages.note(caveat);
    }
    if options.scope.show_sql && basis.is_some_and(Basis::has_own_period) {
        if run.engine.recording.period != Period::ALWAYS {
            run.output.line("-- The period is in the query: give `ioquery sql` no --since.")?;
        }
        return run.output.lines(first.sql().lines().map(for_terminal));
    }
    if !options.scope.show_sql {
        note_other_sync(&run, &queries).await?;
    }
    if !run.is_for_people() {
        return run.print(first).await;
    }
    let what = match basis {
        Some(Basis::Ranges { min_ns: ns @ 1.. }) => {
            format!("file operation of {} or more", duration(ns as f64))
        }
        Some(Basis::Merged { min_ns: ns @ 1.. }) if wanted.only.has_uncounted_op() => {
            format!("counted file operation, or other one of {} or more,", duration(ns as f64))
        }
        _ => "file operation".to_owned(),
    };
    let Some(mut table) = run.table_unless_empty(first, &what).await? else { return Ok(()) };
    if options.histogram {
        return bars::print(table, &mut run.output);
    }
    let groups = table.rows.len();
    ["short", "unknown", "in_flight"].iter().for_each(|name| table.remove_if_all_zero(name));
    table.remove_if_all_null("open");
    let has_short = table.names().any(|name| name == "short");
    run.output.table(RANGES.into_iter().fold(table, join_range))?;
    match basis {
        None => return Ok(()),
        Some(Basis::Counted) => {
            run.output
                .line("Times are the ends of histogram buckets, so up to a quarter too high.")?;
        }
        Some(Basis::Merged { min_ns: ns @ 1.. }) if has_short => run.output.line(&format!(
            "Short calls (under about {}) are counted in. Their length is known to an eighth, \
             and their time to a second.",
            duration(ns as f64)
        ))?,
        Some(_) => {}
    }
    if options.interval_ns.is_some() {
        return Ok(());
    }
    // Beside ranges, a histogram of the kept calls alone would mislead.
    if groups <= MAX_HISTOGRAMS && !matches!(basis, Some(Basis::Ranges { min_ns: 1.. })) {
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

/// What a reader must know in any format.
fn caveat(basis: Basis) -> Option<String> {
    match basis {
        Basis::Kept { min_ns: ns @ 1.. } => Some(format!(
            "this is of the calls that took {} or more; record with --vfs-min 0 to keep all",
            duration(ns as f64)
        )),
        Basis::Ranges { min_ns: ns @ 1.. } => Some(format!(
            "calls under {} have no file or process, so each range is from counting in all such calls \
             of the same cgroups to counting in none; for single figures, choose only by --op, \
             --device and --cgroup, or record with --vfs-min 0",
            duration(ns as f64)
        )),
        Basis::Spread => Some(
            "rows were lost, so all calls are taken from the histogram: \
             their length is known to an eighth, and their time to a second"
                .to_owned(),
        ),
        _ => None,
    }
}

async fn note_other_sync(run: &Run, queries: &Vfs) -> Result<(), Error> {
    let Some(query) = &queries.other_sync else { return Ok(()) };
    if let Some([op, count]) = run.table(query).await?.rows.first().map(Vec::as_slice) {
        run.messages
            .note(format!("this leaves out {count} calls of {op}; --op sync takes in every kind"));
    }
    Ok(())
}

/// Puts one column in place of `NAME_low` and `NAME_high`, if the table has them.
fn join_range(mut table: TextTable, name: &str) -> TextTable {
    let [low, high] = ["low", "high"].map(|end| format!("{name}_{end}"));
    let Some(position) = table.names().position(|found| found == low) else { return table };
    let ends = table.remove(&low).into_iter().zip(table.remove(&high));
    for (row, (low, high)) in table.rows.iter_mut().zip(ends) {
        let cell = match (&*low, &*high) {
            _ if low == high => low,
            ("-", _) => format!("≤ {high}"),
            (_, "-") => format!("≥ {low}"),
            _ => format!("{low} .. {high}"),
        };
        row.insert(position, cell);
    }
    table.with_numbers(position, [name])
}
