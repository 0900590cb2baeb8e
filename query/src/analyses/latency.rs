//! `ioquery latency`.

use super::bars::{self, MAX_HISTOGRAMS};
use super::filter::Layer;
use super::{Analysis, UNMEASURED, fill, group_columns};
use crate::cli::{LatencyOptions, Stage};
use crate::error::Error;

pub async fn run(options: &LatencyOptions) -> Result<(), Error> {
    let mut analysis = Analysis::open(&options.scope)?;
    let stage = options.stage.unwrap_or(analysis.engine.recording.whole_stage());
    let layer = match stage {
        Stage::Q2c | Stage::Device => Layer::Top,
        Stage::Q2d | Stage::D2c => Layer::Requests,
    };
    let filter = analysis.filter.for_groups(&options.by, layer);
    let query = |template| query(template, options, stage, &filter);
    let (summary, histogram) =
        (query(include_str!("latency.sql")), query(include_str!("histogram.sql")));
    if analysis.print_plainly(if options.histogram { &histogram } else { &summary }).await? {
        return Ok(());
    }
    if !options.histogram {
        let mut table = analysis.table(&summary).await?;
        let groups = table.rows.len();
        if Analysis::note_if_empty(&table) {
            return Ok(());
        }
        UNMEASURED.iter().for_each(|name| table.remove_if_all_zero(name));
        analysis.output.lines(table.take_lines(true))?;
        if groups > MAX_HISTOGRAMS || options.interval_ns.is_some() {
            return Ok(());
        }
    }
    let table = analysis.table(&histogram).await?;
    Analysis::note_if_empty(&table);
    bars::print(table, &mut analysis.output)
}

fn query(template: &str, options: &LatencyOptions, stage: Stage, filter: &str) -> String {
    let mut names = group_columns(&options.by);
    let mut keys: Vec<_> = names.iter().map(|&name| name.to_owned()).collect();
    if let Some(ns) = options.interval_ns {
        names.insert(1, "ts");
        keys.insert(1, format!("date_bin(INTERVAL '{} microseconds', ts) AS ts", ns / 1000));
    }
    let positions: Vec<_> = (1..=names.len()).map(|position| position.to_string()).collect();
    let (keys, names, positions) = (keys.join(", "), names.join(", "), positions.join(", "));
    fill(
        template,
        &[
            ("keys", &keys),
            ("names", &names),
            ("positions", &positions),
            ("stage", stage.column()),
            ("filter", filter),
        ],
    )
}
