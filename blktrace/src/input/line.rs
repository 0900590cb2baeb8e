//! One line of blkparse's default output. Any white space separates its fields.

use iorec_schema::rows::{device_number, major_minor};

use crate::trace::{Kind, MAX_LEAD_NS, SECOND_NS, Trace, categories_of, category, comm_from};

pub enum Line {
    Event(Trace),
    /// A blank line, a comment, a message from the kernel or part of a summary.
    Remark,
    /// blktrace's own count of the events that it dropped.
    Dropped(u64),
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
    let mut trace = Trace {
        device: line.device()?,
        cpu: line.number()?,
        sequence: line.number()?,
        time_ns: line.time_ns()?,
        tid: line.number()?,
        ..Trace::default()
    };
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
        line.0 = &line.0[memchr::memchr(b')', line.0)? + 1..];
    }
    if !has_error {
        return parse_comm(line.0, trace);
    }
    let is_negative = line.after(b'[')?.after(b'-').is_some();
    let error = line.number::<u32>()?;
    trace.error = if is_negative { error.wrapping_neg() } else { error } as u16;
    line.after(b']')?.0.is_empty().then_some(())
}

fn parse_comm(text: &[u8], trace: &mut Trace) -> Option<()> {
    let comm = text.trim_ascii().strip_prefix(b"[")?.strip_suffix(b"]")?;
    if comm != b"(null)" {
        trace.comm = comm_from(comm).map(|byte| if byte == b'\t' { b' ' } else { byte });
    }
    Some(())
}

/// What is left of a line. A method that finds nothing consumes only white space.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn take_while(&mut self, is_wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.iter().take_while(|byte| is_wanted(byte)).count());
        taken
    }

    #[inline(always)]
    fn word(&mut self) -> &'a [u8] {
        self.0 = self.0.trim_ascii_start();
        self.take_while(|byte| !byte.is_ascii_whitespace())
    }

    #[inline(always)]
    fn after(&mut self, byte: u8) -> Option<&mut Self> {
        self.0 = self.0.trim_ascii_start().strip_prefix(&[byte])?;
        Some(self)
    }

    #[inline(always)]
    fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        self.0 = self.0.trim_ascii_start();
        let mut rest = Self(self.0);
        let digits = rest.take_while(u8::is_ascii_digit);
        let add = |sum: u64, digit: &u8| sum.checked_mul(10)?.checked_add((digit - b'0').into());
        let number = digits.iter().try_fold(0, add).filter(|_| !digits.is_empty())?;
        self.0 = rest.0;
        number.try_into().ok()
    }

    fn device(&mut self) -> Option<u32> {
        let (major, minor) = (self.number()?, self.after(b',')?.number()?);
        Some(device_number(major, minor)).filter(|&number| major_minor(number) == (major, minor))
    }

    /// Seconds, with a decimal point or comma and up to nine places.
    fn time_ns(&mut self) -> Option<i64> {
        let whole_ns = self.number::<i64>()?.checked_mul(SECOND_NS)?;
        let [b'.' | b',', rest @ ..] = self.0 else { return None };
        self.0 = rest;
        let places = self.take_while(u8::is_ascii_digit);
        let scale = 10_i64.pow(9_usize.checked_sub(places.len())? as u32);
        let ns = whole_ns.checked_add(Self(places).number::<i64>()? * scale)?;
        Some(if (WRAP_NS - MAX_LEAD_NS..WRAP_NS).contains(&ns) { ns - WRAP_NS } else { ns })
    }
}
