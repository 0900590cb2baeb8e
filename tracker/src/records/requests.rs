//! Records about requests.

use iorec_abi::records::block::{Complete, Dispatch, Request, RequestRemap};
use iorec_schema::event::{Action, Event};
use iorec_schema::thinned::{GIVEN_UP_NS, IoTotal};

use crate::contexts::{ContextKey, Namer};
use crate::state::slots::{BioStage, RequestStage, Slot};
use crate::status::errno;
use crate::target::Target;
use crate::tracker::{DiskState, Tracker};

/// What a dispatch says of a request whose bios had no records.
pub fn request_only_submission(record: &Dispatch) -> ContextKey {
    let &Dispatch { request: Request { disk, op_flags, .. }, partition, cgroup, .. } = record;
    ContextKey { disk, partition, op_flags, cgroup, ..ContextKey::default() }
}

impl<N: Namer> Tracker<N> {
    #[inline(never)]
    pub fn insert(&mut self, request: &Request) {
        let id = self.waiting_request(request);
        self.emit_request(id, request, Action::Insert, None);
    }

    #[inline(always)]
    pub fn dispatch(&mut self, record: &Dispatch) {
        let request = &record.request;
        let begun = match record.has(Dispatch::REQUEST_ONLY) && !self.knows_a_bio_of(record) {
            true => self.begin_request_only(request, &request_only_submission(record)),
            false => None,
        };
        if begun.is_some() && record.has(Dispatch::HAS_LINKS) {
            self.links.retain(|(_, link)| link.request != request.address);
        }
        let id = begun.unwrap_or_else(|| {
            self.described_cgroup =
                if record.has(Dispatch::REQUEST_ONLY) { record.cgroup } else { 0 };
            let id = self.waiting_request(request);
            if record.has(Dispatch::HAS_LINKS) {
                self.link_other_bios(id, request.address);
            }
            if record.has(Dispatch::REQUEST_ONLY) {
                self.time_from_dispatch(id, request.bytes);
            }
            self.described_cgroup = 0;
            id
        });
        self.note_preflush(id);
        // During a gap, another CPU's ring may drop the completion that would take it off again.
        let is_counted = self.now_ns > self.gap_until_ns;
        let now_ns = self.now_ns;
        let driver = &mut self.request_disk_mut(id, request).driver;
        let depth = is_counted.then(|| {
            driver.take(now_ns);
            driver.depth.into()
        });
        let slot = &mut self.slots[id];
        (slot.request_stage, slot.counted_in, slot.since_ns) =
            (RequestStage::Dispatched, if is_counted { self.gaps } else { 0 }, self.now_ns);
        self.emit_request(id, request, Action::Dispatch, depth);
    }

    /// Gives a beginning to those of the request's bios whose Q fell into a step of the budget.
    fn time_from_dispatch(&mut self, id: u32, request_bytes: u32) {
        let needs_one = |slot: &Slot| slot.beginning().is_none() && !slot.is_piece;
        let (mut bio, mut rest) = (self.slots[id].first_bio, request_bytes);
        while bio != 0 {
            let slot = &mut self.slots[bio];
            if bio != id {
                rest = rest.saturating_sub(slot.bio.extent.bytes);
                if needs_one(slot) {
                    (slot.queued_ns, slot.queued_bytes) = (self.now_ns, slot.bio.extent.bytes);
                }
            }
            bio = slot.next_in_request;
        }
        // One that was first seen with its request has that one's extent.
        let slot = &mut self.slots[id];
        if slot.request == id && needs_one(slot) {
            (slot.queued_ns, slot.queued_bytes) = (self.now_ns, rest);
        }
    }

    /// A bio may have been queued just before its probes were detached, or just after they were attached.
    fn knows_a_bio_of(&self, record: &Dispatch) -> bool {
        let has_links = record.has(Dispatch::HAS_LINKS);
        let own = self
            .links
            .iter()
            .filter(|(_, link)| has_links && link.request == record.request.address);
        let mut bios = own.map(|(_, link)| link.bio.address).chain([record.request.first_bio]);
        bios.any(|address| self.bios.get(address).is_some())
    }

