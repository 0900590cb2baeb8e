//! One event in hand, and how its outcome is told to the writer.

use iorec_schema::probe::{Record, flag, kind};
use iorec_segment::{SegmentWriter, status_of_errno};

use super::open::{Bio, Open, Stage};
use super::{Device, Shared};
use crate::names::{Names, Op};
use crate::trace::Trace;

const EIO: i64 = 5;

pub struct Step<'s, 'a> {
    pub device: &'s mut Device<'a>,
    pub shared: &'s mut Shared<'a>,
    pub writer: &'s mut SegmentWriter<Names>,
    pub trace: &'s Trace,
    pub op: Op,
}

impl Step<'_, '_> {
    pub fn new_address(&mut self) -> u64 {
        self.shared.serial += 1;
        self.shared.serial
    }

    /// A bio with the event's extent.
    pub fn new_bio(&mut self, stage: Stage) -> Open {
        let (address, trace) = (self.new_address(), self.trace);
        Open {
            serial: address,
            sector: trace.sector,
            bytes: trace.bytes,
            op: self.op,
            stage,
            categories: trace.categories,
            tid: trace.tid,
            cpu: trace.cpu,
            partition: self.device.partition,
            born_ns: trace.time_ns,
            dispatched_ns: i64::MIN,
            request: 0,
            bio: Bio { address, sector: trace.sector, bytes: trace.bytes },
            merged: Vec::new(),
            is_remainder: false,
            is_from_above: false,
            has_clone: false,
            original: 0,
        }
    }

    /// A request with the event's extent, and no bio that gets events.
    pub fn new_bare_request(&mut self) -> Open {
        let mut request = self.new_bio(Stage::Placed);
        request.request = std::mem::take(&mut request.bio.address);
        request
    }

    /// About the bio, with its present extent and the event's flags.
    pub fn record(&self, kind: u8, flags: u8, open: &Open) -> Record {
        // The kernel sends a flush as an empty write.
        let op = if open.is_empty_flush() { Op::WRITE } else { open.op };
        Record {
            header: Record::header(kind, flags, self.trace.cpu.into()),
            object: open.bio.address,
            sector: open.sector,
            bytes: open.bytes,
            op_flags: op.with_flags(self.trace),
            disk: self.device.disk,
            partition: open.partition,
            tid: self.trace.tid,
            ..Record::default()
        }
    }

    pub fn request_record(&mut self, kind: u8, mut flags: u8, open: &mut Open) -> Record {
        if open.request == 0 {
            open.request = self.new_address();
        }
        let is_unsent = kind == kind::COMPLETE && open.stage != Stage::Dispatched;
        if !open.merged.is_empty() && (kind == kind::DISPATCH || is_unsent) {
            let link = Record { peer: open.request, ..self.record(kind::LINK, 0, open) };
            for &Bio { address, sector, bytes } in &open.merged {
                self.report(&Record { object: address, sector, bytes, ..link });
            }
            flags |= flag::HAS_LINKS;
        }
        Record { object: open.request, peer: open.bio.address, ..self.record(kind, flags, open) }
    }

    pub fn report(&mut self, record: &Record) {
        self.writer.push(record, self.trace.time_ns + self.shared.offset_ns);
    }

    pub fn report_request(&mut self, kind: u8, open: &mut Open) {
        let record = self.request_record(kind, 0, open);
        self.report(&record);
    }

    pub fn report_task(&mut self, kind: u8, flags: u8) {
        let trace = self.trace;
        self.report(&Record {
            header: Record::header(kind, flags, trace.cpu.into()),
            disk: self.device.disk,
            detail: trace.value as u32,
            tid: trace.tid,
            comm: words(self.shared.survey.notes.comm(trace)),
            ..Record::default()
        });
    }

    /// Up to Linux 4.11 a positive error is the driver's own status.
    pub fn status(&self) -> u32 {
        match i64::from(self.trace.error as i16) {
            0 => 0,
            error => status_of_errno(if error < 0 { -error } else { EIO }),
        }
    }
}

pub fn words(comm: [u8; 16]) -> [u64; 2] {
    let (halves, _) = comm.as_chunks();
    [halves[0], halves[1]].map(u64::from_ne_bytes)
}
