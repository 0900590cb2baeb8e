//! The usual I/O: one bio in a request of its own, which succeeds. It needs a fraction of a slot.
//!
//! At any other event that concerns it, its steps so far are replayed into its slot.

use iorec_schema::event::{Action, Event, Extent};

use super::Pairer;
use super::rows::{IoRow, Outcome, RequestRow, Sink, Steps};
use super::state::{Plain, PlainStage as Stage};

impl<S: Sink> Pairer<'_, S> {
    /// `None`, with nothing changed, if the event is no step of such an I/O.
    #[inline(always)]
    pub(super) fn push_plain(&mut self, row_id: i64, event: &Event) -> Option<()> {
        let (now_ns, io) = (event.ts_ns, self.plain.get_mut(event.id as usize)?);
        if let Some(extent) = event.extent {
            return self.begin_plain(row_id, event, extent);
        }
        if io.stage < Stage::Queued || now_ns < io.last_ns {
            return None;
        }
        match event.action {
            Action::GetRequest if io.stage == Stage::Queued => {
                (io.stage, io.get_request_ns) = (Stage::Placed, Some(now_ns))
            }
            Action::Insert if io.stage < Stage::Inserted => {
                (io.stage, io.insert_ns) = (Stage::Inserted, Some(now_ns))
            }
            Action::Dispatch if io.stage < Stage::Dispatched => {
                (io.stage, io.depth) = (Stage::Dispatched, event.value);
                if !io.was_queued {
                    io.places[0] = self.sink.io_begins(io.extent.context, now_ns);
                }
                io.places[1] = self.sink.request_begins(io.extent.context, now_ns);
            }
            Action::Complete
                if io.stage == Stage::Dispatched
                    && event.value.is_none()
                    && io.first_ns > self.gap_until_ns =>
            {
                io.stage = Stage::Absent;
                io.report(now_ns, self.names.is_lite, &mut self.sink);
            }
            _ => return None,
        }
        io.last_ns = now_ns;
        Some(())
    }

    #[inline(always)]
    fn begin_plain(&mut self, id: i64, event: &Event, extent: Extent) -> Option<()> {
        let (slot, was_queued) = (event.id as usize, event.action == Action::Queue);
        let is_free = match self.plain[slot].stage {
            Stage::Absent => true,
            Stage::InSlot => !self.slots[slot].bio.is_open && !self.slots[slot].request.is_open,
            _ => false,
        };
        let is_start = if was_queued {
            event.peer == 0
        } else {
            event.action == Action::Link && event.peer == event.id
        };
        if !is_free || !is_start || slot == 0 || extent.bytes == 0 {
            return None;
        }
        let place = was_queued.then(|| self.sink.io_begins(extent.context, event.ts_ns));
        self.plain[slot] = Plain {
            places: [place.flatten(), None],
            stage: if was_queued { Stage::Queued } else { Stage::Placed },
            was_queued,
            id,
            first_ns: event.ts_ns,
            last_ns: event.ts_ns,
            q2q_ns: if was_queued { self.note_arrival(event, extent) } else { None },
            extent,
            ..Plain::default()
        };
        Some(())
    }

    /// For before anything else looks at the slot.
    pub(super) fn move_to_slot(&mut self, slot: u32) {
        let io = self.plain[slot as usize];
        self.plain[slot as usize].stage = Stage::InSlot;
        if io.stage < Stage::Queued {
            return;
        }
        let step = |action, ts_ns| Event::new(ts_ns, action, 0, slot);
        let first = match io.was_queued {
            true => Event { value: io.q2q_ns, ..step(Action::Queue, io.first_ns) },
            false => Event { peer: slot, ..step(Action::Link, io.first_ns) },
        };
        let dispatch = Event { value: io.depth, ..step(Action::Dispatch, io.last_ns) };
        let steps = [
            Some(Event { extent: Some(io.extent), ..first }),
            io.get_request_ns.map(|ts_ns| step(Action::GetRequest, ts_ns)),
            io.insert_ns.map(|ts_ns| step(Action::Insert, ts_ns)),
            (io.stage == Stage::Dispatched).then_some(dispatch),
        ];
        let was_replaying = std::mem::replace(&mut self.is_replaying, true);
        steps.iter().flatten().for_each(|event| self.push_to_slots(io.id, event));
        self.is_replaying = was_replaying;
    }
}

impl Plain {
    #[inline(always)]
    fn report(&self, end_ns: i64, is_lite: bool, sink: &mut impl Sink) {
        let Self { id, extent, last_ns: dispatch_ns, .. } = *self;
        let d2c_ns = end_ns.checked_sub(dispatch_ns);
        let io = IoRow {
            id,
            parent_id: None,
            ts_ns: self.first_ns,
            queue_ns: self.was_queued.then_some(self.first_ns),
            q2q_ns: self.q2q_ns,
            steps: Steps {
                get_request_ns: self.get_request_ns,
                insert_ns: self.insert_ns,
                dispatch_ns: Some(dispatch_ns),
                complete_ns: Some(end_ns),
                device_ns: d2c_ns,
                request_id: Some(id),
                ..Steps::default()
            },
            extent,
            is_empty_flush: false,
            source: 0,
            splits: 0,
            outcome: if is_lite || self.was_queued {
                Outcome::Complete
            } else {
                Outcome::StartMissing
            },
            error: Some(0),
            vfs_id: None,
        };
        let request = RequestRow {
            id,
            parent_id: None,
            ts_ns: dispatch_ns,
            d2c_ns,
            extent,
            source: 0,
            depth: self.depth,
            ios: 1,
            requeues: 0,
            is_requeued: false,
            outcome: Outcome::Complete,
            error: Some(0),
        };
        sink.usual(io, request, self.places);
    }
}
