//! The fast path, for the usual I/O: one bio in a request of its own, which succeeds.
//!
//! Each step either does just what the slow path would, or changes nothing and returns `None`.

mod unbroken;

use std::hint::select_unpredictable;

use iorec_abi::records::block::{Complete, Dispatch, GetRequest, Queue, Request, RequestStep};
use iorec_abi::{Flags, Header, Kind, RecordType, RingSlot, kind};
use iorec_schema::event::{Action, Event};
use iorec_segment::{Group, prefetch_bytes};

use super::ended::{Ended, add_io};
use super::owners::{submission, tells_all};
use super::requests::request_only_submission;
use crate::contexts::{ContextKey, Namer};
use crate::state::addresses::Addresses;
use crate::state::slots::{BioStage, FastStage, LastExtent, RequestStage, Slot};
use crate::state::submitters::{Known, Submitter};
use crate::target::Target;
use crate::tracker::{DiskState, MAX_OPEN, Tracker};

/// With so many I/Os open, their state no longer stays in the nearest cache.
const MANY_OPEN: usize = 200;
/// In records, about the time that a fetch takes.
const LOOK_AHEAD: usize = 6;

#[inline(always)]
fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

impl LastExtent {
    #[inline(always)]
    fn holds_at(&self, record: &GetRequest) -> bool {
        record.has(GetRequest::AS_QUEUED) || self.is_that_of(&record.bio)
    }

    #[inline(always)]
    fn is_that_of(&self, target: impl Into<Target>) -> bool {
        let target = target.into();
        self.extent.sector == target.sector
            && pair(self.extent.bytes, self.op_flags) == pair(target.bytes, target.op_flags)
            && self.disk == target.disk
    }
}

#[inline(always)]
fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

/// The records that are left, and the time of the last one taken.
#[derive(Clone)]
struct Cursor<'a> {
    rest: std::slice::Iter<'a, RingSlot>,
    now_ns: i64,
    offset_ns: i64,
}

impl<'a> Cursor<'a> {
    /// The next record, if it is of that kind and has none of those flags.
    #[inline(always)]
    fn peek<R: RecordType>(&self, kind: Kind<R>, without: Flags<R>) -> Option<&'a R> {
        self.rest.clone().next()?.get_without(kind, without)
    }

    /// Whether the record after so many is from that CPU. Where many CPUs are busy it hardly ever is, which
    /// a processor can predict, as it cannot the kind.
    #[inline(always)]
    fn is_from(&self, skipped: usize, header: Header) -> bool {
        self.rest.as_slice().get(skipped).is_some_and(|slot| slot.header.cpu() == header.cpu())
    }

    /// Whether the next records may be two whole I/Os that have so many each. One alone is not worth it.
    #[inline(always)]
    fn has_series(&self, records: usize) -> bool {
        let Some([.., sent, end]) = self.rest.as_slice().get(..records) else { return false };
        let (sent, end) = (sent.get(kind::DISPATCH), end.get(kind::COMPLETE));
        sent.zip(end).is_some_and(|(sent, end)| sent.request.address == end.request.address)
            && self.rest.as_slice().get(2 * records - 1).is_some_and(|last| last.is(kind::COMPLETE))
    }

    /// Moves past the next record, which has this time and header, and begins its row.
    #[inline(always)]
    fn take(&mut self, ts_ns: u64, header: Header, action: Action, id: u32) -> Event {
        self.rest.next();
        self.now_ns = (ts_ns as i64).wrapping_add(self.offset_ns).max(self.now_ns);
        Event::new(self.now_ns, action, header.cpu(), id)
    }

    /// Lends a copy to a function that is not inlined, so that this one can stay in registers.
    #[inline(always)]
    fn lend(&mut self, take: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let mut copy = self.clone();
        take(&mut copy).map(|()| *self = copy)
    }
}

/// An I/O on the fast path, with the group that has room for its next rows.
struct Io<'a> {
    id: u32,
    slot: &'a mut Slot,
    rows: &'a mut Group,
}

