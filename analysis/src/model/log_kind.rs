//! What a line of the kernel's log reports.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogKind {
    Timeout,
    Reset,
    PathFailure,
    NotResponding,
    HungTask,
    NoSpace,
    OutOfMemory,
    IoError,
}

/// The first kind of which a line has a phrase, in lower case, is its kind.
const PHRASES: [(LogKind, &str, &[&str]); 8] = [
    (LogKind::HungTask, "hung_task", &["blocked for more than"]),
    (LogKind::NotResponding, "not_responding", &["not responding", "has not responded"]),
    (
        LogKind::PathFailure,
        "path_failure",
        &["failing path", "no usable path", "no available path"],
    ),
    (LogKind::Timeout, "timeout", &["timeout", "timed out", "timing out"]),
    (LogKind::Reset, "reset", &["reset"]),
    (LogKind::NoSpace, "no_space", &["out-of-data-space", "no space", "no free"]),
    (LogKind::OutOfMemory, "out_of_memory", &["out of memory"]),
    (LogKind::IoError, "io_error", &["i/o error", "medium error"]),
];

impl LogKind {
    pub fn of(message: &str) -> Option<Self> {
        let message = message.to_lowercase();
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        PHRASES.iter().find(|(.., phrases)| has(phrases)).map(|&(kind, ..)| kind)
    }

    pub fn name(self) -> &'static str {
        PHRASES.iter().find(|&&(kind, ..)| kind == self).map_or("", |&(_, name, _)| name)
    }
}
