//! `ioquery latency`.

use iorec_analysis::analyses::latency;

use super::run::{MEASURED_IO, Run, UNMEASURED};
use crate::cli::{LatencyOptions, each};
use crate::error::Error;
use crate::output::bars::{self, MAX_HISTOGRAMS};
use crate::program::Program;

pub async fn run(program: &Program, options: &LatencyOptions) -> Result<(), Error> {
    let mut run = Run::on_timeline(program, &options.scope, None)?;
    let wanted = latency::Options {
        by: each(&options.by),
        only: (&options.only).into(),
        interval_ns: options.interval_ns,
        stage: options.stage.map(Into::into),
    };
    let queries = latency::queries(&run.engine, &run.selection, &wanted)?;
    if !run.is_for_people() {
        return run
            .print(if options.histogram { &queries.histogram } else { &queries.percentiles })
            .await;
    }
    if !options.histogram {
        let Some(mut table) = run.table_unless_empty(&queries.percentiles, MEASURED_IO).await?
        else {
            return Ok(());
        };
        let groups = table.rows.len();
        UNMEASURED.iter().for_each(|name| table.remove_if_all_zero(name));
        run.output.table(table)?;
        if groups > MAX_HISTOGRAMS || options.interval_ns.is_some() {
            return Ok(());
        }
    }
    let table = run.table_unless_empty(&queries.histogram, MEASURED_IO).await?;
    table.map_or(Ok(()), |table| bars::print(table, &mut run.output))
}
