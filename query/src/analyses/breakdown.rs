//! `ioquery breakdown`.

use super::{Analysis, UNMEASURED, fill};
use crate::cli::Scope;
use crate::error::Error;
use crate::output::text::for_terminal;

/// Each is measured by the column of the same name in lower case, with `_ns`.
const STAGES: [&str; 11] =
    ["Q2Q", "Q2G", "G2I", "Q2M", "I2D", "M2D", "Q2D", "D2C", "Q2C", "host", "device"];

pub async fn run(scope: &Scope) -> Result<(), Error> {
    let mut analysis = Analysis::open(scope)?;
    let sql = query(&analysis.filter.every_layer());
    if analysis.print_plainly(&sql).await? {
        return Ok(());
    }
    let table = analysis.table(&sql).await?;
    Analysis::note_if_empty(&table);
    let has_host = analysis.filter.has_several_hosts;
    let devices = analysis.engine.recording.devices();
    for (index, (key, mut stages)) in
        table.sections(1 + usize::from(has_host)).into_iter().enumerate()
    {
        let described = devices.iter().filter(|(segment, device)| {
            key.last() == Some(&device.device) && (!has_host || key[0] == segment.host())
        });
        let aliases = described
            .filter_map(|(_, device)| device.mapper_name.as_deref().or(device.model.as_deref()));
        let aliases: String = aliases.map(|alias| format!(" ({})", for_terminal(alias))).collect();
        let verdict = stages.remove("verdict").swap_remove(0);
        let [in_flight, partial] = UNMEASURED.map(|name| stages.remove(name).swap_remove(0));
        let left_out = (in_flight != "0" || partial != "0").then(|| {
            format!(
                "Left out: {in_flight} still in flight at the end, {partial} with events missing."
            )
        });
        analysis.output.line(&format!(
            "{}{}{aliases}",
            if index == 0 { "" } else { "\n" },
            key.join(" ")
        ))?;
        analysis.output.lines(
            stages
                .take_lines(true)
                .into_iter()
                .chain([verdict])
                .chain(left_out)
                .map(|line| format!("  {line}")),
        )?;
    }
    Ok(())
}

fn query(filter: &str) -> String {
    let each = |item: &dyn Fn(usize, &str) -> String| {
        STAGES
            .iter()
            .enumerate()
            .map(|(position, stage)| item(position, stage))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let aggregate = |function: &str, rest: &str| {
        each(&|_, stage| {
            let of = |column: &str| format!("{function}({column}_ns{rest})");
            match stage {
                "D2C" => format!(
                    "CASE count(q2c_ns) WHEN 0 THEN {} ELSE {} END",
                    of("lone_d2c"),
                    of("d2c")
                ),
                _ => of(&stage.to_lowercase()),
            }
        })
    };
    // Only a completed I/O has a Q2C, and the stages of others would upset the shares.
    let stored = STAGES.iter().filter(|stage| !["Q2C", "host"].contains(stage));
    let completed = stored.map(|stage| {
        format!("CASE WHEN q2c_ns IS NOT NULL THEN {0}_ns END AS {0}_ns", stage.to_lowercase())
    });
    fill(
        include_str!("breakdown.sql"),
        &[
            ("filter", filter),
            ("completed", &completed.collect::<Vec<_>>().join(",\n         ")),
            ("positions", &each(&|position, _| position.to_string())),
            ("stages", &each(&|_, stage| format!("'{stage}'"))),
            ("min", &aggregate("min", "")),
            ("sum", &aggregate("sum", "")),
            ("p99", &aggregate("percentile", ", 0.99")),
            ("max", &aggregate("max", "")),
            ("count", &aggregate("count", "")),
        ],
    )
}
