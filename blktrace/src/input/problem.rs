//! What can be wrong with a file.

use std::io;

use super::origin::Origin;

/// What was wrong with a file that could be read all the same.
#[derive(Clone, Debug, Default)]
pub struct Flaws {
    /// The offset at which its whole records or lines end, if something else follows.
    pub cut_at: Option<u64>,
    pub unknown_lines: u64,
    /// Its number and text.
    pub first_unknown: Option<(u64, String)>,
    /// As blktrace's pasted summary says, or a snooper's messages.
    pub dropped: u64,
    /// Known once the file has been read to its end.
    pub origin: Origin,
}

/// Why reading cannot go on.
pub enum Problem {
    Io(io::Error),
    Invalid(String),
    /// What it is instead.
    NoCapture(String),
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}
