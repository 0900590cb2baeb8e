//! Says what a file is that holds no event, and what to do about it.

use std::path::Path;

use super::problem::Flaws;
use crate::trace::Kind;

const RECORD_ANEW: &str = "record with `iorec record` or blktrace instead";
/// Stands for the file in a command.
const FILE: &str = "{file}";
const GIVE_THE_SOURCE: &str = "give the NAME.blktrace.CPU files, or a `blkparse -d` dump";

/// How each begins, and the command that unpacks it. gzip and zstd are seen only inside a layer
/// that has been taken off.
const PACKED: [(&[u8], &str, &str); 7] = [
    (b"\xfd7zXZ\0", "compressed with xz", "xz -d"),
    (b"BZh", "compressed with bzip2", "bzip2 -d"),
    (b"\x04\x22\x4d\x18", "compressed with lz4", "lz4 -d"),
    (b"\x1f\x8b", "compressed twice", "zstd -d"),
    (b"\x28\xb5\x2f\xfd", "compressed twice", "zstd -d"),
    (b"PK\x03\x04", "a zip archive", "unzip"),
    (b"7z\xbc\xaf\x27\x1c", "a 7z archive", "7z x"),
];
const TAR_MAGIC: (usize, &[u8]) = (257, b"ustar");

/// Text that only another program prints. The first that a line holds counts.
const MARKS: [(&str, &str, &str); 4] = [
    ("= All Devices =", "btt's report, which holds no events", GIVE_THE_SOURCE),
    (
        "block:block_",
        "the text of `perf script`, without times",
        "keep time, event and trace among the fields of -F",
    ),
    ("avg-cpu:", "iostat's report, which holds no events", RECORD_ANEW),
    ("%util", "iostat's report, which holds no events", RECORD_ANEW),
];

/// Puts the file's name, as a shell takes it, into the command that a verdict gives.
pub fn with_file(verdict: &str, path: &Path) -> String {
    let name = path.to_string_lossy();
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "/._-+".contains(letter));
    let quoted =
        if is_plain { name.into_owned() } else { format!("'{}'", name.replace('\'', r"'\''")) };
    verdict.replace(FILE, &quoted)
}

/// What has been seen before a file's first event.
#[derive(Default)]
pub struct Clues {
    verdict: Option<String>,
    has_summary: bool,
    /// A line that is not understood could be an event.
    has_other_format: bool,
    pub has_unread_tracepoint: bool,
}

impl Clues {
    pub fn add_start(&mut self, bytes: &[u8]) {
        let is_tar = bytes.get(TAR_MAGIC.0..).is_some_and(|rest| rest.starts_with(TAR_MAGIC.1));
        let packed = PACKED.iter().find(|(magic, ..)| bytes.starts_with(magic));
        let packed = packed.map(|&(_, what, command)| (what, command));
        self.verdict = match packed.or(is_tar.then_some(("a tar archive", "tar -xf"))) {
            Some((what, command)) => {
                Some(format!("it is {what}; unpack it with `{command}` first"))
            }
            None if bytes.starts_with(b"PAR1") => Some(
                "it is a Parquet file; if it is part of a recording, give the recording's folder \
                 to any command but import"
                    .into(),
            ),
            None if bytes.starts_with(b"PERFILE2") => Some(format!(
                "it is perf's data; make text of it with \
                 `perf script --ns --show-lost-events -i {FILE} >perf.txt`, and give that"
            )),
            None if bytes.starts_with(b"\x17\x08\x44tracing") => Some(format!(
                "it is trace-cmd's data; make text of it with \
                 `trace-cmd report -t -i {FILE} >trace.txt`, and give that"
            )),
            None => None,
        };
    }

    pub fn add_line(&mut self, line: &[u8], is_unknown: bool) {
        let line = String::from_utf8_lossy(line.trim_ascii());
        if self.verdict.is_none() {
            let mark = MARKS.iter().find(|(mark, ..)| line.contains(mark));
            self.verdict = mark.map(|(_, what, advice)| format!("it is {what}; {advice}"));
        }
        self.has_unread_tracepoint |= is_unknown && line.contains("block_");
        self.has_summary |=
            ["Reads Queued:", "Events (", "Total:"].iter().any(|start| line.starts_with(start));
        let mut words = line.split(|letter: char| !letter.is_alphanumeric() && letter != '-');
        self.has_other_format |= is_unknown
            && (line.starts_with(|first: char| first.is_ascii_digit())
                || words.any(|word| Kind::from_letters(word.as_bytes()).is_some()));
    }

    pub fn verdict(&self, flaws: &Flaws) -> String {
        let first = flaws.first_unknown.as_ref();
        let shown = first.filter(|(_, text)| !text.contains(char::REPLACEMENT_CHARACTER));
        let quote = shown.map(|(line, text)| format!(" (line {line} is \"{text}\")"));
        let rerun = "run blkparse again without -f and -F, or give the files that it read";
        match (&self.verdict, self.has_summary, quote) {
            (Some(verdict), ..) => verdict.clone(),
            (None, true, Some(quote)) if self.has_other_format => {
                format!("it is blkparse's text, but not in the default format{quote}; {rerun}")
            }
            (None, true, _) => {
                format!("it is blkparse's or blktrace's summary, with no events; {GIVE_THE_SOURCE}")
            }
            (None, false, Some(quote)) => format!(
                "it is text, but not in blkparse's default format{quote}, nor of ftrace, perf script, \
                 biosnoop or iosnoop, whose lines may need their header; if blkparse wrote it, {rerun}"
            ),
            (None, false, None) if first.is_none() => "it is text with no events".into(),
            (None, false, None) => "it is neither a blktrace capture nor text".into(),
        }
    }
}
