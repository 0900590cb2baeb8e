//! Events about bios, and the `io` rows that come of them.

use iorec_schema::event::{Action, Event, Extent};
use iorec_schema::operation::flag;

use super::Pairer;
use super::rows::{IoRow, Outcome, Sink, Steps};
use super::state::{Bio, Reference, Reports};

impl<S: Sink> Pairer<'_, S> {
    #[inline]
    pub(super) fn bio_event(&mut self, event: &Event) {
        let slot = event.id as usize;
        let is_new = !self.slots[slot].bio.is_open;
        match event.extent {
            Some(extent) if is_new => self.begin_bio(slot, extent),
            Some(extent) => self.slots[slot].bio.extent = extent,
            None if is_new => return,
            None => {}
        }
        let now_ns = Some(self.now_ns);
        let bio = &mut self.slots[slot].bio;
        match event.action {
            Action::Queue => self.queue(slot, event),
            Action::GetRequest => bio.steps.get_request_ns = bio.steps.get_request_ns.or(now_ns),
            Action::BackMerge | Action::FrontMerge => {
                bio.steps.merge_ns = bio.steps.merge_ns.or(now_ns)
            }
            Action::Remap if is_new => self.announce(slot, event),
            Action::Split if event.peer != 0 => self.split(slot, event.peer),
            Action::Trim => bio.splits += 1,
            Action::Link => self.link(slot, event.peer as usize, is_new),
            _ => {}
        }
        if S::WANTS_EVENTS {
            let bio = self.slots[slot].bio;
            self.report_event(event, bio.extent, bio.is_empty_flush, Some(self.io_id(slot)), None);
        }
        let bio = &mut self.slots[slot].bio;
        match event.action {
            Action::BioComplete => {
                (bio.steps.complete_ns, bio.error) = (now_ns, bio.error.or(event.value));
                self.end_bio(slot);
            }
            Action::ForgetBio => {
                (bio.has_lost_events, bio.open_pieces) = (true, 0);
                self.end_bio(slot);
            }
            _ => {}
        }
    }

    #[inline]
    pub(super) fn begin_bio(&mut self, slot: usize, extent: Extent) {
        let is_empty_flush = self.is_empty_flush(extent, true);
        let slot = &mut self.slots[slot];
        slot.bio = Bio {
            is_open: true,
            id: self.row_id,
            first_ns: self.now_ns,
            queued: extent,
            extent,
            is_empty_flush,
            ..Bio::default()
        };
        slot.reports = Reports::default();
    }

    #[inline]
    fn queue(&mut self, slot: usize, event: &Event) {
        let extent = self.slots[slot].bio.extent;
        let q2q_ns = if self.is_replaying { event.value } else { self.note_arrival(event, extent) };
        if event.peer != 0 {
            let parent = self.open_bio(event.peer);
            let bio = &mut self.slots[slot].bio;
            (bio.parent, bio.source) = (parent, event.source);
        }
        let bio = &mut self.slots[slot].bio;
        (bio.queue_ns, bio.q2q_ns, bio.queued, bio.is_announced) =
            (Some(self.now_ns), q2q_ns, extent, false);
        // It stands for a whole request, which may yet grow.
        bio.is_inferred |= !self.names.shows.bios;
    }

    fn announce(&mut self, slot: usize, event: &Event) {
        let parent = self.open_bio(event.peer);
        let bio = &mut self.slots[slot].bio;
        let partition = self.names.context(bio.extent.context).row.partition;
        (bio.is_announced, bio.parent) = (true, parent);
        if partition != Some(event.source.into()) {
            bio.source = event.source;
        }
    }

    fn split(&mut self, slot: usize, parent_slot: u32) {
        let parent = self.open_bio(parent_slot);
        if parent.is_some() {
            let parent = &mut self.slots[parent_slot as usize].bio;
            parent.open_pieces += 1;
            parent.splits += 1;
        }
        let piece = &mut self.slots[slot].bio;
        (piece.is_piece, piece.parent) = (true, parent);
    }

    fn open_bio(&self, slot: u32) -> Option<Reference> {
        let bio = &self.slots[slot as usize].bio;
        (slot != 0 && bio.is_open).then_some(Reference { slot, id: bio.id })
    }

    /// The slot of the bio's parent, while that is open.
    fn parent_slot(&self, bio: &Bio) -> Option<usize> {
        bio.parent
            .filter(|&parent| self.open_bio(parent.slot) == Some(parent))
            .map(|parent| parent.slot as usize)
    }

    /// The id of the `io` row that the bio is, or is a piece of.
    pub(super) fn io_id(&self, mut slot: usize) -> i64 {
        loop {
            let bio = &self.slots[slot].bio;
            match self.parent_slot(bio) {
                Some(parent) if bio.is_piece && self.slots[parent].bio.id < bio.id => slot = parent,
                _ => return bio.id,
            }
        }
    }

    /// The bio's own part is over. It is reported once its pieces are over too.
    #[inline]
    pub(super) fn end_bio(&mut self, mut slot: usize) {
        self.slots[slot].bio.has_ended = true;
        while self.slots[slot].bio.has_ended && self.slots[slot].bio.open_pieces == 0 {
            let state = &mut self.slots[slot];
            state.bio.is_open = false;
            state.bio.has_lost_events |= state.bio.first_ns <= self.gap_until_ns;
            if state.reports.below.has_reports && state.bio.steps.dispatch_ns.is_none() {
                // md sends its flushes with no remap, and their time must not pass for the host's.
                // https://github.com/gregkh/linux/blob/v6.12.122/drivers/md/md.c#L601-L612
                let flags = self.names.context(state.bio.queued.context).row.flags;
                let is_whole = flags & flag::PREFLUSH == 0 || state.reports.has_flush_clone;
                state.bio.steps.device_ns = state.reports.below.total_ns.filter(|_| is_whole);
                state.bio.steps.in_clones_ns = state.reports.in_clones.total_ns.unwrap_or(0);
            }
            if let Some(piece) = state.reports.last_piece
                && piece.complete_ns > state.bio.steps.complete_ns
            {
                state.bio.steps = piece;
            }
            if state.bio.parent.is_none() && !state.bio.is_piece {
                return self.report_bio(slot, true);
            }
            let bio = state.bio;
            let parent = self.parent_slot(&bio);
            if !bio.is_piece {
                if let Some(parent) = parent {
                    let device_ns = bio.steps.device_ns.filter(|_| !bio.has_lost_events);
                    let reports = &mut self.slots[parent].reports;
                    reports.below.add(bio.first_ns, self.now_ns, device_ns);
                    let life_ns = Some(self.now_ns - bio.first_ns);
                    reports.in_clones.add(bio.first_ns, self.now_ns, life_ns);
                    reports.has_flush_clone |=
                        self.names.context(bio.queued.context).row.flags & flag::PREFLUSH != 0;
                }
                return self.report_bio(slot, true);
            }
            let Some(parent) = parent else { return };
            self.report_piece(&bio, parent);
            slot = parent;
        }
    }

    fn report_piece(&mut self, piece: &Bio, parent: usize) {
        let parent = &mut self.slots[parent];
        if parent.reports.last_piece.is_none_or(|last| last.complete_ns <= piece.steps.complete_ns)
        {
            parent.reports.last_piece = Some(piece.steps);
        }
        let parent = &mut parent.bio;
        parent.open_pieces = parent.open_pieces.saturating_sub(1);
        parent.splits += piece.splits;
        parent.has_lost_events |= piece.has_lost_events;
        parent.error = parent.error.or(piece.error);
    }

    /// Ends the bios that a partial completion finished, though their request is still open.
    pub(super) fn end_partly_completed(&mut self) {
        for slot in 0..self.slots.len() {
            let bio = &self.slots[slot].bio;
            if bio.is_open && !bio.has_ended && bio.steps.complete_ns.is_some() {
                self.end_bio(slot);
            }
        }
    }

    pub(super) fn report_open_bio(&mut self, slot: usize, may_have_ended: bool) {
        let bio = &mut self.slots[slot].bio;
        bio.has_lost_events |= may_have_ended;
        // What an open piece is waiting for is not this bio's own request.
        if bio.open_pieces > 0 {
            bio.steps = Steps::default();
        }
        if !bio.is_piece {
            self.report_bio(slot, false);
        }
    }

    #[inline]
    fn report_bio(&mut self, slot: usize, has_ended: bool) {
        let bio = &self.slots[slot].bio;
        // A bio that was remapped and nothing more has not been queued to this device.
        if self.is_replaying || (bio.is_announced && !has_ended) {
            return;
        }
        // One that began before the CPU budget's step to lite has its Q.
        let start_ns = bio.queue_ns.or(bio.steps.dispatch_ns.filter(|_| self.names.is_lite));
        let outcome = match (has_ended, start_ns) {
            _ if bio.has_lost_events => Outcome::EventsMissing,
            (true, Some(_)) => Outcome::Complete,
            (true, None) => Outcome::StartMissing,
            (false, Some(_)) => Outcome::InFlight,
            (false, None) => Outcome::InFlightThroughout,
        };
        let is_trusted = !bio.has_lost_events;
        let row = IoRow {
            id: bio.id,
            // Only a loss ends a parent first, and then a later segment would not know it.
            parent_id: bio
                .parent
                .filter(|parent| parent.slot == 0 || self.parent_slot(bio).is_some())
                .map(|parent| parent.id),
            ts_ns: bio.queue_ns.unwrap_or(bio.first_ns),
            queue_ns: bio.queue_ns,
            q2q_ns: bio.q2q_ns.filter(|_| is_trusted),
            steps: if is_trusted { bio.steps } else { Steps::default() },
            extent: bio.queued,
            is_empty_flush: bio.is_empty_flush,
            source: bio.source,
            splits: bio.splits,
            outcome,
            error: bio.error.or((has_ended && is_trusted).then_some(0)),
            vfs_id: None,
        };
        self.sink.io(row);
    }
}
