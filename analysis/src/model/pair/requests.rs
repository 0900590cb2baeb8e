//! Events about requests, what they mean for their bios, and the `requests` rows.

use iorec_schema::event::{Action, Event, Extent};

use super::Pairer;
use super::rows::{Outcome, RequestRow, Sink, between};
use super::state::{Reference, Request, TimeBelow};

impl<S: Sink> Pairer<'_, S> {
    #[inline]
    pub(super) fn request_event(&mut self, event: &Event) {
        let slot = event.id as usize;
        match (event.action, event.extent) {
            (Action::NewRequest, Some(extent)) => self.begin_request(slot, self.row_id, extent),
            (Action::RequestRemap, Some(extent)) => self.begin_clone(slot, event, extent),
            _ if !self.ensure_request(slot) => return,
            (_, Some(extent)) => self.slots[slot].request.extent = extent,
            (_, None) => {}
        }
        if S::WANTS_EVENTS {
            let Request { id, extent, is_empty_flush, first_bio, .. } = self.slots[slot].request;
            let only_bio =
                Some(first_bio as usize).filter(|&bio| bio != 0 && self.slots[bio].bio.next == 0);
            self.report_event(
                event,
                extent,
                is_empty_flush,
                only_bio.map(|bio| self.io_id(bio)),
                Some(id),
            );
        }
        let now_ns = Some(self.now_ns);
        let request = &mut self.slots[slot].request;
        if event.action.is_completion() {
            request.error = request.error.or(event.value);
            request.completed_bytes = request.completed_bytes.saturating_add(request.extent.bytes);
            if request.dispatch_ns.is_none()
                && (request.dispatched.is_some() || event.action != Action::UnsentComplete)
            {
                let first = request.dispatched.unwrap_or(request.extent);
                request.dispatched = Some(Extent { bytes: request.completed_bytes, ..first });
            }
        }
        match event.action {
            Action::Insert => request.insert_ns = request.insert_ns.or(now_ns),
            Action::Dispatch => {
                (request.dispatch_ns, request.depth) = (now_ns, event.value);
                request.is_requeued = false;
                // A requeued request can still grow by merges.
                let has_grown = |old: Extent| {
                    request.extent.sector <= old.sector && request.extent.bytes >= old.bytes
                };
                if request.completed_bytes == 0 && request.dispatched.is_none_or(has_grown) {
                    request.dispatched = Some(request.extent);
                }
            }
            Action::Requeue => {
                let try_ns = between(request.dispatch_ns.filter(|_| !request.is_requeued), now_ns);
                request.longest_try_ns = request.longest_try_ns.max(try_ns.unwrap_or(0));
                (request.requeues, request.is_requeued) = (request.requeues + 1, true)
            }
            Action::FlushWait => {
                request.has_unseen_flush |= event.value.is_none();
                let total_ns =
                    event.value.map(|ns| ns.saturating_add(request.flush_ns.unwrap_or(0)));
                request.flush_ns = total_ns.filter(|_| !request.has_unseen_flush);
            }
            Action::RequestMerge => self.absorb(slot),
            Action::PartialComplete => self.complete_part(slot, event.value),
            Action::DataComplete => request.data_complete_ns = now_ns,
            Action::Complete
            | Action::UnsentComplete
            | Action::FailedOver
            | Action::ForgetRequest => {
                self.end_request(slot, event);
            }
            _ => {}
        }
    }

    fn begin_request(&mut self, slot: usize, id: i64, extent: Extent) {
        let is_empty_flush = self.is_empty_flush(extent, false);
        let slot = &mut self.slots[slot];
        slot.request = Request {
            is_open: true,
            id,
            first_ns: self.now_ns,
            extent,
            is_empty_flush,
            ..Request::default()
        };
        slot.reports.below = TimeBelow::default();
    }

    /// A request that no row has introduced is that of the bio with the same id.
    #[inline]
    fn ensure_request(&mut self, slot: usize) -> bool {
        let state = &self.slots[slot];
        if !state.request.is_open && state.bio.is_open {
            self.begin_request(slot, state.bio.id, state.bio.extent);
            self.add_bio(slot, slot);
        }
        self.slots[slot].request.is_open
    }

    /// A clone's bios get no events, so the request stands in for them as one I/O.
    fn begin_clone(&mut self, slot: usize, event: &Event, extent: Extent) {
        let original = self.slots[event.peer as usize].request;
        let has_original = event.peer != 0 && original.is_open;
        let served = (has_original && original.first_bio != 0)
            .then(|| self.io_id(original.first_bio as usize));
        self.begin_bio(slot, extent);
        self.slots[slot].request.is_open = false;
        self.ensure_request(slot);
        let state = &mut self.slots[slot];
        // Slot zero is never open: the clone reports to the original request, not to that bio.
        state.bio.parent = served.map(|id| Reference { slot: 0, id });
        state.request.parent =
            has_original.then_some(Reference { slot: event.peer, id: original.id });
        (state.bio.queue_ns, state.bio.source, state.request.source) =
            (Some(self.now_ns), event.source, event.source);
    }

    pub(super) fn link(&mut self, bio: usize, request: usize, is_new_bio: bool) {
        if bio == request {
            let extent = self.slots[bio].bio.extent;
            let is_empty_flush = self.is_empty_flush(extent, false);
            let state = &mut self.slots[bio].bio;
            (state.is_inferred, state.is_empty_flush) = (is_new_bio, is_empty_flush);
            self.ensure_request(request);
        } else if self.ensure_request(request) {
            self.add_bio(bio, request);
        }
    }

    #[inline]
    fn add_bio(&mut self, bio: usize, request: usize) {
        let next = std::mem::replace(&mut self.slots[request].request.first_bio, bio as u32);
        let bio = &mut self.slots[bio].bio;
        (bio.next, bio.is_announced) = (next, false);
    }

    /// Calls `visit` with each of the request's bios, and returns how many there are.
    #[inline]
    fn each_bio(&mut self, request: &Request, mut visit: impl FnMut(&mut Self, usize)) -> u32 {
        let (mut bio, mut count) = (request.first_bio as usize, 0);
        // The bound only matters for a file whose links form a ring.
        while bio != 0 && self.slots[bio].bio.is_open && (count as usize) < self.slots.len() {
            let next = self.slots[bio].bio.next as usize;
            visit(self, bio);
            (bio, count) = (next, count + 1);
        }
        count
    }

    /// The request's bios move to another. The one that it was made for keeps its own insert or,
    /// if it had none, counts as merged now.
    fn absorb(&mut self, slot: usize) {
        let state = &mut self.slots[slot];
        state.request.is_open = false;
        let steps = &mut state.bio.steps;
        if state.bio.is_open && steps.merge_ns.is_none() {
            steps.insert_ns = state.request.insert_ns;
            steps.merge_ns = steps.insert_ns.is_none().then_some(self.now_ns);
        }
    }

    /// Ends the bios that lie wholly in the completed front of the request.
    fn complete_part(&mut self, slot: usize, error: Option<i64>) {
        let request = self.slots[slot].request;
        let done = end_sector(request.extent);
        self.each_bio(&request, |pairer, bio| {
            let state = &mut pairer.slots[bio].bio;
            if state.steps.complete_ns.is_none()
                && state.extent.sector < done
                && request.extent.bytes > 0
            {
                state.error = state.error.or(error);
                if end_sector(state.extent) <= done && !state.is_inferred {
                    pairer.take_steps(bio, slot, true);
                }
            }
        });
    }

    #[inline]
    fn end_request(&mut self, slot: usize, event: &Event) {
        self.drop_ended_original(slot);
        let state = &mut self.slots[slot];
        state.request.is_open = false;
        let request = state.request;
        let was_sent = request.dispatched.is_some();
        let lacks_dispatch = was_sent && request.dispatch_ns.is_none();
        let lacks_bytes = request.first_bio != 0
            && event.action != Action::FailedOver
            && request.dispatched.is_some_and(|extent| request.completed_bytes < extent.bytes);
        let is_lost = lacks_bytes
            || event.action == Action::ForgetRequest
            || request.first_ns <= self.gap_until_ns;

        let mut has_lost_events = is_lost;
        let ios = self.each_bio(&request, |pairer, bio| {
            let state = &mut pairer.slots[bio].bio;
            // Having seen a bio queued, the recorder should have seen it dispatched.
            state.has_lost_events |=
                is_lost || (lacks_dispatch && (state.queue_ns.is_some() || state.is_piece));
            has_lost_events |= state.has_lost_events && lacks_dispatch;
            if event.action != Action::FailedOver && state.steps.complete_ns.is_none() {
                state.error = state.error.or(event.value);
                pairer.take_steps(bio, slot, true);
            }
        });
        if event.action != Action::FailedOver {
            self.size_inferred_bio(slot, &request);
            self.each_bio(&request, Self::end_bio);
        }
        if let Some(original) = request.parent {
            let device_ns = self.device_ns(slot).filter(|_| !has_lost_events);
            self.slots[original.slot as usize].reports.below.add(
                request.first_ns,
                self.now_ns,
                device_ns,
            );
        }
        if was_sent {
            let outcome = match (has_lost_events, lacks_dispatch) {
                (true, _) => Outcome::EventsMissing,
                (false, true) => Outcome::StartMissing,
                (false, false) => Outcome::Complete,
            };
            self.report_request(&request, ios, outcome);
        }
    }

    /// A later segment knows nothing of an original that ended first, so this one forgets it too.
    #[inline]
    fn drop_ended_original(&mut self, slot: usize) {
        if let Some(parent) = self.slots[slot].request.parent {
            let original = &self.slots[parent.slot as usize].request;
            if !original.is_open || original.id != parent.id {
                (self.slots[slot].request.parent, self.slots[slot].bio.parent) = (None, None);
            }
        }
    }

    /// A bio known only through its request gets the bytes that the others do not explain.
    #[inline]
    fn size_inferred_bio(&mut self, slot: usize, request: &Request) {
        let Some(whole) = request
            .dispatched
            .filter(|_| self.slots[slot].bio.is_open && self.slots[slot].bio.is_inferred)
        else {
            return;
        };
        let mut rest = whole.bytes;
        self.each_bio(request, |pairer, bio| {
            rest = rest.saturating_sub(if bio == slot {
                0
            } else {
                pairer.slots[bio].bio.extent.bytes
            });
        });
        self.slots[slot].bio.queued.bytes = rest;
    }

    /// Time below the driver up to now: the data, or the clone that carried it, and any flushes.
    #[inline]
    fn device_ns(&self, slot: usize) -> Option<i64> {
        let (request, below) = (&self.slots[slot].request, &self.slots[slot].reports.below);
        let data_ns = match request.dispatch_ns {
            _ if request.has_unseen_flush || request.is_requeued => return None,
            _ if below.has_reports => below.total_ns?,
            Some(dispatch_ns) => request.data_complete_ns.unwrap_or(self.now_ns) - dispatch_ns,
            None => return request.flush_ns.filter(|_| request.is_empty_flush),
        };
        Some(data_ns + request.flush_ns.unwrap_or(0))
    }

    /// Copies to a bio the steps that its request has taken.
    #[inline]
    fn take_steps(&mut self, bio: usize, slot: usize, is_complete: bool) {
        let device_ns = self.device_ns(slot).filter(|_| is_complete);
        let Request {
            id,
            insert_ns,
            dispatch_ns,
            flush_ns,
            requeues,
            longest_try_ns,
            is_requeued,
            is_empty_flush,
            ..
        } = self.slots[slot].request;
        let steps = &mut self.slots[bio].bio.steps;
        if steps.merge_ns.is_none() && insert_ns >= steps.get_request_ns {
            steps.insert_ns = steps.insert_ns.or(insert_ns);
        }
        // An empty flush is never dispatched itself: the device flush that served it was.
        // https://github.com/gregkh/linux/blob/v6.12.122/block/blk-flush.c#L165-L192
        let flush_dispatch_ns = flush_ns.filter(|_| is_empty_flush).map(|ns| self.now_ns - ns);
        steps.dispatch_ns = dispatch_ns.filter(|_| !is_requeued).or(flush_dispatch_ns);
        steps.complete_ns = is_complete.then_some(self.now_ns);
        (steps.request_id, steps.requeues) = (dispatch_ns.map(|_| id), requeues);
        steps.longest_try_ns = longest_try_ns;
        (steps.flush_ns, steps.device_ns) = (flush_ns, device_ns);
    }

    pub(super) fn report_open_request(&mut self, slot: usize, may_have_ended: bool, is_ours: bool) {
        self.drop_ended_original(slot);
        let request = self.slots[slot].request;
        let ios = self.each_bio(&request, |pairer, bio| {
            if pairer.slots[bio].bio.steps.complete_ns.is_none() {
                pairer.take_steps(bio, slot, false);
            }
        });
        self.size_inferred_bio(slot, &request);
        if is_ours && request.dispatched.is_some() {
            let outcome = match (may_have_ended, request.data_complete_ns, request.dispatch_ns) {
                (true, ..) => Outcome::EventsMissing,
                (false, None, _) => Outcome::InFlight,
                (false, Some(_), Some(_)) => Outcome::Complete,
                (false, Some(_), None) => Outcome::StartMissing,
            };
            self.report_request(&request, ios, outcome);
        }
    }

    #[inline]
    fn report_request(&mut self, request: &Request, ios: u32, outcome: Outcome) {
        if self.is_replaying {
            return;
        }
        let extent = request.dispatched.unwrap_or(request.extent);
        let end_ns = request.data_complete_ns.unwrap_or(self.now_ns);
        self.sink.request(RequestRow {
            id: request.id,
            parent_id: request.parent.map(|parent| parent.id),
            ts_ns: request.dispatch_ns.unwrap_or(request.first_ns),
            d2c_ns: between(request.dispatch_ns, Some(end_ns))
                .filter(|_| outcome == Outcome::Complete && !request.is_requeued),
            extent,
            source: request.source,
            depth: request.depth.filter(|_| outcome != Outcome::EventsMissing),
            ios,
            requeues: request.requeues,
            is_requeued: request.is_requeued,
            outcome,
            error: request
                .error
                .or(matches!(outcome, Outcome::Complete | Outcome::StartMissing).then_some(0)),
        });
    }
}

fn end_sector(extent: Extent) -> i64 {
    extent.sector.saturating_add(i64::from(extent.bytes >> 9))
}
