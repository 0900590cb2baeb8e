//! What people see: messages, results, and the status line that messages must not run into.

use std::io::{IsTerminal, Write, stderr, stdout};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

const MESSAGE_TIMEOUT: Duration = Duration::from_millis(50);
const CLEAR_LINE: &str = "\r\x1b[K";

static IS_SHOWING_STATUS: AtomicBool = AtomicBool::new(false);

/// Prints a line on standard error. Unlike `eprintln!`, it survives a closed terminal or pipe.
macro_rules! say {
    ($($argument:tt)*) => {
        $crate::commands::terminal::write_message(&format!($($argument)*))
    };
}
pub(super) use say;

pub fn write_message(message: &str) {
    let clear = if IS_SHOWING_STATUS.swap(false, Ordering::Relaxed) { CLEAR_LINE } else { "" };
    write_if_ready(&format!("{clear}{message}\n"), MESSAGE_TIMEOUT);
}

/// A paused terminal or a full pipe must not hold up the drain.
fn write_if_ready(text: &str, timeout: Duration) {
    let limit = Timespec::try_from(timeout).unwrap_or_default();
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
