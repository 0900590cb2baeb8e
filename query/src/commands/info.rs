//! `ioquery info`.

use iorec_analysis::analyses::info;
use iorec_analysis::formats::table::TextTable;

use crate::cli::Source;
use crate::error::Error;
use crate::program::Program;

pub async fn run(program: &Program, source: &Source) -> Result<(), Error> {
    let engine = program.open(&source.recorded)?;
    let (queries, mut output) = (info::queries(&engine)?, program.output(source.format)?);
    if !output.is_for_people() {
        return output.print(queries.runs.stream().await?).await;
    }
    let runs = TextTable::of(&queries.runs.answer().await?, engine.zone())?;
    for run in &runs.rows {
        let facts = runs.names().zip(run).filter(|(_, value)| *value != "-");
        output.lines(facts.map(|(name, value)| format!("{:16}{value}", name.replace('_', " "))))?;
        output.line("")?;
    }
    for (title, query) in [
        ("Devices:", queries.devices),
        ("\nGaps:", queries.gaps),
        ("\nSnapshots:", queries.snapshots),
        ("\nLost events:", queries.losses),
    ] {
        let table = TextTable::of(&query.answer().await?, engine.zone())?;
        if table.rows.is_empty() {
            output.line(&format!("{title} none"))?;
        } else {
            output.line(title)?;
            output.indented_table("  ", table)?;
        }
    }
    Ok(())
}