    /// One bio stands for all that the request carries. `None` if it has none, or has begun already.
    #[inline(never)]
    pub fn begin_request_only(&mut self, request: &Request, key: &ContextKey) -> Option<u32> {
        match self.requests.get(request.address) {
            Some(id) if self.slots[id].request_stage == RequestStage::Waiting => return None,
            Some(stale) => self.forget_request(stale),
            None => {}
        }
        let last = self.extent(request.into(), key);
        if request.first_bio == 0 || self.contexts.get(last.extent.context).is_passthrough {
            return None;
        }
        let id = self.allocate();
        self.requests.insert(request.address, id);
        let slot = &mut self.slots[id];
        (slot.holds, slot.request_address) = (2, request.address);
        (slot.bio_stage, slot.bio, slot.request) = (BioStage::Placed, last, id);
        (slot.request_stage, slot.last_request, slot.first_bio) = (RequestStage::Waiting, last, id);
        (slot.queued_ns, slot.queued_bytes) = (self.now_ns, request.bytes);
        self.emit(Event { extent: Some(last.extent), peer: id, ..self.event(Action::Link, id) });
        Some(id)
    }

    #[inline(never)]
    pub fn requeue(&mut self, request: &Request) {
        let id = self.any_request(request);
        self.leave_driver(id, RequestStage::Waiting);
        self.cancel_clones(id);
        self.emit_request(id, request, Action::Requeue, None);
    }

    #[inline(never)]
    pub fn merge_request(&mut self, request: &Request) {
        let known = self.requests.get(request.address).or(self.bios.get(request.first_bio));
        if self.has_given_up_bios && known.is_none() {
            return;
        }
        let id = self.waiting_request(request);
        self.emit_request(id, request, Action::RequestMerge, None);
        self.unlink_bios(id, BioStage::Placed);
        self.end_request(id);
    }

    #[inline(always)]
    pub fn complete(&mut self, record: &Complete) {
        let request = &record.request;
        if record.status != 0 {
            self.check_error(request.into(), record.status);
        }
        // An empty flush is never dispatched: the device's flush that serves it is:
        // https://github.com/gregkh/linux/blob/v6.12.122/block/blk-flush.c#L165-L192
        if record.has(Complete::REQUEST_ONLY)
            && request.bytes == 0
            && record.status == 0
            && self.requests.get(request.address).is_none()
        {
            return;
        }
        // Device-mapper ends a request again after its bios are gone:
        // https://github.com/gregkh/linux/blob/v6.12.122/drivers/md/dm-rq.c#L126
        // https://github.com/gregkh/linux/blob/v6.12.122/drivers/md/dm-rq.c#L174
        if request.first_bio == 0 && self.requests.get(request.address).is_none() {
            let context = self.anonymous_extent(request.into(), 0).extent.context;
            let context = self.contexts.get(context);
            if !context.is_flush && !context.is_passthrough {
                return self.repeat_completion(request.into(), record.status);
            }
        }
        let id = self.any_request(request);
        if record.has(Complete::HAS_LINKS) {
            self.link_other_bios(id, request.address);
        }
        let error = errno(record.status);
        if let Some(error) = error {
            self.slots[id].error = error as u16;
        }
        if record.has(Complete::PARTIAL) {
            self.slots[id].is_partly_complete = true;
            return self.emit_request(id, request, Action::PartialComplete, error);
        }
        if self.slots[id].first_child != 0 {
            self.cancel_clones(id);
        }
        if record.has(Complete::FLUSH_SEQUENCE | Complete::UNSENT)
            || request.first_bio == 0
            || request.bytes == 0
        {
            return self.complete_unusual(id, record);
        }
        self.emit_request(id, request, Action::Complete, error);
        self.end_request(id);
    }

