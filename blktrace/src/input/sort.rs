//! Sorts a file that is out of order, such as the output of `blktrace -o -`, in bounded memory.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::window::{FilePart, Window};
use super::{Form, Problem, Reader};
use crate::error::Error;
use crate::trace::{Kind, Trace};

const RUN_RECORDS: usize = 1 << 19;
const WORDS: usize = 10;
const RECORD_BYTES: usize = 8 * WORDS;

/// A file of records, each range of which is sorted.
pub struct Runs {
    path: PathBuf,
    ranges: Vec<Range<u64>>,
}

impl Runs {
    pub fn write(reader: &mut Reader, path: &Path) -> Result<Self, Error> {
        let mut file = BufWriter::new(File::create(path).map_err(Error::writing(path))?);
        let (mut ranges, mut run) = (Vec::<Range<u64>>::new(), Vec::new());
        let mut has_ended = false;
        while !has_ended {
            while !has_ended && run.len() < RUN_RECORDS {
                let next = reader.next()?;
                has_ended = next.is_none();
                run.extend(next);
            }
            run.sort_by_key(|trace| trace.time_ns);
            let start = ranges.last().map_or(0, |last| last.end);
            ranges.push(start..start + (run.len() * RECORD_BYTES) as u64);
            for trace in run.drain(..) {
                let bytes = pack(&trace).map(u64::to_le_bytes);
                file.write_all(bytes.as_flattened()).map_err(Error::writing(path))?;
            }
        }
        file.flush().map_err(Error::writing(path))?;
        Ok(Self { path: path.to_owned(), ranges })
    }

    pub fn readers(&self, name: &Path) -> Vec<Reader> {
        let reader = |range: &Range<u64>| {
            let (path, unread) = (self.path.clone(), range.clone());
            let window = Window::new(FilePart { path, unread, bytes_read: Rc::default() });
            Reader::new(name, window, Form::Sorted)
        };
        self.ranges.iter().map(reader).collect()
    }
}

pub(super) fn next(window: &mut Window) -> Result<Option<Trace>, Problem> {
    let Some(bytes) = window.peek(RECORD_BYTES)?.get(..RECORD_BYTES) else { return Ok(None) };
    let (words, _) = bytes.as_chunks();
    let trace = unpack(std::array::from_fn(|index| u64::from_le_bytes(words[index])));
    window.consume(RECORD_BYTES);
    Ok(Some(trace))
}

fn pack(trace: &Trace) -> [u64; WORDS] {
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
        device: low(7),
        cgroup: high(7),
        source: low(8),
        target: high(8),
        cpu: low(9) as u16,
        error: (low(9) >> 16) as u16,
        kind: Kind::ALL[high(9) as usize],
    }
}
