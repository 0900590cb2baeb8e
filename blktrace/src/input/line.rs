//! One line of blkparse's default output. Any white space separates its fields.

use super::cursor::Cursor;
use crate::trace::{Kind, MAX_LEAD_NS, Trace, categories_of, category, comm_from};

pub enum Line {
    Event(Trace),
    /// A blank line, a comment, a message from the kernel or part of a summary.
    Remark,
    /// The tool's own count of the events that it dropped.
    Dropped(u64),
    /// It shows that the text cannot be imported, for this reason.
    Refused(String),
    Unknown,
}

/// How the lines of blkparse's and blktrace's summaries begin.
const REMARKS: [&str; 13] = [
    "#",
    "===",
    "CPU",
    "Total",
    "Read",
    "PC",
    "IO",
    "Allocation",
    "Dispatch",
    "Completion",
    "Throughput",
    "Events",
    "Skips",
];

/// What blkparse adds to a time before its 0: it subtracts unsigned numbers, and prints the low 32
/// bits of the seconds. This is 2^64 ns, less 4 * 2^32 s.
const WRAP_NS: i64 = 1_266_874_889_709_551_616;

pub fn parse(line: &[u8]) -> Line {
    if let Some(line) = parse_event(&mut Cursor(line.trim_ascii())) {
        return line;
    }
    let text = String::from_utf8_lossy(line.trim_ascii());
    let mut words = text.split_ascii_whitespace();
    let Some(first) = words.next() else { return Line::Remark };
    if first == "Total:"
        && let Some(count) = words.clone().skip_while(|&word| word != "(dropped").nth(1)
        && let Ok(count) = count.trim_end_matches([')', ',']).parse()
    {
        return Line::Dropped(count);
    }
    let is_summary = REMARKS.iter().any(|remark| first.starts_with(remark))
        && (first.starts_with(['#', '=']) || text.contains(':'));
    if is_summary || (first, words.next()) == ("Input", Some("file")) {
        Line::Remark
    } else {
        Line::Unknown
    }
}

fn parse_event(line: &mut Cursor) -> Option<Line> {
    let unwrapped =
        |ns| if (WRAP_NS - MAX_LEAD_NS..WRAP_NS).contains(&ns) { ns - WRAP_NS } else { ns };
    let trace = Trace {
        device: line.device()?,
        cpu: line.number()?,
        sequence: line.number()?,
        time_ns: unwrapped(line.seconds_as_ns()?),
        tid: line.number()?,
        ..Trace::default()
    };
    parse_action(line, trace)
}

/// The rest of an event's line, from its action on.
pub fn parse_action(line: &mut Cursor, mut trace: Trace) -> Option<Line> {
    let action = line.word();
    // With cgroup ids, a message has one before its action.
    if action == b"m" || (action.first()?.is_ascii_hexdigit() && Cursor(line.0).word() == b"m") {
        return Some(Line::Remark);
    }
    trace.kind = Kind::from_letters(action)?;
    trace.categories = categories_of(line.word())?;
    match trace.kind {
        Kind::Remap => parse_remap(line, &mut trace)?,
        Kind::Split => {
            trace.sector = line.number()?;
            trace.value = line.after(b'/')?.number()?;
            parse_comm(line.0, &mut trace)?;
        }
        Kind::Unplug | Kind::SleepUnplug => {
            let (comm, count) = line.0.split_at(memchr::memrchr(b']', line.0)? + 1);
            trace.value = Cursor(count).number::<u32>()?.into();
            parse_comm(comm, &mut trace)?;
        }
        _ => parse_extent(line, &mut trace)?,
    }
    trace.checked().map(Line::Event)
}

fn parse_remap(line: &mut Cursor, trace: &mut Trace) -> Option<()> {
    trace.sector = line.number()?;
    trace.bytes = line.after(b'+')?.number::<u32>()?.checked_mul(512)?;
    trace.source = line.after(b'<')?.after(b'-')?.after(b'(')?.device()?;
    trace.value = line.after(b')')?.number()?;
    trace.target = trace.device;
    line.0.is_empty().then_some(())
}

fn parse_extent(line: &mut Cursor, trace: &mut Trace) -> Option<()> {
    let has_error = matches!(trace.kind, Kind::Complete | Kind::Requeue);
    match (line.number::<u64>(), line.after(b'+').is_some(), has_error) {
        (Some(sector), true, _) => {
            (trace.sector, trace.bytes) = (sector, line.number::<u32>()?.checked_mul(512)?);
        }
        (Some(sector), false, true) => trace.sector = sector,
        (Some(bytes), false, false) => {
            trace.bytes = bytes.try_into().ok()?;
            trace.categories |= category::PASSTHROUGH;
        }
        (None, false, true) => trace.categories |= category::PASSTHROUGH,
        (None, false, false) => {}
        (None, true, _) => return None,
    }
    // A command's bytes, or the elapsed time that -t adds.
    if line.after(b'(').is_some() {
        line.until(b')')?;
    }
    if !has_error {
        return parse_comm(line.0, trace);
    }
    trace.error = line.after(b'[')?.error()?;
    line.after(b']')?.0.is_empty().then_some(())
}

fn parse_comm(text: &[u8], trace: &mut Trace) -> Option<()> {
    let comm = text.trim_ascii().strip_prefix(b"[")?.strip_suffix(b"]")?;
    if comm != b"(null)" {
        trace.comm = comm_from(comm).map(|byte| if byte == b'\t' { b' ' } else { byte });
    }
    Some(())
}
