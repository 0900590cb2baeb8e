//! `ioquery vfs`.

use super::bars::{self, MAX_HISTOGRAMS};
use super::filter::Level;
use super::{Analysis, fill, group_columns};
use crate::cli::{Group, VfsOptions};
use crate::error::Error;
use crate::output::{self, text};

const SLOWEST_IN_A_TABLE: u32 = 5;

pub async fn run(options: &VfsOptions) -> Result<(), Error> {
    if options.by.contains(&Group::Owner) {
        return Err(Error::Usage("a call's owner is its caller; use --by process".into()));
    }
    let scope = &options.scope;
    let mut analysis = Analysis::open_at(scope, Level::Above)?;
    // The kernel counts all calls, but not by process or file.
    let is_of_kept = options.by.iter().any(|group| matches!(group, Group::Process | Group::File))
        || !scope.selection.pids.is_empty()
        || !scope.selection.comms.is_empty();
    let (filter, keys) = (analysis.filter.every_layer(), group_columns(&options.by).join(", "));
    let limit = options.slowest.unwrap_or(SLOWEST_IN_A_TABLE).to_string();
    let (calls, summary) = match is_of_kept {
        true => (
            "(SELECT *, dur_ns AS le_ns, 1 AS count FROM vfs WHERE dur_ns IS NOT NULL)",
            include_str!("vfs_kept.sql"),
        ),
        false => ("vfs_histogram", include_str!("vfs.sql")),
    };
    let [summary, histogram, slowest] =
        [summary, include_str!("vfs_histogram.sql"), include_str!("vfs_slowest.sql")].map(
            |template| {
                fill(
                    template,
                    &[("keys", &keys), ("filter", &filter), ("calls", calls), ("limit", &limit)],
                )
            },
        );

    let thresholds =
        analysis.engine.recording.segments().filter_map(|segment| segment.files.marker.vfs_min_ns);
    if let Some(ns) =
        thresholds.max().filter(|&ns| ns > 0 && is_of_kept && options.slowest.is_none())
    {
        let least = text::duration(ns as f64);
        output::report(
            "note",
            format!(
                "this is of the calls that took {least} or more; record with --vfs-min 0 to keep all"
            ),
        );
    }
    let only = if options.histogram {
        &histogram
    } else if options.slowest.is_some() {
        &slowest
    } else {
        &summary
    };
    if analysis.print_plainly(only).await? {
        return Ok(());
    }
    let mut table = analysis.table(only).await?;
    if Analysis::note_if_none(&table, "file operation") {
        return Ok(());
    }
    if options.histogram {
        return bars::print(table, &mut analysis.output);
    }
    let groups = table.rows.len();
    ["unknown", "in_flight"].iter().for_each(|name| table.remove_if_all_zero(name));
    table.remove_if_all_null("open");
    analysis.output.lines(table.take_lines(true))?;
    if options.slowest.is_some() {
        return Ok(());
    }
    if !is_of_kept {
        analysis
            .output
            .line("Times are the ends of histogram buckets, so up to a quarter too high.")?;
    }
    if groups <= MAX_HISTOGRAMS {
        bars::print(analysis.table(&histogram).await?, &mut analysis.output)?;
    }
    let mut table = analysis.table(&slowest).await?;
    table.remove_if_all_null("open");
    if !table.rows.is_empty() {
        analysis.output.line("\nSlowest:")?;
        analysis.output.lines(table.take_lines(true))?;
    }
    Ok(())
}
