//! `ioquery alignment`.

use super::bars::{self, MAX_HISTOGRAMS};
use super::{Analysis, fill};
use crate::cli::Scope;
use crate::error::Error;

const ONLY_SOMETIMES: [&str; 4] =
    ["splits_by_size", "splits_by_boundary", "splits_by_segments", "splits_by_other"];

pub async fn run(scope: &Scope) -> Result<(), Error> {
    let mut analysis = Analysis::open(scope)?;
    let (filter, stacks) = (analysis.filter.every_layer(), analysis.filter.on_stacks());
    let query = |template| fill(template, &[("filter", &filter), ("stacks", &stacks)]);
    let sql = query(include_str!("alignment.sql"));
    if analysis.print_plainly(&sql).await? {
        return Ok(());
    }
    let mut table = analysis.table(&sql).await?;
    if Analysis::note_if_none(&table, "read or write") {
        return Ok(());
    }
    let groups = table.rows.len();
    table.remove_empty_columns();
    ONLY_SOMETIMES.iter().for_each(|name| table.remove_if_all_zero(name));
    analysis.output.lines(table.take_lines(true))?;
    if groups <= MAX_HISTOGRAMS {
        let sizes = analysis.table(&query(include_str!("alignment_sizes.sql"))).await?;
        bars::print(sizes, &mut analysis.output)?;
    }
    Ok(())
}
