//! The form that records have in the scratch file of a sort.

use super::problem::Problem;
use super::window::Window;
use crate::trace::{Kind, Trace};

const WORDS: usize = 11;
pub const RECORD_BYTES: usize = 8 * WORDS;

pub fn next(window: &mut Window) -> Result<Option<Trace>, Problem> {
    let Some(bytes) = window.peek(RECORD_BYTES)?.get(..RECORD_BYTES) else { return Ok(None) };
    let (words, _) = bytes.as_chunks();
    let trace = unpack(std::array::from_fn(|index| u64::from_le_bytes(words[index])));
    window.consume(RECORD_BYTES);
    Ok(Some(trace))
}

pub fn pack(trace: &Trace) -> [u64; WORDS] {
    let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
    let comm = u128::from_le_bytes(trace.comm);
    [
        trace.time_ns as u64,
        trace.sector,
        trace.value,
        comm as u64,
        (comm >> 64) as u64,
        pair(trace.sequence, trace.bytes),
        pair(trace.categories, trace.tid),
        pair(trace.device, trace.cgroup),
        pair(trace.source, trace.target),
        pair(u32::from(trace.cpu) | u32::from(trace.error) << 16, trace.kind as u32),
        trace.pid.into(),
    ]
}

fn unpack(words: [u64; WORDS]) -> Trace {
    let (low, high) =
        (|index: usize| words[index] as u32, |index: usize| (words[index] >> 32) as u32);
    Trace {
        time_ns: words[0] as i64,
        sector: words[1],
        value: words[2],
        comm: (u128::from(words[3]) | u128::from(words[4]) << 64).to_le_bytes(),
        sequence: low(5),
        bytes: high(5),
        categories: low(6),
        tid: high(6),
        pid: low(10),
        device: low(7),
        cgroup: high(7),
        source: low(8),
        target: high(8),
        cpu: low(9) as u16,
        error: (low(9) >> 16) as u16,
        kind: Kind::ALL[high(9) as usize],
    }
}
