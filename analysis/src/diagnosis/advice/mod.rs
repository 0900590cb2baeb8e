//! What to do about an incident, and the advice that several causes give.
//!
//! A command is given only if it can work as it stands on the recorded host.

mod device;
mod limits;
mod programs;

pub use self::device::{check_device, queue_state, set_queue_attribute};
pub use self::limits::{Limit, lift_limits, limit_culprit};
pub use self::programs::pace_program;
use super::case::Case;
use crate::text::for_terminal;

/// A line of advice. Control characters in names are spelled out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Advice {
    Text(String),
    /// For a shell on the recorded host. It is never run.
    Command(String),
}

pub fn text(text: impl AsRef<str>) -> Advice {
    Advice::Text(for_terminal(text.as_ref()).into_owned())
}

/// Names in it must have gone through [`crate::text::shell_word`].
pub fn command(command: impl AsRef<str>) -> Advice {
    Advice::Command(for_terminal(command.as_ref()).into_owned())
}

/// Rounded down to pages of 4 KiB, and at least 16 of them.
pub fn whole_pages(bytes: f64) -> i64 {
    (bytes as i64 / 4096).max(16) * 4096
}

/// Nothing, if the victim's process is not known.
pub fn show_stack(case: &Case) -> Vec<Advice> {
    let victims = case.incident.worst_episode().iter().map(|harm| &harm.victim);
    let pid = victims.filter(|one| one.is_part_of(&case.victim)).find_map(|one| one.pid);
    let show = |pid| {
        let what = text("While it lasts, this shows where the victim's threads sleep:");
        vec![what, command(format!("head -n 20 /proc/{pid}/task/*/stack"))]
    };
    pid.map(show).unwrap_or_default()
}
