//! One row of a snooper. A task's name can hold spaces, so it is what is left between the others.

use super::layout::{DiskColumn, Layout};
use crate::input::cursor::{Cursor, last_word, whole_number};
use crate::trace::SECOND_NS;

const MILLISECOND_NS: i64 = 1_000_000;
/// bcc puts no space after the bytes, so numbers run together once each fills this many places.
const COLUMN_WIDTH: usize = 7;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Disk<'a> {
    Number(u32),
    Name(&'a [u8]),
    #[default]
    Unknown,
}

/// When a request completed.
#[derive(Clone, Copy, Default)]
pub enum End {
    At(i64),
    OfDay(i64),
    #[default]
    Unknown,
}

#[derive(Default)]
pub struct Row<'a> {
    pub end: End,
    pub comm: &'a [u8],
    /// biosnoop's is a process, and iosnoop's a thread.
    pub id: u32,
    pub disk: Disk<'a>,
    pub rwbs: Option<&'a [u8]>,
    pub sector: u64,
    pub bytes: u32,
    /// The time before that of the latency.
    pub queued_ns: Option<i64>,
    pub latency_ns: i64,
}

impl<'a> Row<'a> {
    pub fn parse(text: &'a [u8], layout: Layout) -> Option<Self> {
        let (mut row, mut rest) = (Self::default(), Rest(text));
        match layout {
            Layout::Biosnoop { has_queue, .. } => row.fill_as_biosnoop(&mut rest, has_queue)?,
            Layout::Bpftrace(disk) => row.fill_as_bpftrace(&mut rest, disk)?,
            Layout::Iosnoop { has_start, has_end } => {
                row.fill_as_iosnoop(&mut rest, has_start, has_end)?;
            }
        }
        row.id = whole_number(rest.last())?;
        row.comm = rest.0.trim_ascii();
        (row.latency_ns >= 0).then_some(row)
    }

    fn fill_as_biosnoop(&mut self, rest: &mut Rest<'a>, has_queue: bool) -> Option<()> {
        self.end = biosnoop_time(rest.first())?;
        self.latency_ns = rest.last_milliseconds()?;
        if has_queue {
            // libbpf-tools has -1 if it saw no insertion.
            self.queued_ns = Some(rest.last_milliseconds()?).filter(|&ns| ns >= 0);
        }
        // The pattern of -P.
        if let [before @ .., b'R' | b'S' | b'?'] = rest.0 {
            rest.0 = before;
        }
        self.bytes = whole_number(rest.last())?;
        let sector = rest.last();
        self.sector = if sector == b"-1" { 0 } else { whole_number(sector)? };
        self.rwbs = Some(rest.last()).filter(|rwbs| rwbs.iter().all(u8::is_ascii_uppercase));
        self.rwbs?;
        // Older releases print nothing for a disk that they do not know.
        if whole_number::<u32>(last_word(rest.0).1).is_none() {
            self.disk = match rest.last() {
                b"<unknown>" | b"Unknown" | b"?" => Disk::Unknown,
                name => Disk::Name(name),
            };
        }
        Some(())
    }

    fn fill_as_bpftrace(&mut self, rest: &mut Rest<'a>, disk: DiskColumn) -> Option<()> {
        let as_ns = |word| whole_number::<i64>(word)?.checked_mul(MILLISECOND_NS);
        (self.end, self.latency_ns) = (End::At(as_ns(rest.first())?), as_ns(rest.last())?);
        self.disk = match disk {
            DiskColumn::Absent => Disk::Unknown,
            DiskColumn::Name => Disk::Name(rest.first()),
            DiskColumn::Numbers => {
                let both = [rest.first(), rest.first()].join(&b',');
                Disk::Number(Cursor::all_of(&both, Cursor::device)?)
            }
        };
        Some(())
    }

    fn fill_as_iosnoop(
        &mut self,
        rest: &mut Rest<'a>,
        has_start: bool,
        has_end: bool,
    ) -> Option<()> {
        let mut time = |is_there| match is_there {
            true => Cursor::all_of(rest.first(), Cursor::seconds_as_ns).map(Some),
            false => Some(None),
        };
        let (start_ns, end_ns) = (time(has_start)?, time(has_end)?);
        self.latency_ns = rest.last_milliseconds()?;
        self.end = match (start_ns, end_ns) {
            (Some(start_ns), Some(end_ns)) => {
                // The times have two more places than the latency.
                self.latency_ns = end_ns - start_ns;
                End::At(end_ns)
            }
            (Some(start_ns), None) => End::At(start_ns.checked_add(self.latency_ns)?),
            (None, end_ns) => end_ns.map_or(End::Unknown, End::At),
        };
        (self.bytes, self.sector) = (whole_number(rest.last())?, whole_number(rest.last())?);
        self.disk = Disk::Number(Cursor::all_of(rest.last(), Cursor::device)?);
        self.rwbs = Some(rest.last());
        Some(())
    }
}

/// Seconds since the first row, which need not be the earliest, or the time of day.
fn biosnoop_time(word: &[u8]) -> Option<End> {
    // libbpf-tools subtracts unsigned numbers, which wrap around at 2^64 ns.
    const WRAP: (&[u8], i64) = (b"184467440", 73_709_551_616);
    let seconds = |text| Cursor::all_of(text, Cursor::seconds_as_ns);
    if let [hours, minutes, rest] = word.split(|&byte| byte == b':').collect::<Vec<_>>()[..] {
        let minutes =
            i64::from(whole_number::<u8>(hours)?) * 60 + i64::from(whole_number::<u8>(minutes)?);
        let within_ns = seconds(rest).filter(|&ns| ns < 61 * SECOND_NS)?;
        return Some(End::OfDay(minutes * 60 * SECOND_NS + within_ns));
    }
    Some(End::At(match (word.strip_prefix(b"-"), word.strip_prefix(WRAP.0)) {
        (Some(negative), _) => -seconds(negative)?,
        (_, Some(wrapped)) => seconds(wrapped)? - WRAP.1,
        _ => seconds(word)?,
    }))
}

/// The words of a row that have not been taken from either end.
struct Rest<'a>(&'a [u8]);

impl<'a> Rest<'a> {
    fn first(&mut self) -> &'a [u8] {
        let mut cursor = Cursor(self.0);
        let word = cursor.word();
        self.0 = cursor.0;
        word
    }

    fn last(&mut self) -> &'a [u8] {
        let word;
        (self.0, word) = last_word(self.0);
        word
    }

    /// In nanoseconds.
    fn last_milliseconds(&mut self) -> Option<i64> {
        let (all, mut word) = (self.0, self.last());
        if word.len() >= 2 * COLUMN_WIDTH {
            let is_size = |&length: &usize| {
                whole_number::<u32>(&word[..length]).is_some_and(|bytes| bytes % 512 == 0)
            };
            word = &word[(COLUMN_WIDTH..=word.len() - COLUMN_WIDTH).find(is_size)?..];
            self.0 = &all[..all.len() - word.len()];
        }
        let (sign, digits) = word.strip_prefix(b"-").map_or((1, word), |digits| (-1, digits));
        Some(sign * Cursor::all_of(digits, Cursor::seconds_as_ns)? / (SECOND_NS / MILLISECOND_NS))
    }
}
