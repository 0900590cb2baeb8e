//! Records about requests.

use iorec_schema::event::{Action, Event, Extent};
use iorec_schema::probe::{Record, flag};

use super::slots::{BioStage, RequestStage};
use super::{Tracker, errno};
use crate::contexts::{ContextKey, Namer};

/// What a dispatch says of a request whose bios had no records.
pub(super) fn lone_submission(record: &Record) -> ContextKey {
    let &Record { disk, partition, op_flags, detail: cgroup, .. } = record;
    ContextKey { disk, partition, op_flags, cgroup, ..ContextKey::default() }
}

impl<N: Namer> Tracker<N> {
    #[inline(never)]
    pub(super) fn insert(&mut self, record: &Record) {
        let id = self.waiting_request(record);
        self.emit_request(id, record, Action::Insert, None);
    }

    #[inline(always)]
    pub(super) fn dispatch(&mut self, record: &Record) {
        let lone = if record.has(flag::LONE) { self.begin_lone_request(record) } else { None };
        let id = lone.unwrap_or_else(|| self.waiting_request(record));
        self.note_preflush(id);
        // During a gap, another CPU's ring may drop the completion that would take it off again.
        let is_counted = self.now_ns > self.gap_until_ns;
        let disk = self.request_disk_mut(id, record);
        disk.depth += u32::from(is_counted);
        let depth = is_counted.then_some(disk.depth.into());
        let slot = &mut self.slots[id];
        (slot.request_stage, slot.counted_in, slot.since_ns) =
            (RequestStage::Dispatched, if is_counted { self.gaps } else { 0 }, self.now_ns);
        self.emit_request(id, record, Action::Dispatch, depth);
    }

    /// One bio stands for all that the request carries. `None` if it has none, or has begun already.
    #[inline(never)]
    fn begin_lone_request(&mut self, record: &Record) -> Option<u32> {
        match self.requests.get(record.object) {
            Some(id) if self.slots[id].request_stage == RequestStage::Waiting => return None,
            Some(stale) => self.forget_request(stale),
            None => {}
        }
        let last = self.extent(record, &lone_submission(record));
        if record.peer == 0 || self.contexts.get(last.extent.context).is_passthrough {
            return None;
        }
        let id = self.allocate();
        self.requests.insert(record.object, id);
        let slot = &mut self.slots[id];
        (slot.holds, slot.request_address) = (2, record.object);
        (slot.bio_stage, slot.bio, slot.request) = (BioStage::Placed, last, id);
        (slot.request_stage, slot.last_request, slot.first_bio) = (RequestStage::Waiting, last, id);
        (slot.queued_ns, slot.queued_bytes) = (self.now_ns, record.bytes);
        self.emit(Event { extent: Some(last.extent), peer: id, ..self.event(Action::Link, id) });
        Some(id)
    }

    #[inline(never)]
    pub(super) fn requeue(&mut self, record: &Record) {
        let id = self.any_request(record);
        self.leave_driver(id, RequestStage::Waiting);
        self.cancel_clones(id);
        self.emit_request(id, record, Action::Requeue, None);
    }

    #[inline(never)]
    pub(super) fn merge_request(&mut self, record: &Record) {
        let id = self.waiting_request(record);
        self.emit_request(id, record, Action::RequestMerge, None);
        self.unlink_bios(id, BioStage::Placed);
        self.end_request(id);
    }

    #[inline(always)]
    pub(super) fn complete(&mut self, record: &Record) {
        // An empty flush is never dispatched: the device's flush that serves it is.
        if record.has(flag::LONE)
            && record.bytes == 0
            && record.detail == 0
            && self.requests.get(record.object).is_none()
        {
            return;
        }
        // Device-mapper ends a request again after its bios are gone.
        if record.peer == 0 && self.requests.get(record.object).is_none() {
            let context = self.anonymous_extent(record, 0).extent.context;
            let context = self.contexts.get(context);
            if !context.is_flush && !context.is_passthrough {
                return self.repeat_completion(record);
            }
        }
        let id = self.any_request(record);
        let error = errno(record.detail);
        if record.has(flag::PARTIAL) {
            self.slots[id].is_partly_complete = true;
            return self.emit_request(id, record, Action::PartialComplete, error);
        }
        if self.slots[id].first_child != 0 {
            self.cancel_clones(id);
        }
        if record.has(flag::FLUSH_SEQUENCE | flag::UNSENT) || record.peer == 0 || record.bytes == 0
        {
            return self.complete_unusual(id, record);
        }
        self.emit_request(id, record, Action::Complete, error);
        self.end_request(id);
    }

