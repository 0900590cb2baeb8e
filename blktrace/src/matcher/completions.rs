//! C: the end of a request, of its front, or of a bio on a device that takes no requests.

use std::cmp::Reverse;

use iorec_tracker::import::{Completion, Operation};

use super::open::{NOWHERE, Open, Stage, position_of};
use super::step::Step;
use crate::trace::{Kind, Trace, category};

impl Step<'_, '_> {
    pub fn complete(&mut self) {
        match self.op {
            Operation::Passthrough => self.complete_command(),
            _ if !self.device.seen.takes_requests() => self.complete_bio(),
            Operation::Flush => self.complete_flush_request(),
            _ if self.trace.bytes == 0 => self.complete_nothing(),
            _ => self.complete_data(),
        }
    }

    pub fn end_request(&mut self, mut request: Open, completion: Completion) {
        self.report_completion(&mut request, completion);
    }

    fn report_completion(&mut self, open: &mut Open, completion: Completion) {
        let mut request = self.request(open);
        // Text gives no length for the end of a command.
        if self.op != Operation::Passthrough {
            request.io.bytes = self.trace.bytes;
        }
        let merged = if open.stage == Stage::Dispatched { &[] } else { &open.merged[..] };
        self.importer.complete(self.moment(), request, merged, completion, self.trace.errno());
    }

    fn end_bio(&mut self, open: &Open) {
        let bio = self.bio(open);
        self.importer.complete_bio(self.moment(), bio, self.trace.errno());
    }

    fn complete_data(&mut self) {
        let (trace, op) = (self.trace, self.op);
        let is_held = |open: &Open| (open.op, open.stage) == (op, Stage::Dispatched);
        let is_whole = |open: &Open| is_held(open) && open.bytes == trace.bytes;
        let is_longer = |open: &Open| is_held(open) && open.bytes > trace.bytes;
        let sector = self.first_sector(&self.device.dispatched);
        let found = self
            .take_oldest(|device| &mut device.dispatched, sector, is_whole)
            .or_else(|| self.take_oldest(|device| &mut device.dispatched, sector, is_longer));
        let Some((mut request, has_twin)) = found else { return self.complete_undispatched() };
        self.note_end(&request, has_twin);
        if request.bytes > trace.bytes {
            self.report_completion(&mut request, Completion::Partial);
            request.drop_front(trace.bytes);
        } else if self.is_in_flush_sequence(&request) {
            self.report_completion(&mut request, Completion::Data);
            request.stage = Stage::Flushing;
        } else {
            return self.end_request(request, Completion::Whole);
        }
        self.device.dispatched.put(request);
    }

    /// It failed before the driver saw it, or its D is not in the capture.
    fn complete_undispatched(&mut self) {
        let Some(request) = self.gather() else {
            let request = self.unknown_request();
            return self.end_request(request, Completion::Whole);
        };
        let lacks_dispatch = self.device.seen.has(Kind::Dispatch) && self.trace.error == 0;
        self.shared.tally.unpaired += u64::from(lacks_dispatch);
        if lacks_dispatch {
            return self.end_request(request, Completion::Whole);
        }
        self.note_end(&request, false);
        if !self.is_in_flush_sequence(&request) {
            return self.end_request(request, Completion::Unsent);
        }
        // As the request's own completion it would count as sent, with its D missing.
        self.report_repeat();
        self.device.dispatched.put(Open { stage: Stage::Flushing, ..request });
    }

    /// A completion of no bytes.
    fn complete_nothing(&mut self) {
        let (trace, op) = (self.trace, self.op);
        let is_flushing = |open: &Open| open.stage == Stage::Flushing;
        let sector = self.first_sector(&self.device.dispatched);
        let found =
            self.take_oldest(|device| &mut device.dispatched, sector, is_flushing).or_else(|| {
                self.take_oldest(|device| &mut device.dispatched, NOWHERE, |open| open.op == op)
            });
        if let Some((request, _)) = found {
            let completion =
                if is_flushing(&request) { Completion::Unsent } else { Completion::Whole };
            return self.end_request(request, completion);
        }
        // SCSI reports that nothing was transferred before it retries or fails a request, and
        // dm-multipath ends each request a second time. Neither ends anything:
        // https://github.com/gregkh/linux/blob/v6.12.122/drivers/scsi/scsi_lib.c#L1105-L1108
        // https://github.com/gregkh/linux/blob/v6.12.122/drivers/md/dm-rq.c#L174
        let is_held = self.device.dispatched.oldest_at(trace.sector).next().is_some();
        if (is_held && trace.sector != 0) || !self.complete_empty_flush() {
            self.report_repeat();
        }
    }

