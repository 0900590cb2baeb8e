//! Pairs a segment's events into I/Os and requests, by id.
//!
//! A segment needs no other: its `open` rows are replayed first, silently, and each I/O is
//! reported by the segment in which it ends. So segments pair in parallel, and the result does not
//! depend on where they were cut.

mod bios;
mod plain;
mod requests;
pub mod rows;
mod state;
#[cfg(test)]
mod tests;

use std::ops::ControlFlow;

use iorec_schema::event::{Action, Event, Extent};
use iorec_schema::operation::{self, flag};
use iorec_schema::rows::Context;
use iorec_segment::ReadError;
use rustc_hash::{FxHashMap, FxHashSet};

use self::rows::{EventRow, IoRow, Sink};
use self::state::{Plain, Slot};
use crate::model::recording::WorkUnit;
use crate::model::recording::names::Names;
use crate::time::Period;

/// Raise this whenever the same segments would give other values in a column of `io`, so that
/// queries pair an older export again. `query/tests/promises/pairing.rs` fails until it is raised.
pub const PAIRING_VERSION: u32 = 3;

/// Their rows stay in the processor's cache while each column is made.
const EVENTS_AT_ONCE: i64 = 1 << 13;

/// Pairs one segment. `deliver` is offered the sink now and then, and at the end.
pub fn pair_segment<S: Sink + Default>(
    unit: &WorkUnit,
    deliver: impl FnMut(&mut S, &Names) -> ControlFlow<()>,
) -> Result<ControlFlow<()>, ReadError> {
    pair_into(unit, &Names::read(&unit.segment)?, S::default(), deliver)
}

/// The same for a caller that has the segment's names, and a sink of its own.
pub fn pair_into<S: Sink>(
    WorkUnit { segment, next, .. }: &WorkUnit,
    names: &Names,
    sink: S,
    mut deliver: impl FnMut(&mut S, &Names) -> ControlFlow<()>,
) -> Result<ControlFlow<()>, ReadError> {
    let (files, mut pairer) = (&segment.files, Pairer::new(names, sink));
    for open in files.open_events(names.contexts.len())? {
        pairer.push_unusual(segment.id_base + open.row, &open.event);
    }
    pairer.is_replaying = false;

    let (mut id, mut now_ns) = (segment.id_base + files.marker.first_row, pairer.now_ns);
    let mut reader = files.events(names.contexts.len())?;
    reader.iter_mut().for_each(|reader| reader.reads_cpus = S::WANTS_EVENTS);
    while let Some(reader) = &mut reader
        && let Some(events) = reader.next_group()?
    {
        for event in events {
            if S::WANTS_EVENTS || pairer.push_plain(id, &event).is_none() {
                // A copy, so that the usual event need never be in memory.
                pairer.push_unusual(id, &{ event });
            }
            (id, now_ns) = (id + 1, event.ts_ns);
            if id % EVENTS_AT_ONCE == 0 && deliver(&mut pairer.sink, names).is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
    }

    match next {
        Some(next) if next.files.marker.sequence == files.marker.sequence + 1 => {}
        Some(after_hole) => {
            let contexts = after_hole.files.rows::<Context>()?.len();
            let carried = after_hole.files.open_events(contexts)?;
            pairer.finish(
                now_ns,
                Some(&carried.iter().map(|open| segment.id_base + open.row).collect()),
            );
        }
        None => pairer.finish(now_ns, None),
    }
    Ok(deliver(&mut pairer.sink, names))
}

/// Whether the table `io` has it, for that period.
#[inline(always)]
pub fn is_in_table(io: &IoRow, names: &Names, period: Period) -> bool {
    let ts_ns = io.ts_ns.saturating_add(names.wall_drift_ns);
    let is_own = names.has_own_io && names.context(io.extent.context).is_of_recorder();
    period.touches(ts_ns, ts_ns) && !is_own
}

/// Visits what the table `io` has of the segment and the period.
pub fn each_io(
    unit: &WorkUnit,
    names: &Names,
    period: Period,
    visit: impl FnMut(&IoRow),
) -> Result<(), ReadError> {
    struct Visitor<'a, F>(&'a Names, Period, F);
    impl<F: FnMut(&IoRow)> Sink for Visitor<'_, F> {
        #[inline(always)]
        fn io(&mut self, io: IoRow) {
            let Self(names, period, visit) = self;
            if is_in_table(&io, names, *period) {
                visit(&io);
            }
        }
    }
    pair_into(unit, names, Visitor(names, period, visit), |_, _| ControlFlow::Continue(()))
        .map(drop)
}

struct Pairer<'a, S> {
    names: &'a Names,
    sink: S,
    is_replaying: bool,
    slots: Vec<Slot>,
    /// By id too.
    plain: Vec<Plain>,
    /// By context, the first with its disk. By that, the time of the disk's last Q in this segment.
    disks: Vec<usize>,
    last_queue_ns: Vec<i64>,
    /// Whatever began by this time and is still open has crossed a gap.
    gap_until_ns: i64,
    /// Whatever began by this time may have had its completion skipped.
    skip_until_ns: i64,
    now_ns: i64,
    /// The stable id of the event in hand, which becomes that of whatever it begins.
    row_id: i64,
}

