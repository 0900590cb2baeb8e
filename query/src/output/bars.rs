//! Histograms for people.

use iorec_analysis::formats::table::TextTable;

use super::results::Output;
use crate::error::Error;

/// With more groups than this, histograms are shown only on request.
pub const MAX_HISTOGRAMS: usize = 12;
const BAR_WIDTH: u64 = 40;
/// The histogram's own columns: two bounds and a count.
const BUCKET_COLUMNS: usize = 3;

/// One for each group, which the columns before the histogram's own name.
pub fn print(table: TextTable, output: &mut Output) -> Result<(), Error> {
    let keys = table.names().count() - BUCKET_COLUMNS;
    for (group, buckets) in table.sections(keys) {
        output.line(&format!("\n{}", group.join(" ")))?;
        output.lines(bars(buckets))?;
    }
    Ok(())
}

fn bars(mut buckets: TextTable) -> impl Iterator<Item = String> {
    let counts: Vec<u64> =
        buckets.rows.iter().map(|row| row[BUCKET_COLUMNS - 1].parse().unwrap_or(0)).collect();
    let highest = counts.iter().copied().max().unwrap_or(0).max(1);
    buckets.rows.iter_mut().for_each(|row| row[0] += " ..");
    let bar = move |count: u64| "#".repeat((count * BAR_WIDTH).div_ceil(highest) as usize);
    buckets
        .take_lines(false)
        .into_iter()
        .zip(counts)
        .map(move |(line, count)| format!("  {line}  {}", bar(count)))
}
