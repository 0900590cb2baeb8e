//! Puts the style, script and data into one page.

use iorec_web::{REPORT_SCRIPT, REPORT_STYLE};
use serde_json::Value;

/// SQL has many names in it, and is of no use once it is cut.
const NAMES_IN_SQL: usize = 16;

/// It is cut at its placeholders first, so that no name is taken for one. Without `<`, nothing in the
/// data can end its element.
pub fn assemble(data: &Value) -> String {
    let data = data.to_string().replace('<', "\\u003c");
    let fillings = [REPORT_STYLE, &data, REPORT_SCRIPT, ""];
    include_str!("page.html")
        .split("/*FILLED IN*/")
        .zip(fillings)
        .flat_map(<[_; 2]>::from)
        .collect()
}

/// Cuts every text in it that is longer.
pub fn shorten(value: &mut Value, most_bytes: usize) {
    match value {
        Value::String(text) if text.len() > most_bytes => {
            text.truncate(text.floor_char_boundary(most_bytes));
            text.push('…');
        }
        Value::Array(items) => items.iter_mut().for_each(|item| shorten(item, most_bytes)),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| {
            shorten(field, most_bytes * if name.ends_with("sql") { NAMES_IN_SQL } else { 1 });
        }),
        _ => {}
    }
}
