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
        let none = match engine.recording.may_hide_causes() {
            true => "No incident shows, but this trace cannot rule one out.",
            false => "No incident: nothing that was recorded matches a known cause of slow I/O.",
        };
        return output.lines((!unmatched.selects_nothing).then_some(none));
    }
    let (rows, mut cgroups) = (lines.rows()?, Vec::new());
    for party in ["culprit", "victim"] {
        let workload = format!("{party}_workload");
        table.remove(&workload);
        let named = rows.iter().filter(|row| row[&workload].is_string());
        cgroups.extend(named.filter_map(|row| row[party].as_str()));
    }
    table.name_cgroups(&engine.recording.directory().knowing(cgroups));
    table.remove_empty_columns();
    output.table(table)
}