    #[inline(never)]
    fn complete_unusual(&mut self, id: u32, record: &Complete) {
        let (slot, request) = (self.slots[id], &record.request);
        let error = errno(record.status);
        let context = slot.last_request.extent.context;
        if self.contexts.get(context).is_flush {
            let now_ns = self.now_ns;
            self.disk_mut(context).last_flush = (slot.request_stage == RequestStage::Dispatched)
                .then_some((slot.since_ns, now_ns - slot.since_ns));
        } else if record.has(Complete::FLUSH_SEQUENCE) {
            self.leave_driver(id, RequestStage::Flushing);
            self.slots[id].since_ns = self.now_ns;
            return self.emit_request(id, request, Action::DataComplete, error);
        } else if request.first_bio == 0
            && slot.first_bio != 0
            && slot.bio_stage != BioStage::Cloned
        {
            self.emit_request(id, request, Action::FailedOver, error);
            self.unlink_bios(id, BioStage::Queued);
            return self.end_request(id);
        } else if slot.request_stage == RequestStage::Flushing {
            // A flush follows the data only where it stands in for a FUA that the device lacks:
            // https://github.com/gregkh/linux/blob/v6.12.122/block/blk-flush.c#L404-L409
            let wants_fua = |context| self.contexts.get(context).wants_fua;
            if slot.first_bio == id && wants_fua(slot.bio.extent.context) && !wants_fua(context) {
                self.note_flush_since(id, slot.since_ns);
            }
        } else {
            self.note_preflush(id);
        }
        let action =
            if record.has(Complete::UNSENT) { Action::UnsentComplete } else { Action::Complete };
        self.emit_request(id, request, action, error);
        self.end_request(id);
    }

    /// A completion for something that has ended already, or will end by another event.
    #[inline(never)]
    pub fn repeat_completion(&mut self, target: Target, status: u32) {
        let extent = Some(self.anonymous_extent(target, 0).extent);
        self.emit(Event { extent, value: errno(status), ..self.event(Action::RepeatComplete, 0) });
    }

    /// A request that wanted a preflush moves on right after the flush that served it:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/block/blk-flush.c#L251-L257>
    #[inline(always)]
    fn note_preflush(&mut self, id: u32) {
        let slot = &self.slots[id];
        if slot.since_ns == 0
            && slot.first_bio == id
            && self.contexts.get(slot.bio.extent.context).wants_preflush
        {
            self.note_flush_since(id, slot.placed_ns);
        }
    }

    #[inline(never)]
    fn note_flush_since(&mut self, id: u32, since_ns: i64) {
        if self.slots[id].bio_stage != BioStage::Cloned {
            let flush = self.disk_mut(self.slots[id].last_request.extent.context).last_flush;
            let value = flush
                .filter(|&(dispatched_ns, _)| dispatched_ns >= since_ns)
                .map(|(_, took_ns)| took_ns);
            self.slots[id].served_ns += value.unwrap_or(0);
            self.emit(Event { value, ..self.event(Action::FlushWait, id) });
        }
    }

    #[inline(never)]
    pub fn remap_request(&mut self, record: &RequestRemap) {
        if let Some(stale) = self.requests.get(record.clone) {
            self.forget_request(stale);
        }
        self.sources.insert(record.source_device);
        self.silent_volumes.remove(record.source_device);
        let parent = self.requests.get(record.original);
        let parent =
            parent.filter(|&parent| self.slots[parent].last_request.disk == record.source_device);
        let last = match parent {
            Some(parent) => {
                self.extent_in_new_context(record.into(), self.slots[parent].last_request)
            }
            None => self.anonymous_extent(record.into(), 0),
        };
        let id = self.allocate();
        self.requests.insert(record.clone, id);
        let slot = &mut self.slots[id];
        (slot.holds, slot.request_address) = (2, record.clone);
        (slot.bio_stage, slot.bio, slot.request) = (BioStage::Cloned, last, id);
        (slot.request_stage, slot.last_request, slot.first_bio) = (RequestStage::Waiting, last, id);
        if let Some(parent) = parent {
            self.slots.adopt(parent, id);
        }
        self.emit(Event {
            extent: Some(last.extent),
            peer: parent.unwrap_or(0),
            source: record.source_device,
            value: None,
            ..self.event(Action::RequestRemap, id)
        });
    }