    #[inline(never)]
    fn complete_unusual(&mut self, id: u32, record: &Record) {
        let slot = self.slots[id];
        let error = errno(record.detail);
        let context = slot.last_request.extent.context;
        if self.contexts.get(context).is_flush {
            let now_ns = self.now_ns;
            self.disk_mut(context).last_flush = (slot.request_stage == RequestStage::Dispatched)
                .then_some((slot.since_ns, now_ns - slot.since_ns));
        } else if record.has(flag::FLUSH_SEQUENCE) {
            self.leave_driver(id, RequestStage::Flushing);
            self.slots[id].since_ns = self.now_ns;
            return self.emit_request(id, record, Action::DataComplete, error);
        } else if record.peer == 0 && slot.first_bio != 0 && slot.bio_stage != BioStage::Cloned {
            self.emit_request(id, record, Action::FailedOver, error);
            self.unlink_bios(id, BioStage::Queued);
            return self.end_request(id);
        } else if slot.request_stage == RequestStage::Flushing {
            // A flush follows the data only where it stands in for a FUA that the device lacks.
            let wants_fua = |context| self.contexts.get(context).wants_fua;
            if slot.first_bio == id && wants_fua(slot.bio.extent.context) && !wants_fua(context) {
                self.note_flush_since(id, slot.since_ns);
            }
        } else {
            self.note_preflush(id);
        }
        let action =
            if record.has(flag::UNSENT) { Action::UnsentComplete } else { Action::Complete };
        self.emit_request(id, record, action, error);
        self.end_request(id);
    }

