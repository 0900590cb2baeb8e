//! `ioquery top`.

use super::filter::Layer;
use super::{Analysis, UNMEASURED, fill, group_columns, quote};
use crate::cli::{Ranking, TopOptions};
use crate::error::Error;
use crate::output;

const ROWS_IN_A_TABLE: usize = 20;

pub async fn run(options: &TopOptions) -> Result<(), Error> {
    let mut analysis = Analysis::open(&options.scope)?;
    let recorded = analysis.engine.recording.coverage().into_iter().map(|(host, coverage)| {
        format!("({}, {:.9}, {})", quote(host), coverage.recorded_ns as f64 / 1e9, coverage.end_ns)
    });
    let recorded: Vec<_> = recorded.collect();
    let ranking = match options.sort {
        Ranking::Iops => "iops",
        Ranking::Bytes => "bytes_per_s",
        Ranking::Latency => "mean_ns",
        Ranking::Depth => "depth",
    };
    let sql = fill(
        include_str!("top.sql"),
        &[
            ("recorded", &recorded.join(", ")),
            ("keys", &group_columns(&options.by).join(", ")),
            ("filter", &analysis.filter.for_groups(&options.by, Layer::Top)),
            ("ranking", ranking),
            ("limit", &options.limit.map(|limit| format!("\nLIMIT {limit}")).unwrap_or_default()),
        ],
    );
    if analysis.print_plainly(&sql).await? {
        return Ok(());
    }
    let mut table = analysis.table(&sql).await?;
    if Analysis::note_if_empty(&table) {
        return Ok(());
    }
    UNMEASURED.iter().for_each(|name| table.remove_if_all_zero(name));
    let hidden =
        if options.limit.is_some() { 0 } else { table.rows.len().saturating_sub(ROWS_IN_A_TABLE) };
    table.rows.truncate(table.rows.len() - hidden);
    analysis.output.lines(table.take_lines(true))?;
    if hidden > 0 {
        output::report("note", format!("{hidden} more rows; --limit shows them"));
    }
    Ok(())
}
