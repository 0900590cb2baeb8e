//! One event in hand, and how what it is about is described to the importer.

use iorec_tracker::import::{
    Bio, Importer, Io, MergedBio, Moment, Operation, Request, Submitter, Thread,
};

use super::open::{Open, Stage};
use super::state::{Device, Shared};
use crate::submitter::submitter;
use crate::trace::Trace;

pub struct Step<'s, 'a> {
    pub device: &'s mut Device<'a>,
    pub shared: &'s mut Shared<'a>,
    pub importer: &'s mut Importer,
    pub trace: &'s Trace,
    pub op: Operation,
}

impl Step<'_, '_> {
    pub fn next_serial(&mut self) -> u64 {
        self.shared.serial += 1;
        self.shared.serial
    }

    /// A bio with the event's extent.
    pub fn new_bio(&mut self, stage: Stage) -> Open {
        let &Trace { sector, bytes, .. } = self.trace;
        let bio = MergedBio { handle: self.importer.new_bio(), sector, bytes };
        Open { bio: Some(bio), ..self.new_open(stage) }
    }

    /// A request with the event's extent, and no bio that gets events.
    pub fn new_bare_request(&mut self) -> Open {
        Open { request: Some(self.importer.new_request()), ..self.new_open(Stage::Placed) }
    }

    fn new_open(&mut self, stage: Stage) -> Open {
        let trace = self.trace;
        Open {
            serial: self.next_serial(),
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
            request: None,
            bio: None,
            merged: Vec::new(),
            is_remainder: false,
            is_from_above: false,
            has_clone: false,
            original: None,
        }
    }

    pub fn moment(&self) -> Moment {
        Moment { ts_ns: self.trace.time_ns + self.shared.offset_ns, cpu: self.trace.cpu }
    }

    pub fn thread(&self) -> Thread {
        Thread { comm: self.shared.survey.notes.comm(self.trace), ..self.trace.thread() }
    }

    pub fn submitter(&self, is_from_above: bool) -> Submitter {
        submitter(self.thread(), self.trace.cgroup, is_from_above)
    }

    /// Its present extent, with the event's flags.
    pub fn io(&self, open: &Open) -> Io {
        Io {
            disk: self.device.disk,
            partition: open.partition,
            sector: open.sector,
            bytes: open.bytes,
            // The kernel sends a flush as an empty write.
            operation: if open.is_empty_flush() { Operation::Write } else { open.op },
            flags: self.trace.flags(),
        }
    }

    /// A damaged capture can have a bio's event for a request that has none, which begins one.
    pub fn bio(&mut self, open: &Open) -> Bio {
        let handle = open.bio.map_or_else(|| self.importer.new_bio(), |bio| bio.handle);
        Bio { handle, io: self.io(open) }
    }

    /// A bio becomes a request at its first event as one.
    pub fn request(&mut self, open: &mut Open) -> Request {
        let handle = *open.request.get_or_insert_with(|| self.importer.new_request());
        Request { handle, first_bio: open.bio.map(|bio| bio.handle), io: self.io(open) }
    }
}
