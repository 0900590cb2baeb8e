//! blkparse's text, among whatever else people have pasted around it.

use std::io;

use iorec_schema::terminal::{Spelling, escape};

use super::foreign::Clues;
use super::line::{self, Line};
use super::problem::{Flaws, Problem};
use super::window::Window;
use crate::trace::Trace;

/// A longer line is no event, and is dealt with in pieces.
const MAX_LINE_BYTES: usize = 4096;
/// How far into a file its first event may be. It keeps a large wrong file from being read through.
const MAX_PREAMBLE_BYTES: u64 = 1 << 20;
const MAX_SHOWN_CHARS: usize = 100;

#[derive(Default)]
pub struct Text {
    /// Lines read so far.
    line: u64,
    has_events: bool,
    last_ns: i64,
    has_ended: bool,
    clues: Clues,
}

impl Text {
    pub fn next(
        &mut self,
        window: &mut Window,
        flaws: &mut Flaws,
    ) -> Result<Option<Trace>, Problem> {
        while !self.has_ended {
            if !self.has_events && window.offset > MAX_PREAMBLE_BYTES {
                break;
            }
            let (offset, bytes) = (window.offset, window.peek(MAX_LINE_BYTES + 1)?);
            let near = &bytes[..bytes.len().min(MAX_LINE_BYTES)];
            let end = memchr::memchr2(b'\n', b'\r', near);
            let text = &near[..end.unwrap_or(near.len())];
            let ending = match end {
                Some(end) if bytes[end..].starts_with(b"\r\n") => 2,
                Some(_) => 1,
                None => 0,
            };
            let (length, is_last) =
                (text.len() + ending, end.is_none() && bytes.len() == near.len());
            self.line += 1;
            let mut event = None;
            let line = line::parse(text);
            if !self.has_events {
                if offset == 0 {
                    self.clues.add_start(bytes);
                }
                self.clues.add_line(text, matches!(line, Line::Unknown));
            }
            match line {
                Line::Event(trace)
                    if trace.time_ns == 0 && self.last_ns > 0 && trace.sequence > 1 =>
                {
                    return Err(Problem::Invalid(format!(
                        "times start again from 0 in line {}, as they do when blkparse reads a dump \
                         from a pipe; import the dump itself",
                        self.line
                    )));
                }
                Line::Event(trace) => (self.last_ns, event) = (trace.time_ns, Some(trace)),
                Line::Remark => {}
                Line::Dropped(events) => flaws.dropped = flaws.dropped.saturating_add(events),
                Line::Unknown
                    if is_last && self.has_events && text.trim_ascii()[0].is_ascii_digit() =>
                {
                    flaws.cut_at = Some(offset);
                }
                Line::Unknown => {
                    flaws.unknown_lines += 1;
                    flaws.first_unknown.get_or_insert_with(|| (self.line, shown(text)));
                }
            }
            window.consume(length);
            self.has_ended = is_last;
            if is_last && window.is_cut {
                (flaws.cut_at, event) = (Some(offset), None);
            }
            if event.is_some() {
                self.has_events = true;
                return Ok(event);
            }
            if ending == 0 && !is_last {
                skip_rest_of_line(window)?;
            }
        }
        if self.has_events { Ok(None) } else { Err(Problem::NoCapture(self.clues.verdict(flaws))) }
    }
}

/// Stops at the preamble's length too, so that a file without lines is not read through.
fn skip_rest_of_line(window: &mut Window) -> io::Result<()> {
    let limit = window.offset + MAX_PREAMBLE_BYTES;
    while window.offset < limit {
        let bytes = window.peek(1)?;
        let (end, length) = (memchr::memchr(b'\n', bytes), bytes.len());
        window.consume(end.map_or(length, |end| end + 1));
        if end.is_some() || length == 0 {
            break;
        }
    }
    Ok(())
}

/// The start of a line, safe to print.
fn shown(line: &[u8]) -> String {
    let text = String::from_utf8_lossy(line.trim_ascii());
    let start: String = text.chars().take(MAX_SHOWN_CHARS).collect();
    escape(&start, Spelling::Space).into_owned()
}
