//! `ioquery throttle`.

use iorec_analysis::analyses::throttle;

use super::run::Run;
use crate::cli::ThrottleOptions;
use crate::error::Error;
use crate::program::Program;

const ONLY_SOMETIMES: [&str; 6] =
    ["open", "timing", "dirty_bytes", "background_bytes", "limit_bytes", "file"];

pub async fn run(program: &Program, options: &ThrottleOptions) -> Result<(), Error> {
    let mut run = Run::start(program, &options.scope)?;
    let wanted = throttle::Options { kinds: options.kinds.clone(), min_ns: options.min_ns };
    let query = throttle::query(&run.engine, &run.selection, &wanted)?;
    if !run.is_for_people() {
        return run.print(&query).await;
    }
    let Some(mut table) = run.table_unless_empty(&query, "wait").await? else { return Ok(()) };
    ONLY_SOMETIMES.iter().for_each(|name| table.remove_if_all_null(name));
    ["planned", "unmeasured", "still_held"].iter().for_each(|name| table.remove_if_all_zero(name));
    run.output.table(table)
}
