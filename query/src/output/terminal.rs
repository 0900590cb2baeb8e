//! What the terminal can show.

use std::io::{self, IsTerminal};

use unicode_width::UnicodeWidthStr;

pub const UNKNOWN_WIDTH: usize = 100;

/// Of the terminal, or `COLUMNS`.
pub fn width() -> usize {
    let given = std::env::var("COLUMNS").ok().and_then(|text| text.trim().parse().ok());
    let measured = || Some(rustix::termios::tcgetwinsize(io::stdout()).ok()?.ws_col.into());
    given.or_else(measured).filter(|&columns| columns > 0).unwrap_or(UNKNOWN_WIDTH)
}

pub fn has_colour() -> bool {
    io::stdout().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_some_and(|name| name != "dumb")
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
