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
    /// A server, a path or a pool is back.
    Recovered,
}

use LogKind::*;

/// The first entry of which a line has a phrase decides. A phrase is in lower case, and matches whole
/// words. Lines that quote a task's or a server's name come first, as that can be any word.
const PHRASES: &[(Option<LogKind>, &[&str])] = &[
    (Some(HungTask), &["blocked for more than", "blocked in i/o wait for more than"]),
    (Some(OutOfMemory), &["killed process", "oom-kill", "no killable processes"]),
    (Some(NotResponding), &["not responding", "has not responded", "keepalive timeout"]),
    (
        Some(Recovered),
        &[
            "reinstating path",
            "switching pool to write",
            "successfully reconnected",
            "reconnected socket",
        ],
    ),
    // Settings, and a disk's notice that it was reset at some time, which it also gives when it is new.
    (None, &["timeout set to", "timeout of zero", "reset occurred", "reset may be required"]),
    (
        Some(PathFailure),
        &[
            "failing path",
            "no usable path",
            "no available path",
            "transport error",
            "did_no_connect",
            "did_transport_disrupted",
            "did_transport_failfast",
            "remote port time out",
            "session recovery timed out",
            "ping timeout",
            "detected conn error",
            "failed reconnect attempt",
        ],
    ),
    (Some(Timeout), &["timeout", "timed out", "timing out", "did_time_out", "driver_timeout"]),
    (Some(Reset), &["reset", "resetting", "did_reset"]),
    (
        Some(NoSpace),
        &[
            "out-of-data-space",
            "no space left",
            "no free metadata",
            "space allocation error",
            "enospc",
        ],
    ),
    (
        Some(IoError),
        &[
            "i/o error",
            "medium error",
            "target error",
            "offline error",
            "failed result",
            "disk failure",
        ],
    ),
];

impl LogKind {
    pub fn of(message: &str) -> Option<Self> {
        let message = message.to_lowercase();
        // As in `nfs: server NAME OK`.
        if message.contains(": server ") && message.ends_with(" ok") {
            return Some(Recovered);
        }
        let has = |phrase: &&str| has_words(&message, phrase);
        PHRASES.iter().find(|(_, phrases)| phrases.iter().any(has))?.0
    }

    pub fn name(self) -> &'static str {
        match self {
            Timeout => "timeout",
            Reset => "reset",
            PathFailure => "path_failure",
            NotResponding => "not_responding",
            HungTask => "hung_task",
            NoSpace => "no_space",
            OutOfMemory => "out_of_memory",
            IoError => "io_error",
            Recovered => "recovered",
        }
    }

    /// Every word that can decide a kind.
    pub(crate) fn words() -> impl Iterator<Item = &'static str> {
        PHRASES.iter().flat_map(|(_, phrases)| *phrases).flat_map(|phrase| phrase.split(' '))
    }
}

fn has_words(text: &str, phrase: &str) -> bool {
    let is_in_word = |next: char| next.is_alphanumeric() || "_-".contains(next);
    text.match_indices(phrase).any(|(at, _)| {
        !text[..at].ends_with(is_in_word) && !text[at + phrase.len()..].starts_with(is_in_word)
    })
}

/// Synthetic lines in the kernel's formats, each after its kind. Whatever is private has `secret` in it,
/// or is an address that begins with 10.77.
#[cfg(test)]
pub(crate) fn examples() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("log_kind_examples.txt").lines().filter_map(|line| line.split_once(' '))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_has_its_kind() {
        for (kind, line) in examples() {
            assert_eq!(LogKind::of(line).map_or("none", LogKind::name), kind, "{line}");
        }
    }
}
