//! A bundle's `README.md`.

use jiff::tz::TimeZone;

use crate::engine::{Engine, tables};
use crate::error::Error;
use crate::formats::table::TextTable;
use crate::pseudonyms::NameKind;
use crate::sql::fill;
use crate::time::Moment;

const DEVICES: &str = "SELECT host, device, parent, vendor, model, firmware, serial, size_bytes, scheduler, \
    write_cache FROM devices ORDER BY host, device";

pub async fn text(engine: &Engine, kept: &[NameKind]) -> Result<String, Error> {
    let mut devices = TextTable::of(&engine.answer(DEVICES).await?, engine.zone())?;
    devices.remove_empty_columns();
    let hidden = NameKind::ALL.iter().filter(|kind| !kept.contains(kind));
    let hidden: Vec<_> = hidden.map(|kind| kind.name()).collect();
    let names = match hidden.is_empty() {
        true => "All names are real.".to_owned(),
        false => format!(
            "These kinds of name are pseudonyms, which the sender can look up: {}.",
            hidden.join(", ")
        ),
    };
    let warnings = engine.recording.warnings(&TimeZone::UTC);
    let warnings: String =
        warnings.iter().map(|warning| format!("\nWarning: {warning}\n")).collect();
    let period = engine.recording.recorded_period();
    let [start, end] =
        [period.start_ns, period.end_ns].map(|ns| Moment::new(ns, &TimeZone::UTC).to_string());
    let columns: String = tables::docs().iter().map(ToString::to_string).collect();
    Ok(fill(
        include_str!("readme.md"),
        &[
            ("start", &start),
            ("end", &end),
            ("names", &names),
            ("warnings", &warnings),
            ("devices", &devices.take_lines(true).join("\n")),
            ("columns", columns.trim_end()),
        ],
    ))
}
