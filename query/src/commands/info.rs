//! `ioquery info`.

use iorec_analysis::analyses::info;
use iorec_analysis::formats::table::TextTable;
use iorec_analysis::text::for_terminal;

use crate::cli::Source;
use crate::error::Error;
use crate::output::{width, wrap};
use crate::program::Program;

pub async fn run(program: &Program, source: &Source) -> Result<(), Error> {
    let mut output = program.output(source.format)?;
    // Formats for programs have only the runs, and so no other place for these.
    if !output.is_for_people() {
        program.messages.give_details();
    }
    let engine = program.open(&source.recorded)?;
    let queries = info::queries(&engine)?;
    if !output.is_for_people() {
        return output.print(queries.runs.stream().await?).await;
    }
    let runs = TextTable::of(&queries.runs.answer().await?, engine.zone())?;
    for run in &runs.rows {
        let facts = runs.names().zip(run).filter(|(_, value)| *value != "-");
        output.lines(facts.map(|(name, value)| format!("{:16}{value}", name.replace('_', " "))))?;
        output.line("")?;
    }
    for (title, answer) in [
        ("Devices:", queries.devices.answer().await?),
        ("\nGaps:", queries.gaps.answer().await?),
        ("\nSnapshots:", queries.snapshots.answer().await?),
        ("\nLost events:", queries.losses.answer().await?),
        ("\nNot recorded:", queries.not_recorded),
    ] {
        let mut table = TextTable::of(&answer, engine.zone())?;
        ["cloud_volume", "mount_points"].iter().for_each(|name| table.remove_if_all_null(name));
        if table.rows.is_empty() {
            output.line(&format!("{title} none"))?;
        } else {
            output.line(title)?;
            output.indented_table("  ", table)?;
        }
    }
    if let Some(past) = &queries.thinned_past {
        output.line("\nThinned past:")?;
        output.indented_table("  ", TextTable::of(&past.answer().await?, engine.zone())?)?;
    }
    output.line(if queries.warnings.is_empty() { "\nWarnings: none" } else { "\nWarnings:" })?;
    for warning in &queries.warnings {
        let lines = wrap(&for_terminal(&warning.to_string()), width().clamp(30, 100) - 4);
        let indents = std::iter::once("  - ").chain(std::iter::repeat("    "));
        output.lines(indents.zip(lines).map(|(indent, line)| format!("{indent}{line}")))?;
    }
    Ok(())
}