impl Io<'_> {
    #[inline(always)]
    fn place(&mut self, record: &GetRequest, cursor: &mut Cursor<'_>) {
        let row = cursor.take(record.ts_ns, record.header, Action::GetRequest, self.id);
        let slot = &mut *self.slot;
        (slot.fast_stage, slot.bio_stage) = (FastStage::Placed, BioStage::Placed);
        slot.placed_ns = row.ts_ns;
        self.rows.push(row);
    }

    /// The request takes the id of its bio.
    #[inline(always)]
    fn begin_request(&mut self, address: u64, requests: &mut Addresses) -> Option<()> {
        require(requests.lacks(address))?;
        requests.insert(address, self.id);
        let slot = &mut *self.slot;
        (slot.holds, slot.request, slot.first_bio) = (2, self.id, self.id);
        (slot.last_request, slot.request_address) = (slot.bio, address);
        Some(())
    }

    #[inline(always)]
    fn dispatch(
        &mut self,
        record: &Dispatch,
        cursor: &mut Cursor<'_>,
        disk: &mut DiskState,
        gaps: u32,
    ) {
        let row = cursor.take(record.ts_ns, record.header, Action::Dispatch, self.id);
        let slot = &mut *self.slot;
        (slot.fast_stage, slot.request_stage) = (FastStage::Dispatched, RequestStage::Dispatched);
        (slot.counted_in, slot.since_ns) = (gaps, row.ts_ns);
        disk.driver.take(row.ts_ns);
        self.rows.push(Event { value: Some(disk.driver.depth.into()), ..row });
    }
}

impl<N: Namer> Tracker<N> {
    /// Takes records for as long as they fit the fast path, and returns how many that was.
    /// `offset_ns` leads from their clock to the run's.
    #[inline(always)]
    pub fn push_fast(&mut self, slots: &[RingSlot], offset_ns: i64) -> usize {
        match self.slots.in_use() >= MANY_OPEN {
            true => self.take_fast::<true>(slots, offset_ns),
            false => self.take_fast::<false>(slots, offset_ns),
        }
    }

    /// The table in which a step's bio or request is looked up first.
    #[inline(always)]
    fn table_for(&self, record: &RingSlot) -> &Addresses {
        let is_of_bio = record.is(kind::QUEUE) | record.is(kind::GET_REQUEST);
        select_unpredictable(is_of_bio, &self.bios, &self.requests)
    }

    /// Fetches a later record's entry, and the slot of one whose entry has arrived by now.
    #[inline(always)]
    fn look_ahead(&self, records: &[RingSlot]) {
        if let Some([.., last]) = records.get(..3 * LOOK_AHEAD) {
            let (nearer, further) = (&records[LOOK_AHEAD], &records[2 * LOOK_AHEAD]);
            prefetch_bytes(last, size_of::<RingSlot>());
            self.table_for(further).expect(further.first_address());
            self.slots.expect(self.table_for(nearer).likely_id(nearer.first_address()));
        }
    }

    #[inline(never)]
    fn take_fast<const IS_CROWDED: bool>(&mut self, slots: &[RingSlot], offset_ns: i64) -> usize {
        // No step of the fast path changes any of these for the worse.
        if self.waits.has_any
            || self.now_ns <= self.gap_until_ns
            || self.slots.in_use() + slots.len() >= MAX_OPEN
        {
            return 0;
        }
        let cursor = &mut Cursor { rest: slots.iter(), now_ns: self.now_ns, offset_ns };
        while let Some(slot) = cursor.rest.clone().next() {
            if IS_CROWDED {
                self.look_ahead(cursor.rest.as_slice());
            }
            let outcome = if let Some(record) = slot.get_without(kind::COMPLETE, Flags::ALL) {
                self.complete_fast(record, cursor)
            } else if let Some(record) = slot.get(kind::QUEUE) {
                self.queue_fast(record, cursor)
            } else if let Some(record) = slot.get(kind::DISPATCH) {
                match record.has(Dispatch::REQUEST_ONLY) {
                    true => self.dispatch_request_only(record, cursor),
                    false => self.dispatch_fast(record, cursor),
                }
            } else if let Some(record) = slot.get(kind::GET_REQUEST) {
                self.place_fast(record, cursor)
            } else {
                slot.get(kind::INSERT).and_then(|record| self.insert_fast(record, cursor))
            };
            if outcome.is_none() {
                break;
            }
        }
        let taken = slots.len() - cursor.rest.len();
        self.now_ns = cursor.now_ns;
        self.cpu = slots[..taken].last().map_or(self.cpu, |slot| slot.header.cpu());
        taken
    }

    /// The submitter's context. `key` is asked only about one that is not among the recent.
    #[inline(always)]
    fn recall(
        &mut self,
        hash: u32,
        submitter: Submitter,
        key: impl FnOnce() -> Option<ContextKey>,
    ) -> Option<Known> {
        if let Some(known) = self.submitters.get(hash, &submitter) {
            return Some(known);
        }
        let known = self.learn(key)?;
        self.submitters.insert(hash, submitter, known);
        Some(known)
    }

