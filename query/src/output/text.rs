//! Text that stays text, and numbers in human units.

use std::borrow::Cow;
use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

/// Characters that a terminal acts on, or that reorder or break the text around them.
fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn replace_unsafe(
    text: &str,
    escape: impl Fn(&mut String, u32) -> std::fmt::Result,
) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        if is_unsafe(character) {
            let _ = escape(&mut safe, character.into());
        } else {
            safe.push(character);
        }
    }
    safe.into()
}

pub fn for_terminal(text: &str) -> Cow<'_, str> {
    replace_unsafe(text, |safe, code| match code {
        ..0x80 => write!(safe, "\\x{code:02x}"),
        _ => write!(safe, "\\u{{{code:x}}}"),
    })
}

/// One line of JSON, with the escapes that JSON allows but does not require.
pub fn json_for_terminal(json: &str) -> Cow<'_, str> {
    replace_unsafe(json, |safe, code| write!(safe, "\\u{code:04x}"))
}

/// Text that a spreadsheet would run as a formula gets a leading apostrophe.
pub fn csv_text(text: &str) -> String {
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
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "/._-:@".contains(letter);
    match for_terminal(text) {
        safe if !safe.is_empty() && safe.chars().all(is_plain) => safe.into_owned(),
        safe => format!("'{}'", safe.replace('\'', r"'\''")),
    }
}

/// Breaks at spaces. A word that is too long keeps its own line.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + word.width() <= width => line.extend([" ", word]),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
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
