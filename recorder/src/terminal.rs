//! What people see: messages, results, and the status line that messages must not run into.

use std::io::{IsTerminal, Write, stderr, stdout};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

const MESSAGE_PATIENCE: Duration = Duration::from_millis(50);
const CLEAR_LINE: &str = "\r\x1b[K";

static IS_SHOWING_STATUS: AtomicBool = AtomicBool::new(false);

pub fn say(message: &str) {
    let clear = if IS_SHOWING_STATUS.swap(false, Ordering::Relaxed) { CLEAR_LINE } else { "" };
    write_if_ready(&format!("{clear}{message}\n"), MESSAGE_PATIENCE);
}

/// A paused terminal or a full pipe must not hold up the drain.
fn write_if_ready(text: &str, patience: Duration) {
    let limit = Timespec::try_from(patience).unwrap_or_default();
    if poll(&mut [PollFd::new(&stderr(), PollFlags::OUT)], Some(&limit)) != Ok(0) {
        let _ = stderr().write_all(text.as_bytes());
    }
}

/// A closed pipe is no error.
pub fn print(line: &str) {
    let _ = writeln!(stdout(), "{line}");
}

/// False for a job in the background too, whose line would cut into the shell's.
pub fn is_interactive() -> bool {
    stderr().is_terminal()
        && std::env::var_os("TERM").is_none_or(|kind| kind != "dumb")
        && rustix::termios::tcgetpgrp(stderr()) == Ok(rustix::process::getpgrp())
}

pub fn show_status(line: &str) {
    let columns = rustix::termios::tcgetwinsize(stderr()).ok().map(|size| usize::from(size.ws_col));
    let line: String =
        line.chars().take(columns.filter(|&columns| columns > 0).unwrap_or(80) - 1).collect();
    IS_SHOWING_STATUS.store(true, Ordering::Relaxed);
    write_if_ready(&format!("{CLEAR_LINE}{line}"), Duration::ZERO);
}

/// Spells out the characters that a terminal would obey.
pub fn harmless(text: &str) -> String {
    let is_direction = |letter| matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let spell = |letter: char| match letter.is_control() || is_direction(letter) {
        true => letter.escape_default().to_string(),
        false => letter.to_string(),
    };
    text.chars().map(spell).collect()
}