    /// Numbering a context changes no result, as the slow path would do it next.
    #[inline(never)]
    fn learn(&mut self, key: impl FnOnce() -> Option<ContextKey>) -> Option<Known> {
        let key = key().filter(|key| {
            !self.parents.watches(key.disk) && !self.silent_volumes.concern(key.disk)
        })?;
        let context = self.contexts.number(&key, &self.namer);
        self.disk_mut(context);
        let entry = self.contexts.get(context);
        let known = Known { context, disk_index: entry.disk_index };
        (!entry.is_passthrough && !entry.wants_preflush).then_some(known)
    }

    #[inline(always)]
    fn queue_fast(&mut self, record: &Queue, cursor: &mut Cursor<'_>) -> Option<()> {
        let Queue { header, cgroup, bio, file, task, .. } = record;
        require(self.bios.lacks(bio.address))?;
        let submitter = [
            pair(bio.op_flags, bio.disk),
            bio.partition.into(),
            pair(header.kind_and_flags(), *cgroup),
            pair(task.tid, task.pid),
            task.comm[0],
            task.comm[1],
            *file,
        ];
        let key = || tells_all(record).then(|| submission(record));
        let known @ Known { context, disk_index } = self.recall(
            task.tid ^ bio.disk << 8 ^ bio.op_flags << 24 ^ *file as u32,
            submitter,
            key,
        )?;
        let disk = self.disks.get(disk_index as usize)?;
        require(disk.last_queue_is_here && disk.last_queue_ns > self.gap_until_ns.max(0))?;
        if cursor.is_from(1, *header)
            && cursor.has_series(4)
            && cursor.lend(|it| self.unbroken_from_queue(record, known, it)).is_some()
        {
            return Some(());
        }
        let disk = self.disks.get_mut(disk_index as usize)?;
        let first_row = self.rows.end();
        let rows = self.rows.room_for(3)?;
        let (id, slot) = self.slots.reuse()?;

        let row = cursor.take(record.ts_ns, *header, Action::Queue, id);
        let last = LastExtent::new(bio.into(), context);
        self.bios.insert(bio.address, id);
        rows.push(Event { extent: Some(last.extent), ..row });
        *slot = Slot {
            holds: 1,
            first_row,
            first_ts_ns: row.ts_ns,
            bio_stage: BioStage::Queued,
            bio_address: bio.address,
            was_queued: true,
            queued_ns: row.ts_ns,
            queued_bytes: bio.bytes,
            bio: last,
            q2q_ns: row.ts_ns - std::mem::replace(&mut disk.last_queue_ns, row.ts_ns),
            fast_stage: FastStage::Queued,
            disk_index,
            ..Slot::default()
        };

        // Its next steps mostly follow at once, and then need no looking up.
        let mut io = Io { id, slot, rows };
        if cursor.is_from(0, *header)
            && let Some(next) = cursor.peek(kind::GET_REQUEST, Flags::NONE)
            && next.bio.address == bio.address
            && last.holds_at(next)
        {
            io.place(next, cursor);
            if let Some(next) =
                cursor.peek(kind::DISPATCH, Dispatch::REQUEST_ONLY | Dispatch::HAS_LINKS)
                && next.request.first_bio == bio.address
                && last.is_that_of(&next.request)
                && io.begin_request(next.request.address, &mut self.requests).is_some()
            {
                io.dispatch(next, cursor, disk, self.gaps);
            }
        }
        Some(())
    }

    #[inline(always)]
    fn place_fast(&mut self, record: &GetRequest, cursor: &mut Cursor<'_>) -> Option<()> {
        let id = self.bios.get(record.bio.address)?;
        let mut io = Io { id, slot: self.slots.get_mut(id)?, rows: self.rows.room_for(1)? };
        require(io.slot.fast_stage == FastStage::Queued && io.slot.bio.holds_at(record))?;
        io.place(record, cursor);
        Some(())
    }

    #[inline(always)]
    fn insert_fast(&mut self, record: &RequestStep, cursor: &mut Cursor<'_>) -> Option<()> {
        let (Io { id, slot, rows }, _) = self.waiting_fast(&record.request)?;
        (slot.fast_stage, slot.request_stage) = (FastStage::Inserted, RequestStage::Waiting);
        rows.push(cursor.take(record.ts_ns, record.header, Action::Insert, id));
        Some(())
    }

    #[inline(always)]
    fn dispatch_fast(&mut self, record: &Dispatch, cursor: &mut Cursor<'_>) -> Option<()> {
        require(!record.has(Dispatch::HAS_LINKS))?;
        let gaps = self.gaps;
        let (mut io, disk) = self.waiting_fast(&record.request)?;
        io.dispatch(record, cursor, disk, gaps);
        Some(())
    }

