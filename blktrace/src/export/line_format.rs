//! blkparse's `-f`.

use std::fmt::{Display, Write};
use std::iter::Peekable;
use std::str::{Chars, FromStr};

use iorec_schema::rows::major_minor;
use iorec_schema::terminal::{Spelling, escape};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::event_row::{EventRow, Numbering};
use crate::error::SyntaxError;
use crate::trace::{SECOND_NS, Trace};

const FIELDS: &str = "acCdDemMnNpPsStTUz";
const MAX_WIDTH: usize = 1000;

#[derive(Clone, Copy, Debug)]
struct Field {
    letter: char,
    width: Option<usize>,
    is_left_aligned: bool,
}

#[derive(Clone, Copy, Debug)]
enum Part {
    Literal(char),
    Field(Field),
}

/// A format string, and the numbering of the rows that it has been given.
#[derive(Clone, Debug)]
pub struct LineFormat {
    parts: Vec<Part>,
    numbering: Numbering,
}

impl FromStr for LineFormat {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let (mut letters, mut parts) = (text.chars().peekable(), Vec::new());
        while let Some(letter) = letters.next() {
            parts.push(match letter {
                '%' if letters.next_if_eq(&'%').is_some() || letters.peek().is_none() => {
                    Part::Literal('%')
                }
                '%' => Part::Field(parse_field(&mut letters)?),
                '\\' => Part::Literal(match letters.next().ok_or(SyntaxError::Unfinished)? {
                    'b' => '\x08',
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    other => return Err(SyntaxError::Escape(other)),
                }),
                _ => Part::Literal(letter),
            });
        }
        Ok(Self { parts, numbering: Numbering::default() })
    }
}

fn parse_field(letters: &mut Peekable<Chars>) -> Result<Field, SyntaxError> {
    let (is_left_aligned, mut width) = (letters.next_if_eq(&'-').is_some(), None);
    while let Some(digit) = letters.next_if(char::is_ascii_digit) {
        width = Some(width.unwrap_or(0) * 10 + usize::from(digit as u8 - b'0'));
        if width > Some(MAX_WIDTH) {
            return Err(SyntaxError::Width(MAX_WIDTH));
        }
    }
    match letters.next().ok_or(SyntaxError::Unfinished)? {
        'u' => Err(SyntaxError::Elapsed),
        letter if FIELDS.contains(letter) => Ok(Field { letter, width, is_left_aligned }),
        letter => Err(SyntaxError::Field(letter)),
    }
}

impl LineFormat {
    /// As in blkparse, the text ends with a newline only if the format does. Sequence numbers and
    /// times count from the first row that is given. `%z` is the time of day in `zone`.
    pub fn render(&mut self, row: &EventRow, zone: &TimeZone) -> String {
        let (trace, mut text) = (self.numbering.next(row), String::new());
        for &part in &self.parts {
            match part {
                Part::Literal(letter) => text.push(letter),
                Part::Field(field) => Self::add_field(&mut text, field, row, &trace, zone),
            }
        }
        text
    }

    fn add_field(text: &mut String, field: Field, row: &EventRow, trace: &Trace, zone: &TimeZone) {
        let (major, minor) = major_minor(trace.device);
        let value: &dyn Display = match field.letter {
            'a' => &row.action,
            'c' => &row.cpu,
            'C' => &escape(row.comm, Spelling::ByteHex),
            'd' => &row.rwbs,
            'D' => return text.push_str(&format!("{major:3},{minor:<3}")),
            'e' => &row.error.wrapping_neg(),
            'm' => &minor,
            'M' => &major,
            'n' => &(row.bytes >> 9),
            'N' => &row.bytes,
            'p' => &row.tid,
            's' => &trace.sequence,
            'S' => &row.sector,
            't' => &format!("{:01$}", trace.time_ns % SECOND_NS, field.width.unwrap_or(9)),
            'T' => &(trace.time_ns / SECOND_NS),
            'U' => &trace.value,
            'z' => &Timestamp::from_microsecond(row.ts_us).map_or(String::new(), |time| {
                zone.to_datetime(time).strftime("%T%.6f").to_string()
            }),
            // %P is a command's bytes, which no recording has.
            _ => return,
        };
        let width = field.width.unwrap_or(0);
        let written = match field.is_left_aligned {
            true => write!(text, "{value:<width$}"),
            false => write!(text, "{value:>width$}"),
        };
        written.expect("writing to a string cannot fail");
    }
}