    /// A clone that its path refused is freed without an event. The original is requeued or fails:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/drivers/md/dm-rq.c#L390-L406>
    #[inline(never)]
    fn cancel_clones(&mut self, id: u32) {
        let mut child = self.slots[id].first_child;
        while child != 0 {
            let slot = self.slots[child];
            if slot.bio_stage == BioStage::Cloned && slot.request_stage == RequestStage::Waiting {
                self.emit(self.event(Action::Cancel, child));
                self.slots[child].is_forgotten = true;
                self.end_request(child);
            }
            child = slot.next_sibling;
        }
    }

    #[inline(always)]
    fn request_disk_mut(&mut self, id: u32, request: &Request) -> &mut DiskState {
        let mut last = self.slots[id].last_request;
        if last.disk != request.disk {
            last = self.extent_in_new_context(request.into(), last);
        }
        self.disk_mut(last.extent.context)
    }

    #[inline(always)]
    fn emit_request(&mut self, id: u32, request: &Request, action: Action, value: Option<i64>) {
        let changed = self.changed_extent(request.into(), self.slots[id].last_request);
        if let Some(changed) = changed {
            self.slots[id].last_request = changed;
        }
        self.emit(Event {
            extent: changed.map(|last| last.extent),
            value,
            ..self.event(action, id)
        });
    }

    #[inline(always)]
    fn leave_driver(&mut self, id: u32, next: RequestStage) {
        let slot = &mut self.slots[id];
        let was_dispatched =
            std::mem::replace(&mut slot.request_stage, next) == RequestStage::Dispatched;
        if !was_dispatched {
            return;
        }
        let (since_ns, now_ns) = (slot.since_ns, self.now_ns);
        match next {
            RequestStage::Waiting => slot.was_given_up |= now_ns - since_ns >= GIVEN_UP_NS,
            _ => slot.served_ns += now_ns - since_ns,
        }
        if slot.counted_in == self.gaps {
            let is_measured = next != RequestStage::Waiting && slot.error == 0;
            let (context, has_parent) =
                (slot.last_request.extent.context, slot.parent != 0 && !slot.is_piece);
            let mut driver = self.disk_mut(context).driver;
            let unmeasured = &mut IoTotal::default();
            let flags = if has_parent { IoTotal::HAS_PARENT } else { 0 };
            let sums = if is_measured { self.sums.of(context, flags) } else { unmeasured };
            driver.finish(since_ns, now_ns, sums);
            self.disk_mut(context).driver = driver;
        }
    }

    #[cold]
    pub fn forget_request(&mut self, id: u32) {
        self.note_missed_end(id);
        self.emit(self.event(Action::ForgetRequest, id));
        self.leave_driver(id, RequestStage::Waiting);
        let mut bio = self.slots[id].first_bio;
        while bio != 0 {
            self.slots[bio].is_forgotten = true;
            bio = self.slots[bio].next_in_request;
        }
        self.end_request(id);
    }

    /// Ends the request and the bios in it.
    #[inline(always)]
    fn end_request(&mut self, id: u32) {
        self.leave_driver(id, RequestStage::Ended);
        let slot = &mut self.slots[id];
        self.requests.remove(slot.request_address);
        let mut bio = std::mem::take(&mut slot.first_bio);
        while bio != 0 {
            let next = self.slots[bio].next_in_request;
            self.end_bio(bio);
            bio = next;
        }
        self.slots.release(id);
    }
}
