//! A tool's text, among whatever else people have pasted around it.

use std::io;

use iorec_schema::terminal::{Spelling, escape};
use memchr::memmem;

use super::dialects::Dialects;
use super::foreign::Clues;
use super::line::Line;
use super::problem::{Flaws, Problem};
use super::window::Window;
use crate::trace::Trace;

/// A longer line is no event, and is dealt with in pieces.
const MAX_LINE_BYTES: usize = 4096;
const NO_BREAK_SPACE: &str = "\u{a0}";
/// How far into a file its first event may be. It keeps a large wrong file from being read through.
const MAX_PREAMBLE_BYTES: u64 = 1 << 20;
/// The same for systrace's page, which begins with its viewer.
const MAX_PAGE_PREAMBLE_BYTES: u64 = 1 << 25;
const MAX_SHOWN_CHARS: usize = 100;

#[derive(Default)]
pub struct Text {
    /// Lines read so far.
    line: u64,
    has_events: bool,
    last_ns: i64,
    has_ended: bool,
    is_page: bool,
    clues: Clues,
    dialects: Dialects,
}

impl Text {
    pub fn next(
        &mut self,
        window: &mut Window,
        flaws: &mut Flaws,
    ) -> Result<Option<Trace>, Problem> {
        if let Some(pending) = self.dialects.take_pending() {
            return Ok(Some(pending));
        }
        while !self.has_ended {
            if !self.has_events && self.is_too_far(window.offset) {
                break;
            }
            window.peek(MAX_LINE_BYTES + 1)?;
            let (offset, is_stream_cut) = (window.offset, window.is_cut);
            let bytes = window.peek(MAX_LINE_BYTES + 1)?;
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
            // A compressed stream can end anywhere in a line.
            let is_cut = is_last && is_stream_cut;
            let line = match if is_cut { Line::Remark } else { self.dialects.parse(text) } {
                // A web page keeps columns in line with them.
                Line::Unknown if memmem::find(text, NO_BREAK_SPACE.as_bytes()).is_some() => {
                    let plain = String::from_utf8_lossy(text).replace(NO_BREAK_SPACE, " ");
                    self.dialects.parse(plain.as_bytes())
                }
                line => line,
            };
            if !self.has_events {
                if offset == 0 {
                    self.clues.add_start(bytes);
                    self.is_page = is_page(bytes);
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
                Line::Refused(why) => return Err(Problem::NoCapture(why)),
                Line::Dropped(events) => flaws.dropped = flaws.dropped.saturating_add(events),
                Line::Unknown if self.is_page && memmem::find(text, b": block_").is_none() => {}
                Line::Unknown if is_last && self.has_events && self.may_begin_event(text) => {
                    flaws.cut_at = Some(offset);
                }
                Line::Unknown => {
                    flaws.unknown_lines += 1;
                    flaws.first_unknown.get_or_insert_with(|| (self.line, shown(text)));
                }
            }
            window.consume(length);
            self.has_ended = is_last;
            if is_cut {
                flaws.cut_at = Some(offset);
            }
            if let Some(trace) = event {
                self.has_events |= !trace.kind.is_note();
                return Ok(event);
            }
            if ending == 0 && !is_last {
                skip_rest_of_line(window)?;
            }
        }
        if !self.has_events {
            return Err(Problem::NoCapture(
                match (self.dialects.why_eventless(), &flaws.first_unknown) {
                    (Some(_), Some((line, text))) if self.clues.has_unread_tracepoint => format!(
                        "its block events are not understood (line {line} is \"{text}\"); \
                     each must be on one line, as the tool printed it"
                    ),
                    (Some(why), _) => why.into(),
                    (None, _) => self.clues.verdict(flaws),
                },
            ));
        }
        flaws.origin = std::mem::take(&mut self.dialects).finish();
        Ok(None)
    }

    /// A trace of many events can go on for long before its first of the block layer.
    fn is_too_far(&self, offset: u64) -> bool {
        let limit = if self.is_page { MAX_PAGE_PREAMBLE_BYTES } else { MAX_PREAMBLE_BYTES };
        offset > limit && self.dialects.why_eventless().is_none()
    }

    fn may_begin_event(&self, text: &[u8]) -> bool {
        !self.dialects.is_blkparse() || text.trim_ascii()[0].is_ascii_digit()
    }
}

fn is_page(start: &[u8]) -> bool {
    let begins = |tag: &[u8]| start.get(..tag.len()).is_some_and(|it| it.eq_ignore_ascii_case(tag));
    begins(b"<!doctype html") || begins(b"<html")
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
