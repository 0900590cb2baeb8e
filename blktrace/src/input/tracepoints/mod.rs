//! The block tracepoints as ftrace, trace-cmd, atrace and `perf script` print them.

mod fields;
mod head;
mod losses;

use iorec_schema::lack;

use self::head::Head;
use self::losses::Losses;
use super::cursor::{Cursor, number_after};
use super::line::{self, Line};
use super::origin::Origin;
use crate::tool::Tool;
use crate::trace::{Kind, Trace};

const NO_SECONDS: &str = "its times are counts of a trace clock such as counter, uptime or x86-tsc, \
    and not seconds; trace again with the clock local, mono or boot";
/// How the lines begin that the tools print around events.
const REMARKS: [&str; 10] = [
    "#",
    "=>",
    "cpus=",
    "version = ",
    "TRACE:",
    "capturing trace",
    "Warning:",
    "Check IO/CPU overload",
    "CPU ",
    "ffff",
];

#[derive(Default)]
pub struct Tracepoints {
    /// Known from the first line that only one of them prints.
    pub tool: Option<Tool>,
    has_cpus: bool,
    losses: Losses,
}

impl Tracepoints {
    pub fn parse(&mut self, line: &[u8]) -> Line {
        let text = line.trim_ascii();
        if text.starts_with(b"# tracer: ") {
            self.tool.get_or_insert(Tool::Ftrace);
        }
        let Some((head, body)) = Head::parse(text) else {
            let is_remark = self.losses.add_remark(text)
                || text.is_empty()
                || REMARKS.iter().any(|start| text.starts_with(start.as_bytes()))
                || is_stack_frame(line);
            return if is_remark { Line::Remark } else { Line::Unknown };
        };
        let mut body = Cursor(body);
        // perf's period, or what `trace-cmd report --ts-diff` adds.
        let mut name = body.word();
        if name.iter().all(u8::is_ascii_digit) || name.starts_with(b"(+") {
            name = body.word();
        }
        let (system, name) = split_name(name);
        let is_block = name.starts_with(b"block_");
        if is_block || head.cpu.is_some() {
            self.tool.get_or_insert(if system.is_empty() { Tool::Ftrace } else { Tool::Perf });
        }
        let Some(time_ns) = head.time_ns else {
            return if is_block { Line::Refused(NO_SECONDS.into()) } else { Line::Remark };
        };
        // A message has broken into the line, and perhaps into its time.
        if self.has_cpus && head.cpu.is_none() {
            return Line::Unknown;
        }
        if name == b"PERF_RECORD_LOST" {
            self.losses.expect_gap(head.cpu, number_after(body.0, b"lost "));
        }
        self.losses.add_event(head.cpu, time_ns);
        self.has_cpus |= head.cpu.is_some();

        let mut trace = Trace { time_ns, cpu: head.cpu.unwrap_or(0), ..Trace::default() };
        let parsed = match fields::kind_of(name) {
            Some((kind, categories)) => {
                (trace.kind, trace.categories) = (kind, categories);
                fields::parse(body.0, &mut trace)
            }
            None if name == b"tracing_mark_write" => return clock_note(body.0, trace),
            // The tracer `blk` prints what blkparse does, from the device on.
            None => match Cursor(name).device() {
                Some(device) if self.tool == Some(Tool::Ftrace) => {
                    (trace.device, trace.tid) = (device, head.task(&trace.comm).0);
                    return line::parse_action(&mut body, trace).unwrap_or(Line::Remark);
                }
                _ => return Line::Remark,
            },
        };
        (trace.tid, trace.pid) = head.task(&trace.comm);
        match parsed.and_then(|()| trace.checked()) {
            // A command to something that is no disk, such as a tape.
            Some(trace) if trace.device == 0 => Line::Remark,
            Some(trace) => Line::Event(trace),
            None => Line::Unknown,
        }
    }

    pub fn finish(self) -> Origin {
        let mut origin = Origin { tool: self.tool.unwrap_or(Tool::Ftrace), ..Origin::default() };
        origin.lacks.extend((!self.has_cpus).then_some(lack::CPUS));
        self.losses.finish(&mut origin);
        origin
    }
}

/// perf puts the event's system before its name.
fn split_name(word: &[u8]) -> (&[u8], &[u8]) {
    let word = word.strip_suffix(b":").unwrap_or(word);
    memchr::memchr(b':', word).map_or((b"", word), |colon| (&word[..colon], &word[colon + 1..]))
}

/// perf indents an address, and may add its source line beneath.
fn is_stack_frame(line: &[u8]) -> bool {
    let is_address = Cursor(line).word().iter().all(u8::is_ascii_hexdigit);
    line.starts_with(b"\t") || (line.starts_with(b" ") && is_address)
}

/// atrace marks the wall clock, in milliseconds.
fn clock_note(text: &[u8], trace: Trace) -> Line {
    let wall_ns = number_after(text, b"trace_event_clock_sync: realtime_ts=")
        .and_then(|ms| ms.checked_mul(1_000_000))
        .filter(|&ns| ns < 1 << 62);
    let note = wall_ns.and_then(|value| Trace { kind: Kind::ClockNote, value, ..trace }.checked());
    note.map_or(Line::Remark, Line::Event)
}
