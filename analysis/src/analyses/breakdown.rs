//! Which stage of the block layer the time went to.

use super::bearing;
use crate::engine::{Engine, Query};
use crate::error::Error;
use crate::model::filter::Level;
use crate::model::selection::Selection;
use crate::sql::fill;

/// Each is measured by the column of the same name in lower case, with `_ns`.
const STAGES: [&str; 11] =
    ["Q2Q", "Q2G", "G2I", "Q2M", "I2D", "M2D", "Q2D", "D2C", "Q2C", "host", "device"];

/// A row for each device and stage.
pub fn query(engine: &Engine, selection: &Selection) -> Result<Query, Error> {
    engine.recording.warn_of_lacks(bearing::ON_STAGES);
    Ok(Query::new(engine, sql(&engine.filter(selection, Level::Block)?.every_layer())))
}

fn sql(filter: &str) -> String {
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
