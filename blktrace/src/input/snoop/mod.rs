//! The lines of biosnoop and iosnoop, each of which is a request that has completed.
//!
//! A line becomes a Q or a D or both, and a C. Their `value` is the line's number among the rows.

mod layout;
mod row;

use std::collections::BTreeMap;

use iorec_schema::lack;
use iorec_schema::rows::name_from_bytes;
use iorec_tracker::import::Thread;
use memchr::memmem;

use self::layout::Layout;
use self::row::{Disk, End, Row};
use super::cursor::number_after;
use super::line::Line;
use super::origin::Origin;
use super::rwbs;
use crate::gaps::{Gap, Gaps};
use crate::tool::Tool;
use crate::trace::{Kind, SECOND_NS, Trace, category, comm_from};

const DAY_NS: i64 = 86_400 * SECOND_NS;
const REMARKS: [&str; 7] =
    ["#", "Tracing block I/O", "Ending tracing", "Attaching ", "Attached ", "MAJOR MINOR", "^C"];
/// What comes before the count of lost lines in bcc, bpftrace and libbpf-tools.
const LOST: [&[u8]; 3] = [b"Possibly lost ", b"Lost ", b"lost "];
/// Some releases of libbpf-tools copy only as much of a name as fits in a pointer.
const SHORT_COMM: usize = 7;
const BROKEN_IOSNOOP: &str = "iosnoop does not understand this kernel's events, which have a \
    priority since Linux 6.11: its BLOCK is \"+\", and its latencies are of the wrong I/Os. Record with \
    `iorec record`, or import /sys/kernel/tracing/trace";

#[derive(Default)]
pub struct Snoop {
    layout: Option<Layout>,
    /// The last row's other events, the next one last.
    pub pending: Vec<Trace>,
    rows: u64,
    last_end_ns: Option<i64>,
    disks: BTreeMap<String, u32>,
    /// The next line is the rest of one that a message broke into.
    is_broken: bool,
    /// iosnoop has lost these since the last row.
    lost: u64,
    gaps: Gaps,
    diskless: u64,
    longest_comm: usize,
    has_flags: bool,
    has_times_of_day: bool,
}

impl Snoop {
    pub fn has_begun(&self) -> bool {
        self.layout.is_some()
    }

    pub fn parse(&mut self, line: &[u8]) -> Line {
        let text = line.trim_ascii();
        if std::mem::take(&mut self.is_broken) {
            return Line::Dropped(1);
        }
        if let Some(layout) = Layout::of_header(text) {
            if self.rows > 0 {
                return Line::Refused("it holds a second run; import each by itself".into());
            }
            self.layout = Some(layout);
            return Line::Remark;
        }
        let layouts = self.layout.as_ref().map_or(&Layout::UNMISTAKABLE[..], std::slice::from_ref);
        let found = layouts.iter().find_map(|&layout| Some((layout, Row::parse(text, layout)?)));
        match found {
            Some((layout, row)) => {
                self.layout = Some(layout);
                self.add(&row, layout).unwrap_or(Line::Unknown)
            }
            None => self.parse_message(text),
        }
    }

    fn parse_message(&mut self, text: &[u8]) -> Line {
        if text.is_empty() || REMARKS.iter().any(|start| text.starts_with(start.as_bytes())) {
            return Line::Remark;
        }
        let has = |words: &[u8]| memmem::find(text, words).is_some();
        match self.layout {
            None => Line::Unknown,
            Some(Layout::Iosnoop { .. }) if has(b" +  ") => Line::Refused(BROKEN_IOSNOOP.into()),
            Some(Layout::Iosnoop { .. }) if has(b"[LOST ") => {
                self.lost = self.lost.saturating_add(number_after(text, b"[LOST ").unwrap_or(1));
                Line::Remark
            }
            // Each line of these is right by itself, whichever others are lost.
            Some(_) => match LOST.iter().find_map(|words| number_after(text, words)) {
                Some(count) => {
                    self.is_broken = text[0].is_ascii_digit();
                    Line::Dropped(count)
                }
                None => Line::Unknown,
            },
        }
    }

