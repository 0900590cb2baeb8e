//! Text that stays text, and numbers in human units.

use std::borrow::Cow;

use iorec_schema::terminal::{Spelling, escape};

pub fn for_terminal(text: &str) -> Cow<'_, str> {
    escape(text, Spelling::Hex)
}

/// One line of JSON, with the escapes that JSON allows but does not require.
pub fn json_for_terminal(json: &str) -> Cow<'_, str> {
    escape(json, Spelling::Json)
}

/// Text that a spreadsheet would run as a formula gets a leading apostrophe.
pub(crate) fn csv_text(text: &str) -> String {
    let text = for_terminal(text);
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    // Some locales split at semicolons, which would start a new cell with the rest.
    if text.is_empty() || text.contains([',', '"', ';']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}

/// One word to a shell, and safe on a terminal.
pub fn shell_word(text: &str) -> String {
    let needs_no_quotes =
        |letter: char| letter.is_ascii_alphanumeric() || "/._-:@".contains(letter);
    match for_terminal(text) {
        safe if !safe.is_empty() && safe.chars().all(needs_no_quotes) => safe.into_owned(),
        safe => format!("'{}'", safe.replace('\'', r"'\''")),
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn duration(ns: f64) -> String {
    scaled(ns, 1000.0, &["ns", "µs", "ms", "s"])
}

pub fn size(bytes: f64) -> String {
    scaled(bytes, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB", "PiB"])
}

/// Three significant digits, in the largest unit that keeps the number at one or more.
fn scaled(mut number: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while number.abs() >= step - 0.5 && unit + 1 < units.len() {
        (number, unit) = (number / step, unit + 1);
    }
    let decimals = match number.abs() {
        _ if unit == 0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{number:.decimals$} {}", units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_names_stay_text() {
        assert_eq!(for_terminal("a\x1b[2J\n\u{9b}\u{202e}é"), r"a\x1b[2J\x0a\u{9b}\u{202e}é");
        assert_eq!(json_for_terminal("\"\u{7f}\u{9b}\""), r#""\u007f\u009b""#);
        assert_eq!(shell_word("/a b'; $(c)\n"), r"'/a b'\''; $(c)\x0a'");
        assert_eq!(csv_text("=1+1"), "'=1+1");
        assert_eq!(csv_text(" @x,\"y\""), r#""' @x,""y""""#);
        assert_eq!(csv_text("\t=1"), r"\x09=1");
    }

    #[test]
    fn units_round_into_the_next() {
        let shown = [0.0, 999.0, 1000.0, 99_960.0, 999_600.0, 1.5e12].map(duration);
        assert_eq!(shown, ["0 ns", "999 ns", "1.00 µs", "100 µs", "1.00 ms", "1500 s"]);
        assert_eq!(size(4096.0), "4.00 KiB");
    }
}
