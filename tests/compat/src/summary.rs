//! Holds a finding's summary to its evidence.

use serde_json::Value;

const UNITS: [(&str, f64); 8] = [
    ("ns", 1.0),
    ("µs", 1e3),
    ("ms", 1e6),
    ("s", 1e9),
    ("B", 1.0),
    ("KiB", 1024.0),
    ("MiB", 1048576.0),
    ("GiB", 1073741824.0),
];

/// Each number in the summary of a finding, as `diagnose --format json` gives it, must be a value in
/// its evidence, to the digits shown.
#[track_caller]
pub fn assert_summary_is_in_evidence(finding: &Value) {
    let pieces = finding["evidence"].as_array().unwrap().iter();
    let rows = pieces.flat_map(|piece| piece["rows"].as_array().unwrap());
    let cells = Vec::from_iter(rows.flat_map(|row| row.as_object().unwrap()));
    let summary = finding["summary"].as_str().unwrap();
    let words =
        Vec::from_iter(summary.split(' ').map(|word| word.trim_end_matches([',', '.', '%'])));
    for (position, word) in words.iter().enumerate() {
        let Ok(number) = word.parse::<f64>() else { continue };
        let unit = UNITS.iter().find(|(name, _)| words.get(position + 1) == Some(name));
        let (scale, is_time) =
            unit.map_or((1.0, false), |&(name, scale)| (scale, name.ends_with('s')));
        let decimals = word.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        let is_there = cells.iter().any(|(column, cell)| {
            column.ends_with("_ns") == is_time
                && cell
                    .as_f64()
                    .is_some_and(|value| format!("{:.decimals$}", value / scale) == *word)
        });
        assert!(is_there, "{number} is not in the evidence of {finding:#}");
    }
}
