//! The kernel's records: versions 7 and 8, in either byte order. Version 7:
//! <https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/blktrace_api.h#L101-L114>

use super::problem::{Flaws, Problem};
use super::window::Window;
use crate::trace::{CATEGORY_SHIFT, Kind, MAGIC, SECOND_NS, Trace, category, comm_from, note};

/// Set in the action if the payload begins with a cgroup's id:
/// <https://github.com/gregkh/linux/blob/v6.12.122/kernel/trace/blktrace.c#L245-L246>
/// <https://github.com/gregkh/linux/blob/v6.12.122/kernel/trace/blktrace.c#L300-L303>
const HAS_CGROUP: u64 = 0x100;
const LONGEST_HEADER: usize = 64;

/// The version, and whether the writer was big-endian.
pub fn identify(bytes: &[u8]) -> Option<(u8, bool)> {
    let magic = *bytes.first_chunk::<4>()?;
    [(u32::from_le_bytes(magic), false), (u32::from_be_bytes(magic), true)]
        .into_iter()
        .find(|(magic, _)| magic & !0xff == MAGIC)
        .map(|(magic, is_big_endian)| (magic as u8, is_big_endian))
}

#[derive(Clone, Copy)]
struct Fields<'a> {
    bytes: &'a [u8],
    is_big_endian: bool,
}

impl Fields<'_> {
    /// The `N`-byte number at an offset.
    #[inline(always)]
    fn get<const N: usize>(self, offset: usize) -> Option<u64> {
        let mut word = [0; 8];
        word[..N].copy_from_slice(self.bytes.get(offset..offset + N)?);
        let number = u64::from_le_bytes(word);
        Some(if self.is_big_endian { number.swap_bytes() >> (64 - 8 * N) } else { number })
    }
}

#[inline]
pub fn next(window: &mut Window, flaws: &mut Flaws) -> Result<Option<Trace>, Problem> {
    loop {
        let bytes = window.peek(LONGEST_HEADER)?;
        let (header_bytes, length_offset, is_big_endian) = match identify(bytes) {
            Some((7, is_big_endian)) => (48, 46, is_big_endian),
            Some((8, is_big_endian)) => (64, 50, is_big_endian),
            Some((version, _)) => {
                let reason = format!("this is blktrace version {version}; 7 and 8 can be read");
                return Err(Problem::Invalid(reason));
            }
            None => return end_of_records(window, flaws),
        };
        let payload_bytes = Fields { bytes, is_big_endian }.get::<2>(length_offset);
        let length = header_bytes + payload_bytes.unwrap_or(0) as usize;
        let Some(bytes) = window.peek(length)?.get(..length) else {
            flaws.cut_at = Some(window.offset);
            return Ok(None);
        };
        let Some(trace) = decode(Fields { bytes, is_big_endian }, header_bytes) else {
            return Err(Problem::Invalid("this record holds impossible values".into()));
        };
        window.consume(length);
        if !(trace.kind == Kind::Other && trace.has(category::NOTIFY)) {
            return Ok(Some(trace));
        }
    }
}

/// A blktrace that is killed leaves its files padded with zeros.
#[cold]
fn end_of_records(window: &mut Window, flaws: &mut Flaws) -> Result<Option<Trace>, Problem> {
    let (start, mut rest) = (window.offset, window.peek(4)?.len());
    let is_short = rest < 4;
    while rest > 0 && !is_short {
        if window.peek(1)?.iter().any(|&byte| byte != 0) {
            window.offset = start;
            return Err(Problem::Invalid("no blktrace record begins here".into()));
        }
        window.consume(rest);
        rest = window.peek(1)?.len();
    }
    if window.offset > start || rest > 0 || window.is_cut {
        flaws.cut_at = Some(start);
    }
    Ok(None)
}

#[inline(always)]
fn decode(header: Fields, header_bytes: usize) -> Option<Trace> {
    let (action, tid, rest) = match header_bytes {
        48 => (header.get::<4>(28)?, header.get::<4>(32)?, 36),
        _ => (header.get::<8>(32)?, header.get::<4>(28)?, 40),
    };
    let mut payload = Fields { bytes: &header.bytes[header_bytes..], ..header };
    let mut trace = Trace {
        sequence: header.get::<4>(4)? as u32,
        time_ns: header.get::<8>(8)? as i64,
        sector: header.get::<8>(16)?,
        bytes: header.get::<4>(24)? as u32,
        categories: (action >> CATEGORY_SHIFT) as u32,
        tid: tid as u32,
        device: header.get::<4>(rest)? as u32,
        cpu: header.get::<4>(rest + 4)?.try_into().ok()?,
        error: header.get::<2>(rest + 8)? as u16,
        kind: Kind::from_action(action as u8),
        ..Trace::default()
    };
    if action & HAS_CGROUP != 0 {
        // The id's low half is the inode number of the cgroup's folder:
        // https://github.com/gregkh/linux/blob/v6.12.122/include/linux/kernfs.h#L343-L350
        trace.cgroup = payload.get::<8>(0)? as u32;
        payload.bytes = &payload.bytes[8..];
    }
    if trace.has(category::NOTIFY) {
        return decode_note(trace, action as u8, payload)?.checked();
    }
    // These payloads are big-endian whoever wrote them:
    // https://github.com/gregkh/linux/blob/v6.12.122/kernel/trace/blktrace.c#L961-L1018
    payload.is_big_endian = true;
    match trace.kind {
        // After a zone append's C, `blk_add_trace_zone_update_request` in kernel/trace/blktrace.c
        // gives another, which lacks the category of one.
        Kind::Complete if trace.has(category::ZONE_APPEND) && !trace.has(category::COMPLETE) => {
            trace.kind = Kind::Other;
        }
        Kind::Split => trace.value = payload.get::<8>(0)?,
        Kind::Unplug | Kind::SleepUnplug => {
            trace.value = payload.get::<8>(0).unwrap_or(0) & u64::from(u32::MAX);
        }
        Kind::Remap => {
            // Up to Linux 2.6.29 the sector came first, and its high half is no device.
            let is_old = payload.get::<4>(0)? >> 20 == 0 && payload.get::<4>(8)? >> 20 != 0;
            let (source, target, sector) = if is_old { (8, 12, 0) } else { (0, 4, 8) };
            trace.source = payload.get::<4>(source)? as u32;
            trace.target = payload.get::<4>(target)? as u32;
            trace.value = payload.get::<8>(sector)?;
        }
        _ => {}
    }
    trace.checked()
}

fn decode_note(trace: Trace, action: u8, payload: Fields) -> Option<Trace> {
    Some(match action {
        note::PROCESS => Trace { kind: Kind::ProcessNote, comm: comm_from(payload.bytes), ..trace },
        note::CLOCK => {
            let value = payload.get::<4>(0)? * SECOND_NS as u64 + payload.get::<4>(4)?;
            Trace { kind: Kind::ClockNote, value, ..trace }
        }
        _ => Trace { kind: Kind::Other, ..trace },
    })
}
