//! `ioquery overlap`.

use std::collections::BTreeSet;

use super::filter::Level;
use super::{Analysis, fill};
use crate::cli::OverlapOptions;
use crate::contention::DiskName;
use crate::error::Error;
use crate::recording::Recording;
use crate::recording::stack::Stacks;
use crate::sql::literal;

const LATENCIES: &str = "SELECT * FROM latencies ORDER BY host, device, op, writeback";

pub async fn run(options: &OverlapOptions) -> Result<(), Error> {
    let mut analysis = Analysis::open_at(&options.scope, Level::Above)?;
    let is_slow = options.min_ns.map_or("q2c_ns > p99_ns".into(), |ns| format!("q2c_ns >= {ns}"));
    let tables = fill(
        include_str!("overlap.sql"),
        &[
            ("stacks", &analysis.filter.on_stacks()),
            ("who", &analysis.filter.on_who()),
            ("sharing", &sharing(&analysis.engine.recording)),
            ("is_slow", &is_slow),
        ],
    );
    let query = match options {
        OverlapOptions { latency: true, .. } => LATENCIES,
        OverlapOptions { each: true, .. } => include_str!("overlap_each.sql"),
        _ => include_str!("overlap_passes.sql"),
    };
    let script = format!("{tables}\n{query}");
    if analysis.print_plainly(&script).await? {
        return Ok(());
    }
    let mut table = analysis.table(&script).await?;
    let what = if options.each { "stall or slow I/O during writeback" } else { "flusher pass" };
    if Analysis::note_if_none(&table, what) {
        return Ok(());
    }
    analysis.output.lines(table.take_lines(true))?;
    if options.latency || options.each {
        return Ok(());
    }
    let mut latencies = analysis.table(LATENCIES).await?;
    if !latencies.rows.is_empty() {
        analysis.output.line("\nLatency of other I/O, inside and outside those passes:")?;
        analysis.output.lines(latencies.take_lines(true))?;
    }
    Ok(())
}

/// Rows of a host, a device, and each device that has a disk in common with it.
fn sharing(recording: &Recording) -> String {
    let stacks = Stacks::of(recording);
    let disks = recording.devices().into_iter().filter(|(_, device)| device.parent.is_none());
    let disks = disks.map(|(segment, device)| {
        let name = DiskName { host: segment.host().to_owned(), device: device.device.clone() };
        (stacks.beneath(&name), name)
    });
    let disks: BTreeSet<_> = disks.collect();
    let rows = disks.iter().flat_map(|(beneath, name)| {
        let others = disks.iter().filter(|(others, _)| !others.is_disjoint(beneath));
        others.map(|(_, other)| {
            format!(
                "({})",
                [&name.host, &name.device, &other.device].map(|text| literal(text)).join(", ")
            )
        })
    });
    let rows: Vec<_> = rows.collect();
    if rows.is_empty() { "('', '', '')".to_owned() } else { rows.join(", ") }
}