    /// Finds or begins the request of an insert or a dispatch, whose row must then follow.
    #[inline(always)]
    fn waiting_fast(&mut self, request: &Request) -> Option<(Io<'_>, &mut DiskState)> {
        let id = self.bios.get(request.first_bio)?;
        let mut io = Io { id, slot: self.slots.get_mut(id)?, rows: self.rows.room_for(1)? };
        let disk = self.disks.get_mut(io.slot.disk_index as usize)?;
        require(io.slot.bio.is_that_of(request))?;
        match io.slot.fast_stage {
            FastStage::Placed => io.begin_request(request.address, &mut self.requests)?,
            FastStage::Inserted => require(io.slot.request_address == request.address)?,
            _ => return None,
        }
        Some((io, disk))
    }

    #[inline(always)]
    fn dispatch_request_only(&mut self, record: &Dispatch, cursor: &mut Cursor<'_>) -> Option<()> {
        let Dispatch { header, cgroup, request, partition, .. } = record;
        require(
            request.first_bio != 0
                && !record.has(Dispatch::HAS_LINKS)
                && self.requests.lacks(request.address)
                && self.bios.lacks(request.first_bio),
        )?;
        let submitter = [
            pair(request.op_flags, request.disk),
            (*partition).into(),
            pair(header.kind_and_flags(), *cgroup),
            0,
            0,
            0,
            0,
        ];
        let key = || Some(request_only_submission(record));
        let known @ Known { context, disk_index } =
            self.recall(cgroup ^ request.disk << 16 ^ request.op_flags << 24, submitter, key)?;
        if cursor.has_series(2)
            && cursor.lend(|it| self.unbroken_from_dispatch(record, known, it)).is_some()
        {
            return Some(());
        }
        let disk = self.disks.get_mut(disk_index as usize)?;
        let first_row = self.rows.end();
        let rows = self.rows.room_for(2)?;
        let (id, slot) = self.slots.reuse()?;

        let row = cursor.take(record.ts_ns, *header, Action::Dispatch, id);
        let last = LastExtent::new(request.into(), context);
        *slot = Slot {
            holds: 2,
            first_row,
            first_ts_ns: row.ts_ns,
            bio_stage: BioStage::Placed,
            queued_ns: row.ts_ns,
            queued_bytes: request.bytes,
            bio: last,
            request: id,
            request_stage: RequestStage::Dispatched,
            request_address: request.address,
            last_request: last,
            first_bio: id,
            counted_in: self.gaps,
            since_ns: row.ts_ns,
            fast_stage: FastStage::Dispatched,
            disk_index,
            ..Slot::default()
        };
        self.requests.insert(request.address, id);
        disk.driver.take(row.ts_ns);
        rows.push(Event { action: Action::Link, extent: Some(last.extent), peer: id, ..row });
        rows.push(Event { value: Some(disk.driver.depth.into()), ..row });
        Some(())
    }

    #[inline(always)]
    fn complete_fast(&mut self, record: &Complete, cursor: &mut Cursor<'_>) -> Option<()> {
        let request = &record.request;
        require(record.status == 0 && request.bytes != 0)?;
        let id = self.requests.get(request.address)?;
        let slot = self.slots.get_mut(id)?;
        let disk = self.disks.get_mut(slot.disk_index as usize)?;
        require(
            slot.fast_stage == FastStage::Dispatched
                && slot.counted_in == self.gaps
                && slot.bio.is_that_of(request)
                && request.first_bio != 0
                && (slot.bio_address == request.first_bio
                    || (slot.bio_address == 0 && self.bios.lacks(request.first_bio))),
        )?;
        let rows = self.rows.room_for(1)?;

        let row = cursor.take(record.ts_ns, record.header, Action::Complete, id);
        rows.push(row);
        let (context, now_ns) = (slot.bio.extent.context, row.ts_ns);
        let sums = self.sums.of(context, 0);
        disk.driver.finish(slot.since_ns, now_ns, sums);
        self.requests.remove(request.address);
        self.bios.remove(request.first_bio);
        (slot.holds, slot.bio_stage, slot.request_stage) =
            (0, BioStage::Absent, RequestStage::Ended);
        (slot.fast_stage, slot.bio_address, slot.first_bio) = (FastStage::Off, 0, 0);
        if slot.queued_ns > self.gap_until_ns {
            let (latency_ns, queue_ns) = (now_ns - slot.queued_ns, slot.since_ns - slot.queued_ns);
            self.totals.count(context, 0, slot.queued_bytes, latency_ns);
            add_io(sums, slot, latency_ns, queue_ns);
            if latency_ns > disk.notable_ns {
                let served_ns = now_ns - slot.since_ns;
                let ended = Ended { flags: 0, queue_ns, served_ns, error: 0 };
                self.note_notable(id, ended, now_ns);
            }
        }
        self.slots.free(id);
        Some(())
    }
}

#[cfg(test)]
mod tests;