    fn add(&mut self, row: &Row, layout: Layout) -> Option<Line> {
        // bcc knows nothing of a request whose making it did not see.
        if row.comm == b"?" && row.disk == Disk::Unknown {
            self.diskless += 1;
            return Some(Line::Remark);
        }
        let end_ns = self.end_of(row)?;
        let has_name = !matches!(row.comm, b"?" | b"<...>");
        let (tid, pid) = match layout.tool() {
            Tool::Iosnoop => (row.id, 0),
            _ if row.comm == b"?" => (0, 0),
            _ => (Thread::UNKNOWN_TID, row.id),
        };
        let trace = Trace {
            sector: row.sector,
            bytes: row.bytes,
            value: self.rows,
            comm: comm_from(if has_name { row.comm } else { b"" }),
            categories: category::FS | row.rwbs.map_or(Some(0), rwbs::categories)?,
            tid,
            pid,
            device: self.number_of(row.disk),
            ..Trace::default()
        };
        let at = |kind, time_ns| Trace { kind, time_ns, ..trace }.checked();
        let start_ns = end_ns.checked_sub(row.latency_ns)?;
        let mut events = vec![at(Kind::Complete, end_ns)?, at(layout.start(), start_ns)?];
        if let Some(queued_ns) = row.queued_ns {
            events.push(at(Kind::Queue, start_ns.checked_sub(queued_ns)?)?);
        }
        self.note_loss_until(end_ns, layout);
        (self.rows, self.last_end_ns, self.pending) = (self.rows + 1, Some(end_ns), events);
        self.longest_comm = self.longest_comm.max(row.comm.len());
        self.has_flags |= row.rwbs.is_some_and(|rwbs| !matches!(rwbs, b"R" | b"W"));
        self.pending.pop().map(Line::Event)
    }

    fn end_of(&mut self, row: &Row) -> Option<i64> {
        let last_ns = self.last_end_ns.unwrap_or(0);
        match row.end {
            End::At(ns) => Some(ns),
            End::OfDay(ns) => {
                self.has_times_of_day = true;
                Some(ns + (last_ns - ns + DAY_NS / 2).div_euclid(DAY_NS).max(0) * DAY_NS)
            }
            End::Unknown => last_ns.checked_add(row.latency_ns)?.checked_add(1),
        }
    }

    /// iosnoop pairs by sector, and so can join one I/O's start to another's end across a loss. Its
    /// message is out of place if its rows were held in a buffer, and then comes before them all.
    fn note_loss_until(&mut self, end_ns: i64, layout: Layout) {
        let lost = std::mem::take(&mut self.lost);
        if lost > 0 {
            self.gaps.add(match self.last_end_ns.filter(|_| layout.has_times()) {
                Some(last_ns) => Gap::new(last_ns.min(end_ns), end_ns, lost),
                None => Gap::new(i64::MIN, i64::MAX, lost),
            });
        }
    }

    fn number_of(&mut self, disk: Disk) -> u32 {
        let name = match disk {
            Disk::Number(number) => return number,
            Disk::Name(name) => name_from_bytes(name),
            Disk::Unknown => "unknown".into(),
        };
        let next = self.disks.len() as u32 + 1;
        *self.disks.entry(name).or_insert(next)
    }

    pub fn finish(mut self) -> Origin {
        let Some(layout) = self.layout else { return Origin::default() };
        self.note_loss_until(i64::MAX, layout);
        let is_bcc = matches!(layout, Layout::Biosnoop { is_libbpf: false, .. }) && !self.has_flags;
        let is_bpftrace = matches!(layout, Layout::Bpftrace(_));
        let lacks = [
            (lack::TIMES, !layout.has_times()),
            (lack::FINE_TIMES, is_bpftrace || self.has_times_of_day),
            (lack::FINE_LATENCIES, is_bpftrace),
            (lack::EXTENTS, is_bpftrace),
            (lack::OPERATIONS, is_bcc),
            (lack::ERRORS, true),
            (lack::CPUS, true),
            (lack::DEVICE_NUMBERS, !self.disks.is_empty()),
        ];
        let mut remarks = Vec::new();
        if self.diskless > 0 {
            remarks.push(format!(
                "Lines that name neither a task nor a disk, and are left out: {}. They are cache \
                 flushes, or requests from before biosnoop began.",
                self.diskless
            ));
        }
        if !is_bcc && matches!(layout, Layout::Biosnoop { .. }) && self.longest_comm == SHORT_COMM {
            remarks.push(format!("This biosnoop may cut names to {SHORT_COMM} characters."));
        }
        Origin {
            tool: layout.tool(),
            lacks: lacks.into_iter().filter(|lack| lack.1).map(|lack| lack.0).collect(),
            gaps: self.gaps,
            device_names: self.disks.into_iter().map(|(name, number)| (number, name)).collect(),
            remarks,
        }
    }
}