    /// Commands seldom overlap, so an older one is more likely to have ended unseen.
    fn complete_command(&mut self) {
        let commands = self.device.dispatched.newest_at(NOWHERE).filter(|open| open.op == self.op);
        let trace = self.trace;
        let misfit =
            |open: &&Open| ((open.bytes > 0) != trace.has_data(), open.bytes != trace.bytes);
        let mut count = 0;
        let best = commands.inspect(|_| count += 1).min_by_key(misfit);
        let command = match best.map(Open::key) {
            Some(key) => self.device.dispatched.take(key),
            None => self.gather().unwrap_or_else(|| self.new_bare_request()),
        };
        self.shared.tally.twins += u64::from(count > 1);
        self.end_request(command, Completion::Whole);
    }

    fn complete_bio(&mut self) {
        let (trace, op) = (self.trace, self.op);
        let is_exact = |bio: &Open| match trace.bytes {
            0 => bio.sector == trace.sector && (bio.op == op || bio.is_empty_flush()),
            bytes => (bio.op, bio.bytes) == (op, bytes),
        };
        let moved_back = Trace { sector: self.first_sector(&self.device.waiting), ..*trace };
        let exact =
            self.take_oldest(|device| &mut device.waiting, position_of(&moved_back, op), is_exact);
        let Some((bio, has_twin)) = exact.or_else(|| self.take_consumed()) else {
            return self.complete_unknown_bio();
        };
        self.note_end(&bio, has_twin);
        self.end_bio(&bio);
    }

    /// By its end, splits or the driver may have used up the front of a bio, or all of it.
    fn take_consumed(&mut self) -> Option<(Open, bool)> {
        let trace = self.trace;
        let is_tail = |bio: &&Open| match trace.bytes {
            0 => self.op != Operation::Flush && trace.sector != 0 && bio.end() == trace.sector,
            _ => bio.op == self.op && bio.end() == trace.end(),
        };
        let tails = || self.device.waiting.up_to(trace.sector).filter(is_tail);
        let fit = |bio: &&Open| (!self.is_stale(bio, trace.time_ns), Reverse(bio.serial));
        if let Some(key) = tails().max_by_key(fit).map(Open::key) {
            let has_twin = tails().count() > 1;
            return Some((self.device.waiting.take(key), has_twin));
        }
        let is_flush = |bio: &Open| trace.bytes == 0 && bio.is_empty_flush();
        self.take_oldest(|device| &mut device.waiting, NOWHERE, is_flush)
    }

    fn complete_unknown_bio(&mut self) {
        let trace = self.trace;
        let covers = |bio: &Open| bio.op == self.op && bio.end() > trace.end();
        if trace.bytes == 0 || self.device.waiting.up_to(trace.sector).any(covers) {
            // A piece, chained to a bio that ends later.
            return self.report_repeat();
        }
        // Text with only Q and C does not show that its device merges.
        if let Some(request) = self.gather() {
            return self.end_request(request, Completion::Unsent);
        }
        if self.device.seen.has(Kind::Queue) {
            self.note_orphan();
        }
        let bio = self.new_bio(Stage::Queued);
        self.end_bio(&bio);
    }

    /// A completion that ends nothing.
    fn report_repeat(&mut self) {
        let mut unknown = self.new_bare_request();
        if matches!(self.op, Operation::Flush | Operation::Other) {
            unknown.op =
                if self.trace.has(category::WRITE) { Operation::Write } else { Operation::Other };
        }
        self.end_request(unknown, Completion::Whole);
    }
}
