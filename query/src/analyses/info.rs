//! `ioquery info`.

use super::text_table;
use crate::cli::{Format, Source};
use crate::engine::Engine;
use crate::error::Error;
use crate::output::Output;

const RUNS: &str = include_str!("info.sql");
const SECTIONS: [(&str, &str); 4] = [
    (
        "Devices",
        "SELECT host, device, major || ':' || minor AS number, size_bytes, coalesce(mapper_name, model) AS name, \
         scheduler, coalesce(parent, lower) AS \"on\" FROM devices WHERE recorded ORDER BY host, device",
    ),
    ("Gaps", include_str!("gaps.sql")),
    ("Snapshots", "SELECT host, snapshot, ts, rule, detail FROM triggers ORDER BY host, ts"),
    (
        "Lost events",
        "SELECT host, source, kind, sum(events) AS events, min(ts) AS since FROM loss \
         GROUP BY host, source, kind ORDER BY host, source, kind",
    ),
];

pub async fn run(source: &Source) -> Result<(), Error> {
    let engine = Engine::open(&source.recorded)?;
    engine.require_segments()?;
    let mut output = Output::stdout(source.format)?;
    if source.format != Format::Table {
        return output.print(engine.run_script(RUNS).await?).await;
    }
    let runs = text_table(&engine, RUNS).await?;
    for run in &runs.rows {
        let facts = runs.names().zip(run).filter(|(_, value)| *value != "-");
        output.lines(facts.map(|(name, value)| format!("{:16}{value}", name.replace('_', " "))))?;
        output.line("")?;
    }
    for (index, (title, sql)) in SECTIONS.into_iter().enumerate() {
        let mut table = text_table(&engine, sql).await?;
        let title = format!("{}{title}:", if index == 0 { "" } else { "\n" });
        if table.rows.is_empty() {
            output.line(&format!("{title} none"))?;
        } else {
            output.line(&title)?;
            output.lines(table.take_lines(true).iter().map(|line| format!("  {line}")))?;
        }
    }
    Ok(())
}
