//! Puts the style, script and data into one page.

use serde_json::Value;

const SCRIPTS: [&str; 7] = [
    include_str!("script/format.js"),
    include_str!("script/axis.js"),
    include_str!("script/charts.js"),
    include_str!("script/rates.js"),
    include_str!("script/tables.js"),
    include_str!("script/hosts.js"),
    include_str!("script/main.js"),
];

/// The data goes in last, so that no name is taken for a placeholder. Without `<`, nothing in it
/// can end its element.
pub fn assemble(data: &Value) -> String {
    let page = include_str!("page.html").replacen("/*STYLE*/", include_str!("page.css"), 1);
    let page = page.replacen("/*SCRIPT*/", &SCRIPTS.join("\n"), 1);
    page.replacen("/*DATA*/", &data.to_string().replace('<', "\\u003c"), 1)
}

/// Cuts every text in it that is longer.
pub fn shorten(value: &mut Value, most_bytes: usize) {
    match value {
        Value::String(text) if text.len() > most_bytes => {
            text.truncate(text.floor_char_boundary(most_bytes));
            text.push('…');
        }
        Value::Array(items) => items.iter_mut().for_each(|item| shorten(item, most_bytes)),
        Value::Object(fields) => fields.values_mut().for_each(|field| shorten(field, most_bytes)),
        _ => {}
    }
}
