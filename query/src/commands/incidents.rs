//! `ioquery incidents`.

use iorec_analysis::diagnosis::listing;
use iorec_analysis::formats::table::TextTable;

use crate::cli::IncidentsOptions;
use crate::error::Error;
use crate::program::Program;

pub async fn run(program: &Program, options: &IncidentsOptions) -> Result<(), Error> {
    let engine = program.open_timeline(&options.source.recorded, None)?;
    let selection = (&options.selection).into();
    let unmatched = program.check(&engine, &selection);
    let (lines, mut output) =
        (listing::list(&engine, &selection)?, program.output(options.source.format)?);
    if !output.is_for_people() {
        return output.print_answer(lines).await;
    }
    let mut table = TextTable::of(&lines, engine.zone())?;
    if table.rows.is_empty() {
        let none = "No incident: nothing that was recorded matches a known cause of slow I/O.";
        return output.lines((!unmatched.selects_nothing).then_some(none));
    }
    for party in ["culprit", "victim"] {
        table.remove(&format!("{party}_workload"));
    }
    table.name_cgroups(engine.recording.directory());
    table.remove_empty_columns();
    output.table(table)
}
