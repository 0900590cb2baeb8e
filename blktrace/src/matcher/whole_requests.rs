//! For tracepoints without `block_bio_queue`, where one I/O stands for all that a request carries.

use super::open::{NOWHERE, Open, Stage};
use super::step::Step;
use crate::trace::{Trace, category};

impl Step<'_, '_> {
    /// The request's first step counts as its Q.
    pub fn begin_whole_request(&mut self) {
        // An empty flush shows only as the flush request that serves it.
        if self.trace.bytes > 0 && !self.trace.has(category::PASSTHROUGH) {
            let request = self.queued_request();
            self.keep_waiting(request);
        }
    }

    /// One that is first seen now, with its Q.
    pub fn queued_request(&mut self) -> Open {
        let request = self.new_bio(Stage::Placed);
        let bio = self.bio(&request);
        self.importer.queue(self.moment(), bio, self.submitter(false));
        request
    }

    /// One that is first seen at its dispatch, with the task that dispatches it.
    pub fn named_request(&mut self) -> Open {
        let mut request = self.new_bio(Stage::Placed);
        let named = self.request(&mut request);
        self.importer.name_request(self.moment(), named, self.submitter(false));
        request
    }

    /// `block_io_done` has a request's first sector, and no longer its size.
    pub fn completion_for_done(&self) -> Option<Trace> {
        let (done, device) = (self.trace, &self.device);
        let at = |position| {
            device.dispatched.oldest_at(position).chain(device.waiting.oldest_at(position))
        };
        let is_flush = done.has(category::FLUSH) && !done.has(category::WRITE);
        let is_alike = |open: &&Open| (open.categories ^ done.categories) & category::WRITE == 0;
        let request = at(if is_flush { NOWHERE } else { done.sector }).find(is_alike)?;
        Some(Trace { bytes: request.bytes, categories: request.categories, ..*done })
    }
}