impl<'a, S: Sink> Pairer<'a, S> {
    fn new(names: &'a Names, sink: S) -> Self {
        let mut firsts = FxHashMap::default();
        let disks = names.contexts.iter().enumerate();
        Self {
            names,
            sink,
            is_replaying: true,
            slots: Vec::new(),
            plain: Vec::new(),
            disks: disks.map(|(at, it)| *firsts.entry(it.row.disk).or_insert(at)).collect(),
            last_queue_ns: vec![i64::MIN; names.contexts.len()],
            gap_until_ns: i64::MIN,
            skip_until_ns: i64::MIN,
            now_ns: 0,
            row_id: 0,
        }
    }

    /// Returns the time since the disk's previous Q.
    #[inline(always)]
    fn note_arrival(&mut self, event: &Event, extent: Extent) -> Option<i64> {
        let last_ns = &mut self.last_queue_ns[self.disks[extent.context as usize]];
        let previous_ns = std::mem::replace(last_ns, event.ts_ns);
        event.value.or((previous_ns > self.gap_until_ns).then(|| event.ts_ns - previous_ns))
    }

    #[inline(never)]
    fn push_unusual(&mut self, row_id: i64, event: &Event) {
        let highest = event.id.max(event.peer) as usize;
        if highest >= self.slots.len() {
            self.slots.resize(highest + 1, Slot::default());
            self.plain.resize(highest + 1, Plain::default());
        }
        if !S::WANTS_EVENTS {
            self.move_to_slot(event.id);
            self.move_to_slot(event.peer);
        }
        self.push_to_slots(row_id, event);
    }

    fn push_to_slots(&mut self, row_id: i64, event: &Event) {
        (self.row_id, self.now_ns) = (row_id, event.ts_ns);
        match event.action {
            Action::Gap => self.gap_until_ns = self.gap_until_ns.max(event.loss_end_ns()),
            Action::Skip => self.skip_until_ns = self.skip_until_ns.max(event.loss_end_ns()),
            Action::Cancel => self.slots[event.id as usize] = Slot::default(),
            Action::RepeatComplete
            | Action::Plug
            | Action::Unplug
            | Action::SleepUnplug
            | Action::TagWait => {
                if let Some(extent) = event.extent {
                    self.report_event(event, extent, false, None, None);
                }
            }
            Action::Remap
            | Action::Queue
            | Action::GetRequest
            | Action::BackMerge
            | Action::FrontMerge
            | Action::Split
            | Action::Trim
            | Action::Link
            | Action::BioComplete
            | Action::ForgetBio => self.bio_event(event),
            Action::NewRequest
            | Action::RequestRemap
            | Action::Insert
            | Action::Dispatch
            | Action::Requeue
            | Action::RequestMerge
            | Action::FlushWait
            | Action::PartialComplete
            | Action::DataComplete
            | Action::Complete
            | Action::UnsentComplete
            | Action::FailedOver
            | Action::ForgetRequest => self.request_event(event),
        }
    }

    /// Reports what is still open. If segments are missing after this one, `carried` holds the ids
    /// that the next readable one takes up; everything else ended unseen.
    fn finish(&mut self, now_ns: i64, carried: Option<&FxHashSet<i64>>) {
        (0..self.slots.len()).for_each(|slot| self.move_to_slot(slot as u32));
        self.now_ns = now_ns;
        let doubt_until_ns =
            if carried.is_some() { i64::MAX } else { self.gap_until_ns.max(self.skip_until_ns) };
        let is_ours = |id| carried.is_none_or(|carried| !carried.contains(&id));
        for slot in 0..self.slots.len() {
            let request = self.slots[slot].request;
            if request.is_open {
                self.report_open_request(
                    slot,
                    request.first_ns <= doubt_until_ns,
                    is_ours(request.id),
                );
            }
        }
        if carried.is_none() {
            self.end_partly_completed();
        }
        for slot in 0..self.slots.len() {
            let bio = self.slots[slot].bio;
            if bio.is_open && is_ours(bio.id) {
                self.report_open_bio(slot, bio.first_ns <= doubt_until_ns);
            }
        }
    }

    #[inline]
    fn report_event(
        &mut self,
        event: &Event,
        extent: Extent,
        is_empty_flush: bool,
        io_id: Option<i64>,
        request_id: Option<i64>,
    ) {
        if S::WANTS_EVENTS && !self.is_replaying {
            self.sink.event(EventRow {
                id: self.row_id,
                event: *event,
                extent,
                is_empty_flush,
                io_id,
                request_id,
            });
        }
    }

    /// A request has lost its preflush flag by the time that it is seen, hence `needs_flag`.
    /// <https://github.com/gregkh/linux/blob/v6.12.122/block/blk-flush.c#L415>
    #[inline]
    fn is_empty_flush(&self, extent: Extent, needs_flag: bool) -> bool {
        extent.bytes == 0 && {
            let context = &self.names.context(extent.context).row;
            context.op == operation::WRITE && (!needs_flag || context.flags & flag::PREFLUSH != 0)
        }
    }
}
