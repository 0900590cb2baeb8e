//! One stream of version 7 records, as `blkparse -d` writes.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use super::event_row::{EventRow, Numbering};
use crate::trace::{
    CATEGORY_SHIFT, Comm, Kind, MAGIC, SECOND_NS, Trace, category, comm_from, note,
};

const VERSION: u32 = 7;
/// iowatcher draws from zero, and blkparse restarts the clock of a stream that begins at exactly that.
const FIRST_TIME_NS: i64 = 1;
/// A recording that starts before this has no wall clock.
const EARLIEST_CLOCK_NS: i64 = 365 * 86_400 * SECOND_NS;

/// It writes no cgroup ids, because btt ignores every record that has one.
pub struct Writer<W> {
    out: W,
    numbering: Numbering,
    /// As last announced, by thread.
    names: FxHashMap<u32, Comm>,
}

impl<W: Write> Writer<W> {
    /// `out` gets many small writes, so it should be buffered.
    pub fn new(out: W) -> Self {
        Self { out, numbering: Numbering::default(), names: FxHashMap::default() }
    }

    /// Rows must be of one host, and in the order of `ts_ns, event_id`.
    pub fn write(&mut self, row: &EventRow) -> io::Result<()> {
        if row.kind() == Kind::Other {
            let reason = format!("blktrace has no action {:?}", row.action);
            return Err(io::Error::new(io::ErrorKind::InvalidInput, reason));
        }
        let is_first = self.numbering.first_ns.is_none();
        let mut trace = self.numbering.next(row);
        trace.time_ns = trace.time_ns.saturating_add(FIRST_TIME_NS);
        if is_first && row.wall_ns() >= EARLIEST_CLOCK_NS {
            let clock = [row.wall_ns() / SECOND_NS, row.wall_ns() % SECOND_NS];
            let clock = clock.map(|part| (part as u32).to_ne_bytes());
            self.note(note::CLOCK, &Trace { tid: 0, ..trace }, clock.as_flattened())?;
        }
        // Readers expect a NUL at the end.
        let comm = comm_from(&row.comm.as_bytes()[..row.comm.floor_char_boundary(15)]);
        if !row.comm.is_empty() && self.names.insert(trace.tid, comm) != Some(comm) {
            self.note(note::PROCESS, &trace, &comm)?;
        }
        let payload = [u64::from(trace.source) << 32 | u64::from(trace.target), trace.value];
        let payload = payload.map(u64::to_be_bytes);
        let payload = match trace.kind {
            Kind::Remap => payload.as_flattened(),
            Kind::Split | Kind::Unplug | Kind::SleepUnplug => &payload[1],
            _ => &[],
        };
        self.record(trace.kind as u8, &trace, payload)
    }

    /// Flushes the output, and gives it back.
    pub fn finish(mut self) -> io::Result<W> {
        self.out.flush()?;
        Ok(self.out)
    }

    fn note(&mut self, action: u8, event: &Trace, payload: &[u8]) -> io::Result<()> {
        let Trace { time_ns, tid, device, cpu, .. } = *event;
        let note =
            Trace { time_ns, tid, device, cpu, categories: category::NOTIFY, ..Trace::default() };
        self.record(action, &note, payload)
    }

    fn record(&mut self, action: u8, trace: &Trace, payload: &[u8]) -> io::Result<()> {
        let fields: [&[u8]; 12] = [
            &(MAGIC | VERSION).to_ne_bytes(),
            &trace.sequence.to_ne_bytes(),
            &trace.time_ns.to_ne_bytes(),
            &trace.sector.to_ne_bytes(),
            &trace.bytes.to_ne_bytes(),
            &(trace.categories << CATEGORY_SHIFT | u32::from(action)).to_ne_bytes(),
            &trace.tid.to_ne_bytes(),
            &trace.device.to_ne_bytes(),
            &u32::from(trace.cpu).to_ne_bytes(),
            &trace.error.to_ne_bytes(),
            &(payload.len() as u16).to_ne_bytes(),
            payload,
        ];
        fields.iter().try_for_each(|field| self.out.write_all(field))
    }
}
