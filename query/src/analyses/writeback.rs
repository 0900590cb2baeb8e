//! `ioquery writeback`.

use super::filter::Level;
use super::{Analysis, fill};
use crate::cli::WritebackOptions;
use crate::error::Error;

const FOR_PROGRAMS: &str = "host, ts, device, pages, reason, dur_ns, open_ns, cgroup";
const FOR_PEOPLE: &str = r#"host, ts AS "TIME", device AS "DEVICE", pages AS "PAGES", reason AS "REASON",
    CAST(dur_ns / 1e6 AS DECIMAL(18, 3)) AS ms, open_ns, cgroup AS "CGROUP""#;

pub async fn run(options: &WritebackOptions) -> Result<(), Error> {
    let mut analysis = Analysis::open_at(&options.scope, Level::Above)?;
    let filter = analysis.filter.every_layer();
    let passes =
        |columns| fill(include_str!("writeback.sql"), &[("columns", columns), ("filter", &filter)]);
    let totals = fill(include_str!("writeback_totals.sql"), &[("filter", &filter)]);
    if analysis
        .print_plainly(&if options.totals { totals.clone() } else { passes(FOR_PROGRAMS) })
        .await?
    {
        return Ok(());
    }
    let mut totals = analysis.table(&totals).await?;
    if Analysis::note_if_none(&totals, "flusher pass") {
        return Ok(());
    }
    if !options.totals {
        let mut table = analysis.table(&passes(FOR_PEOPLE)).await?;
        table.remove_if_all_null("open");
        analysis.output.lines(table.take_lines(true))?;
        analysis.output.line("\nTotals:")?;
    }
    analysis.output.lines(totals.take_lines(true))
}
