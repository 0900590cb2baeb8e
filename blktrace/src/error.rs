use std::path::{Path, PathBuf};
use std::{fmt, io};

use iorec_segment::WriteError;

/// Where in a file something is. In a compressed file, offsets count decompressed bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub path: PathBuf,
    pub offset: u64,
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}, offset {}", self.path.display(), self.offset)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{} does not exist, as a file, a folder or the base name of NAME.blktrace.CPU files", path.display())]
    Missing { path: PathBuf },
    #[error("{} holds no blktrace capture or other trace", .0.display())]
    NoCapture(PathBuf),
    #[error("{place}: {reason}")]
    Invalid { place: Place, reason: String },
    #[error("the input is more than one capture, so import each by itself: {0}")]
    SeveralCaptures(String),
    #[error("cannot import {}: {why}", path.display())]
    Foreign { path: PathBuf, why: String },
    #[error("the capture holds no I/O events; the device was idle, or blktrace was killed")]
    Empty,
    #[error(
        "the capture is silent for {days} days, {place}, and over {limit} are not believed. \
         One of those times is damaged: take its line out of the text, which blkparse makes of a capture, and import that"
    )]
    Silence { days: i64, place: String, limit: i64 },
    #[error("the capture names more than {limit} {what}, so it is probably damaged")]
    TooMany { what: &'static str, limit: usize },
    #[error("{} already exists and is not an empty folder; import into a new one", .0.display())]
    Occupied(PathBuf),
    #[error(transparent)]
    Write(#[from] WriteError),
}

impl Error {
    pub(crate) fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Read { path: path.to_owned(), cause }
    }

    pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Write(WriteError { path: path.to_owned(), cause })
    }
}

/// A mistake in a line format or an action mask.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    #[error("%{0} is not a field; the fields are a c C d D e m M n N p P s S t T U z")]
    Field(char),
    #[error("%u needs blkparse's -t; the io table has the time of each stage")]
    Elapsed,
    #[error("the format ends inside a field or an escape")]
    Unfinished,
    #[error("\\{0} is not an escape; the escapes are \\b \\n \\r \\t")]
    Escape(char),
    #[error("a field may be at most {0} wide")]
    Width(usize),
    #[error("{name} is not an action mask; the masks are {known}")]
    MaskName { name: String, known: String },
    #[error("{0} is not a hexadecimal mask from 1 to ffff")]
    MaskNumber(String),
}
