//! Tells which tool wrote a text. Each reads every line, until one of them finds an event.

use super::line::{self, Line};
use super::origin::Origin;
use super::snoop::Snoop;
use super::tracepoints::Tracepoints;
use crate::tool::Tool;
use crate::trace::Trace;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Blkparse,
    Tracepoints,
    Snoop,
}

#[derive(Default)]
pub struct Dialects {
    chosen: Option<Dialect>,
    tracepoints: Tracepoints,
    snoop: Snoop,
}

impl Dialects {
    #[inline]
    pub fn parse(&mut self, text: &[u8]) -> Line {
        match self.chosen {
            Some(dialect) => self.parse_as(dialect, text),
            None => self.try_each(text),
        }
    }

    #[inline]
    fn parse_as(&mut self, dialect: Dialect, text: &[u8]) -> Line {
        match dialect {
            Dialect::Blkparse => line::parse(text),
            Dialect::Tracepoints => self.tracepoints.parse(text),
            Dialect::Snoop => self.snoop.parse(text),
        }
    }

    fn try_each(&mut self, text: &[u8]) -> Line {
        let mut best = Line::Unknown;
        for dialect in [Dialect::Blkparse, Dialect::Snoop, Dialect::Tracepoints] {
            match self.parse_as(dialect, text) {
                Line::Unknown => {}
                Line::Remark => best = Line::Remark,
                event @ Line::Event(_) => {
                    self.chosen = Some(dialect);
                    return event;
                }
                other => return other,
            }
        }
        best
    }

    /// An event that the last line had besides its first.
    #[inline]
    pub fn take_pending(&mut self) -> Option<Trace> {
        self.snoop.pending.pop()
    }

    pub fn is_blkparse(&self) -> bool {
        self.chosen == Some(Dialect::Blkparse)
    }

    /// For a text that has had no block event so far, why that may be, if its tool is known.
    pub fn why_eventless(&self) -> Option<&'static str> {
        match self.tracepoints.tool {
            _ if self.snoop.has_begun() => {
                Some("it is the header of biosnoop or iosnoop, with no I/O")
            }
            Some(Tool::Perf) => Some(
                "it is the text of `perf script`, with no block events that can be read; record with \
                 `perf record -a -e 'block:*'`, and keep time, event and trace among the fields of -F",
            ),
            Some(_) => Some(
                "it is ftrace's text, with no block events; trace with `trace-cmd record -e block`, \
                 or with atrace's category disk",
            ),
            None => None,
        }
    }

    pub fn finish(self) -> Origin {
        match self.chosen {
            Some(Dialect::Tracepoints) => self.tracepoints.finish(),
            Some(Dialect::Snoop) => self.snoop.finish(),
            Some(Dialect::Blkparse) | None => Origin::default(),
        }
    }
}