    /// A request that wanted a preflush moves on right after the flush that served it.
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
            self.emit(Event { value, ..self.event(Action::FlushWait, id) });
        }
    }

    #[inline(never)]
    pub(super) fn remap_request(&mut self, record: &Record) {
        if let Some(stale) = self.requests.get(record.object) {
            self.forget_request(stale);
        }
        self.sources.insert(record.detail);
        let parent = self.requests.get(record.peer);
        let parent = parent.filter(|&parent| self.slots[parent].last_request.disk == record.detail);
        let last = match parent {
            Some(parent) => self.extent_in_new_context(record, self.slots[parent].last_request),
            None => self.anonymous_extent(record, 0),
        };
        let id = self.allocate();
        self.requests.insert(record.object, id);
        let slot = &mut self.slots[id];
        (slot.holds, slot.request_address) = (2, record.object);
        (slot.bio_stage, slot.bio, slot.request) = (BioStage::Cloned, last, id);
        (slot.request_stage, slot.last_request, slot.first_bio) = (RequestStage::Waiting, last, id);
        if let Some(parent) = parent {
            self.slots.adopt(parent, id);
        }
        self.emit(Event {
            extent: Some(last.extent),
            peer: parent.unwrap_or(0),
            source: record.detail,
            value: None,
            ..self.event(Action::RequestRemap, id)
        });
    }

    /// A clone that its path refused is freed without an event. The original is requeued or fails.
    #[inline(never)]
    fn cancel_clones(&mut self, id: u32) {
        let mut child = self.slots[id].first_child;
        while child != 0 {
            let slot = self.slots[child];
            if slot.bio_stage == BioStage::Cloned && slot.request_stage == RequestStage::Waiting {
                self.emit(self.event(Action::Cancel, child));
                self.end_request(child);
            }
            child = slot.next_sibling;
        }
    }

    /// The request of a record that cannot follow a dispatch.
    #[inline(always)]
    fn waiting_request(&mut self, record: &Record) -> u32 {
        self.request(record, |stage| stage == RequestStage::Waiting)
    }

    #[inline(always)]
    fn any_request(&mut self, record: &Record) -> u32 {
        self.request(record, |_| true)
    }

    /// Finds or begins the record's request, and links the bios that the record shows.
    #[inline(always)]
    fn request(&mut self, record: &Record, may_follow: impl Fn(RequestStage) -> bool) -> u32 {
        let id = match self.requests.get(record.object) {
            Some(id)
                if may_follow(self.slots[id].request_stage) && self.link_first_bio(id, record) =>
            {
                id
            }
            stale => {
                if let Some(stale) = stale {
                    self.forget_request(stale);
                }
                self.begin_request(record)
            }
        };
        if record.has(flag::HAS_LINKS) {
            self.link_other_bios(id, record.object);
        }
        id
    }

    /// Returns false if the record's first bio shows that it concerns a later request.
    #[inline(always)]
    fn link_first_bio(&mut self, id: u32, record: &Record) -> bool {
        let slot = &self.slots[id];
        if record.peer == slot.bio_address && slot.request == id {
            return true;
        }
        let Some(bio) = self.bios.get(record.peer) else { return true };
        if self.slots[bio].request == id {
            return true;
        }
        // A request gets another first bio by a front merge, or by completing the old one.
        let Extent { sector: old_start, bytes: old_bytes, .. } = slot.last_request.extent;
        let end = |start: i64, bytes: u32| start.saturating_add((bytes >> 9).into());
        let start = record.sector as i64;
        let is_merge = slot.request_stage == RequestStage::Waiting
            && self.slots[bio].is_front_merge
            && start < old_start
            && old_start < end(start, record.bytes);
        let is_rest =
            slot.is_partly_complete && slot.since_ns == 0 && start == end(old_start, old_bytes);
        if !(is_merge || is_rest) || self.is_in_open_request(bio) {
            return false;
        }
        self.link(bio, id, None);
        true
    }

    #[inline(always)]
    fn begin_request(&mut self, record: &Record) -> u32 {
        let mut bio = self.bios.get(record.peer);
        if let Some(known) = bio
            && (self.is_in_open_request(known)
                || self.slots[known].bio_stage == BioStage::Announced)
        {
            self.forget_bio(known);
            bio = None;
        }
        // A request takes the id of its first bio, which links the two without a row.
        let id = match bio {
            Some(bio) if self.slots[bio].request_stage == RequestStage::Absent => {
                let slot = &mut self.slots[bio];
                (slot.request, slot.first_bio, slot.last_request) = (bio, bio, slot.bio);
                bio
            }
            _ => self.begin_request_under_own_id(record, bio),
        };
        self.requests.insert(record.object, id);
        let slot = &mut self.slots[id];
        (slot.request_stage, slot.request_address) = (RequestStage::Waiting, record.object);
        slot.holds += 1;
        id
    }

    #[inline(never)]
    fn begin_request_under_own_id(&mut self, record: &Record, bio: Option<u32>) -> u32 {
        let id = self.allocate();
        self.slots[id].last_request = match bio {
            Some(bio) => self.extent_in_new_context(record, self.slots[bio].bio),
            None => self.anonymous_extent(record, 0),
        };
        let last = self.slots[id].last_request;
        let context = self.contexts.get(last.extent.context);
        let has_unknown_bio = bio.is_none() && record.peer != 0 && !context.is_passthrough;
        if has_unknown_bio {
            // Its Q was missed. Beginning a bio under the same id keeps the I/O on record.
            self.bios.insert(record.peer, id);
            let slot = &mut self.slots[id];
            (slot.holds, slot.bio_stage, slot.bio_address, slot.bio) =
                (1, BioStage::Placed, record.peer, last);
            (slot.request, slot.first_bio) = (id, id);
            self.emit(Event {
                extent: Some(last.extent),
                peer: id,
                ..self.event(Action::Link, id)
            });
        } else {
            self.emit(Event { extent: Some(last.extent), ..self.event(Action::NewRequest, id) });
            if let Some(bio) = bio {
                self.link(bio, id, None);
            }
        }
        id
    }

    #[inline(never)]
    fn link_other_bios(&mut self, id: u32, address: u64) {
        let mut links = std::mem::take(&mut self.links);
        // A link made during a gap may have lost its request's record, and would join the next.
        links.retain(|link| {
            link.ts_ns as i64 > self.gap_until_ns || self.now_ns <= self.gap_until_ns
        });
        for link in links.extract_if(.., |link| link.peer == address) {
            if self.slots[id].bio_stage == BioStage::Cloned {
                continue;
            }
            match self.bios.get(link.object) {
                Some(bio) if self.slots[bio].request == id => {}
                Some(bio) if !self.is_in_open_request(bio) => self.link(bio, id, None),
                _ if self
                    .contexts
                    .get(self.slots[id].last_request.extent.context)
                    .is_passthrough => {}
                _ => {
                    let (bio, extent) = self.begin_unannounced_bio(&link);
                    self.link(bio, id, extent);
                }
            }
        }
        self.links = links;
    }

    #[inline(never)]
    fn link(&mut self, bio: u32, request: u32, extent: Option<Extent>) {
        let next = std::mem::replace(&mut self.slots[request].first_bio, bio);
        self.slots[request].holds += u32::from(bio != request);
        let slot = &mut self.slots[bio];
        (slot.request, slot.next_in_request, slot.bio_stage) = (request, next, BioStage::Placed);
        self.emit(Event { extent, peer: request, ..self.event(Action::Link, bio) });
    }

    /// Frees a request's bios to join another.
    fn unlink_bios(&mut self, request: u32, stage: BioStage) {
        let mut bio = std::mem::take(&mut self.slots[request].first_bio);
        while bio != 0 {
            let slot = &mut self.slots[bio];
            let next = std::mem::take(&mut slot.next_in_request);
            (slot.request, slot.bio_stage) = (0, stage);
            self.slots[request].holds -= u32::from(bio != request);
            bio = next;
        }
    }

    #[inline(always)]
    fn request_disk_mut(&mut self, id: u32, record: &Record) -> &mut super::DiskState {
        let mut last = self.slots[id].last_request;
        if last.disk != record.disk {
            last = self.extent_in_new_context(record, last);
        }
        self.disk_mut(last.extent.context)
    }

    #[inline(always)]
    fn emit_request(&mut self, id: u32, record: &Record, action: Action, value: Option<i64>) {
        let changed = self.changed_extent(record, self.slots[id].last_request);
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
        if was_dispatched && slot.counted_in == self.gaps {
            let context = slot.last_request.extent.context;
            let disk = self.disk_mut(context);
            disk.depth = disk.depth.saturating_sub(1);
        }
    }

    #[cold]
    pub(super) fn forget_request(&mut self, id: u32) {
        self.note_missed_end(id);
        self.emit(self.event(Action::ForgetRequest, id));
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
