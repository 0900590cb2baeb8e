//! I, D, R and the M of a whole request.

use iorec_tracker::import::Operation;

use super::open::{Open, Stage, position_of};
use super::state::Grain;
use super::step::Step;
use crate::trace::{Kind, category};

impl Step<'_, '_> {
    /// Text does not say whether an M is a bio's or a request's.
    pub fn is_request_merge(&self) -> bool {
        let trace = self.trace;
        let mut here = self.device.waiting.oldest_at(trace.sector);
        let is_head = |open: &Open| matches!(open.stage, Stage::Placed | Stage::FrontMerged);
        trace.has(category::FS)
            || (here.any(|open| open.op == self.op && is_head(open))
                && self.queued_at(trace.sector, |bio| bio.tid == trace.tid).is_none())
    }

    pub fn merge_request(&mut self) {
        if let Some(mut absorbed) = self.gather() {
            let request = self.request(&mut absorbed);
            self.importer.merge_request(self.moment(), request);
            self.device.waiting.put(Open { request: None, stage: Stage::BackMerged, ..absorbed });
        }
    }

    pub fn insert(&mut self) {
        let (seen, is_flush) = (self.device.seen, self.op == Operation::Flush);
        let will_go_on = match self.op {
            Operation::Passthrough => seen.has_commands,
            _ => self.device.shows_completions || seen.has(Kind::Dispatch),
        };
        if !will_go_on || (is_flush && seen.hides_flush_ends()) {
            return;
        }
        let own = if is_flush { self.take_inserted_flush() } else { None };
        let mut request = own.unwrap_or_else(|| self.take_waiting());
        let inserted = self.request(&mut request);
        self.importer.insert(self.moment(), inserted);
        self.device.waiting.put(request);
    }

    pub fn dispatch(&mut self) {
        let (trace, mut request) = (self.trace, self.take_waiting());
        if self.op == Operation::Flush {
            self.give_up_earlier_flush();
        }
        let dispatched = self.request(&mut request);
        self.importer.dispatch(self.moment(), dispatched, &request.merged);
        let may_end = self.device.shows_completions || self.op == Operation::Passthrough;
        if !may_end || self.device.seen.hides_end_of(self.op, trace.bytes) {
            return self.abandon(&request);
        }
        (request.stage, request.serial) = (Stage::Dispatched, self.next_serial());
        (request.dispatched_ns, request.cpu) = (trace.time_ns, trace.cpu);
        self.device.dispatched.put(request);
    }

    pub fn requeue(&mut self) {
        // A driver can turn a request back before its D.
        let request = self.take_dispatched_last().or_else(|| self.gather());
        let request = match request {
            Some(request) => request,
            // It was given up at its D.
            None if !self.device.shows_completions => return,
            None => self.unknown_request(),
        };
        let request = self.take_back(request);
        self.device.waiting.put(request);
    }

    fn take_back(&mut self, mut request: Open) -> Open {
        let requeued = self.request(&mut request);
        self.importer.requeue(self.moment(), requeued);
        Open { stage: Stage::Placed, has_clone: false, ..request }
    }

    /// Of twins, the one that is turned back is the one that came last.
    fn take_dispatched_last(&mut self) -> Option<Open> {
        let (trace, op) = (self.trace, self.op);
        let fits = |open: &&Open| {
            (open.op, open.stage) == (op, Stage::Dispatched)
                && (open.bytes == trace.bytes || op == Operation::Passthrough)
        };
        let key = self.device.dispatched.newest_at(position_of(trace, op)).find(fits)?.key();
        Some(self.device.dispatched.take(key))
    }

    /// The request of an I or a D.
    fn take_waiting(&mut self) -> Open {
        if let Some(request) = self.gather() {
            return request;
        }
        // A capture that shows requeues and no Q has simply got a twin.
        let seen = self.device.seen;
        let may_repeat = seen.has(Kind::Queue) || !seen.has(Kind::Requeue);
        if may_repeat
            && position_of(self.trace, self.op) == self.trace.sector
            && let Some(earlier) = self.take_dispatched_last()
        {
            if !self.is_stale(&earlier, self.trace.time_ns) {
                self.shared.tally.unseen_requeues += 1;
                return self.take_back(earlier);
            }
            self.give_up(&earlier);
        }
        self.unknown_request()
    }

    /// One that is first seen now. It stands for one bio, if it is of a kind that has any.
    pub fn unknown_request(&mut self) -> Open {
        if matches!(self.op, Operation::Flush | Operation::Passthrough) {
            return self.new_bare_request();
        }
        let seen = self.device.seen;
        if seen.has(Kind::Queue) || (self.trace.kind == Kind::Complete && seen.has(Kind::Dispatch))
        {
            self.note_orphan();
        }
        let request = match (self.shared.grain, self.trace.kind) {
            (Grain::Request(Kind::Insert), Kind::Insert) => return self.queued_request(),
            (Grain::Request(Kind::Insert), Kind::Dispatch) if !seen.inserts_most_requests() => {
                self.queued_request()
            }
            (Grain::Request(Kind::Dispatch), Kind::Dispatch) => self.named_request(),
            _ => self.new_bio(Stage::Placed),
        };
        // What it asked for is unknown, so no flush sequence is expected of it.
        Open { categories: 0, ..request }
    }
}
