//! A short way for the usual I/O: one bio in a request of its own, which succeeds.
//!
//! Each step either does just what the general one would, or changes nothing and returns `None`.

use iorec_schema::event::{Action, Event, Extent};
use iorec_schema::probe::{Content, Record, flag, kind};

use super::addresses::Addresses;
use super::alarms::AlarmKind;
use super::owners::submission;
use super::requests::lone_submission;
use super::slots::{BioStage, LastExtent, Plain, RequestStage, Slot};
use super::{DiskState, MAX_OPEN, Tracker};
use crate::contexts::{ContextKey, Namer};
use crate::event_rows::Group;

const RECENT_ENTRIES: usize = 1 << 8;

/// The words of a record that decide its context.
type Submitter = [u64; 7];

/// The contexts of recent submitters, which spares building and hashing a key.
pub struct Recent(Box<[Known; RECENT_ENTRIES]>);

#[derive(Clone, Copy, Default)]
struct Known {
    /// All zero in an unused entry. A submitter has the kind of its record.
    submitter: Submitter,
    context: u32,
    disk_index: u32,
}

impl Recent {
    pub fn new() -> Self {
        Self(Box::new([Known::default(); RECENT_ENTRIES]))
    }

    pub fn clear(&mut self) {
        self.0.fill(Known::default());
    }
}

#[inline(always)]
fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

impl LastExtent {
    #[inline(always)]
    fn of(record: &Record, context: u32) -> Self {
        let extent = Extent { sector: record.sector as i64, bytes: record.bytes, context };
        Self { extent, op_flags: record.op_flags, disk: record.disk }
    }

    #[inline(always)]
    fn is_that_of(&self, record: &Record) -> bool {
        self.extent.sector == record.sector as i64
            && self.extent.bytes == record.bytes
            && pair(self.op_flags, self.disk) == pair(record.op_flags, record.disk)
    }
}

#[inline(always)]
fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

/// The records that are left, and the time of the last one taken.
struct Cursor<'a> {
    rest: std::slice::Iter<'a, Record>,
    now_ns: i64,
    offset_ns: i64,
}

impl<'a> Cursor<'a> {
    /// The next record, if it is of that kind and has none of those flags.
    #[inline(always)]
    fn peek(&self, kind: u8, without: u8) -> Option<&'a Record> {
        let mask = Record::header(u8::MAX, without, 0);
        self.rest.clone().next().filter(|record| record.header & mask == u32::from(kind))
    }

    /// Moves past `record`, which is the next, and begins its row.
    #[inline(always)]
    fn take(&mut self, record: &Record, action: Action, id: u32) -> Event {
        self.rest.next();
        self.now_ns = (record.ts_ns as i64).wrapping_add(self.offset_ns).max(self.now_ns);
        Event::new(self.now_ns, action, record.cpu(), id)
    }
}

/// A plain I/O, with the group that has room for its next rows.
struct Io<'a> {
    id: u32,
    slot: &'a mut Slot,
    rows: &'a mut Group,
}

impl Io<'_> {
    #[inline(always)]
    fn place(&mut self, record: &Record, cursor: &mut Cursor<'_>) {
        let (row, slot) = (cursor.take(record, Action::GetRequest, self.id), &mut *self.slot);
        (slot.plain, slot.bio_stage, slot.placed_ns) = (Plain::Placed, BioStage::Placed, row.ts_ns);
        self.rows.push(row);
    }

    /// The request takes the id of its bio.
    #[inline(always)]
    fn begin_request(&mut self, record: &Record, requests: &mut Addresses) -> Option<()> {
        require(requests.is_vacant(record.object))?;
        requests.fill_vacancy(record.object, self.id);
        let slot = &mut *self.slot;
        (slot.holds, slot.request, slot.first_bio) = (2, self.id, self.id);
        (slot.last_request, slot.request_address) = (slot.bio, record.object);
        Some(())
    }

    #[inline(always)]
    fn dispatch(&mut self, row: Event, disk: &mut DiskState, gaps: u32) {
        let slot = &mut *self.slot;
        (slot.plain, slot.request_stage) = (Plain::Dispatched, RequestStage::Dispatched);
        (slot.counted_in, slot.since_ns) = (gaps, row.ts_ns);
        disk.depth += 1;
        self.rows.push(Event { value: Some(disk.depth.into()), ..row });
    }
}

impl<N: Namer> Tracker<N> {
    /// Takes records for as long as they are plain, and returns how many that was. `offset_ns`
    /// leads from their clock to the run's.
    #[inline(never)]
    pub fn push_plain(&mut self, records: &[Record], offset_ns: i64) -> usize {
        // No plain record changes any of these for the worse.
        if self.waits.has_any
            || self.now_ns <= self.gap_until_ns
            || self.slots.in_use() + records.len() >= MAX_OPEN
        {
            return 0;
        }
        let cursor = &mut Cursor { rest: records.iter(), now_ns: self.now_ns, offset_ns };
        while let Some(record) = cursor.rest.clone().next() {
            let outcome = match record.kind() {
                _ if cursor.peek(kind::COMPLETE, !flag::LAP).is_some() => {
                    self.complete_plain(record, cursor)
                }
                _ if cursor.peek(kind::QUEUE, 0).is_some() => self.queue_plain(record, cursor),
                kind::DISPATCH if record.has(flag::LONE) => self.dispatch_lone(record, cursor),
                kind::GET_REQUEST => self.place_plain(record, cursor),
                kind::INSERT | kind::DISPATCH => self.advance_plain(record, cursor),
                _ => None,
            };
            if outcome.is_none() {
                break;
            }
        }
        let taken = records.len() - cursor.rest.len();
        self.now_ns = cursor.now_ns;
        self.cpu = records[..taken].last().map_or(self.cpu, Record::cpu);
        taken
    }

    /// The context and the disk's index.
    #[inline(always)]
    fn recall(
        &mut self,
        record: &Record,
        task: [u64; 4],
        key: fn(&Record) -> Option<ContextKey>,
    ) -> Option<(u32, u32)> {
        let kind_and_flags = record.header & 0xffff & !(u32::from(flag::LAP) << 8);
        let [ids, comm, more_comm, file] = task;
        let submitter = [
            pair(record.op_flags, record.disk),
            pair(record.partition, record.detail),
            kind_and_flags.into(),
            ids,
            comm,
            more_comm,
            file,
        ];
        let position =
            (ids as u32 ^ record.detail << 1 ^ record.op_flags) as usize % RECENT_ENTRIES;
        let known = &self.recent.0[position];
        if (0..submitter.len()).all(|word| known.submitter[word] == submitter[word]) {
            return Some((known.context, known.disk_index));
        }
        let (context, disk_index) = self.learn(record, key)?;
        self.recent.0[position] = Known { submitter, context, disk_index };
        Some((context, disk_index))
    }

    /// Numbering a context changes no result, as the general way would do it next.
    #[inline(never)]
    fn learn(
        &mut self,
        record: &Record,
        key: fn(&Record) -> Option<ContextKey>,
    ) -> Option<(u32, u32)> {
        require(!self.parents.watches(record.disk))?;
        let context = self.contexts.number(&key(record)?, &self.namer);
        self.disk_mut(context);
        let entry = self.contexts.get(context);
        (!entry.is_passthrough && !entry.wants_preflush).then_some((context, entry.disk_index))
    }

    #[inline(always)]
    fn queue_plain(&mut self, record: &Record, cursor: &mut Cursor<'_>) -> Option<()> {
        let key = |record: &Record| {
            let is_own = matches!(record.content(), Content::Unknown | Content::Direct)
                && !record.has(flag::BY_KERNEL | flag::RECORDER);
            is_own.then(|| submission(record))
        };
        require(self.bios.is_vacant(record.object))?;
        let task = [pair(record.tid, record.pid), record.comm[0], record.comm[1], record.peer];
        let (context, disk_index) = self.recall(record, task, key)?;
        let disk = self.disks.get_mut(disk_index as usize)?;
        require(disk.last_queue_is_here && disk.last_queue_ns > self.gap_until_ns.max(0))?;
        let first_row = self.rows.end();
        let rows = self.rows.room_for(3)?;
        let (id, slot) = self.slots.reuse()?;

        let (row, bio) = (cursor.take(record, Action::Queue, id), LastExtent::of(record, context));
        self.bios.fill_vacancy(record.object, id);
        rows.push(Event { extent: Some(bio.extent), ..row });
        *slot = Slot {
            holds: 1,
            first_row,
            first_ts_ns: row.ts_ns,
            bio_stage: BioStage::Queued,
            bio_address: record.object,
            was_queued: true,
            queued_ns: row.ts_ns,
            queued_bytes: record.bytes,
            bio,
            q2q_ns: row.ts_ns - std::mem::replace(&mut disk.last_queue_ns, row.ts_ns),
            plain: Plain::Queued,
            disk_index,
            ..Slot::default()
        };

        // Its next steps mostly follow at once, and then need no looking up.
        let mut io = Io { id, slot, rows };
        if let Some(next) = cursor.peek(kind::GET_REQUEST, 0)
            && next.object == record.object
            && bio.is_that_of(next)
        {
            io.place(next, cursor);
            if let Some(next) = cursor.peek(kind::DISPATCH, flag::LONE | flag::HAS_LINKS)
                && next.peer == record.object
                && bio.is_that_of(next)
                && io.begin_request(next, &mut self.requests).is_some()
            {
                io.dispatch(cursor.take(next, Action::Dispatch, id), disk, self.gaps);
            }
        }
        Some(())
    }

    #[inline(always)]
    fn place_plain(&mut self, record: &Record, cursor: &mut Cursor<'_>) -> Option<()> {
        let id = self.bios.get_direct(record.object)?;
        let mut io = Io { id, slot: self.slots.get_mut(id)?, rows: self.rows.room_for(1)? };
        require(io.slot.plain == Plain::Queued && io.slot.bio.is_that_of(record))?;
        io.place(record, cursor);
        Some(())
    }

    /// An insert or a dispatch.
    #[inline(always)]
    fn advance_plain(&mut self, record: &Record, cursor: &mut Cursor<'_>) -> Option<()> {
        let id = self.bios.get_direct(record.peer)?;
        let mut io = Io { id, slot: self.slots.get_mut(id)?, rows: self.rows.room_for(1)? };
        let disk = self.disks.get_mut(io.slot.disk_index as usize)?;
        require(!record.has(flag::HAS_LINKS) && io.slot.bio.is_that_of(record))?;
        match io.slot.plain {
            Plain::Placed => io.begin_request(record, &mut self.requests)?,
            Plain::Inserted => require(io.slot.request_address == record.object)?,
            _ => return None,
        }
        if record.kind() == kind::INSERT {
            (io.slot.plain, io.slot.request_stage) = (Plain::Inserted, RequestStage::Waiting);
            io.rows.push(cursor.take(record, Action::Insert, id));
        } else {
            io.dispatch(cursor.take(record, Action::Dispatch, id), disk, self.gaps);
        }
        Some(())
    }

    #[inline(always)]
    fn dispatch_lone(&mut self, record: &Record, cursor: &mut Cursor<'_>) -> Option<()> {
        require(record.peer != 0 && self.requests.is_vacant(record.object))?;
        let (context, disk_index) =
            self.recall(record, [0; 4], |record| Some(lone_submission(record)))?;
        let disk = self.disks.get_mut(disk_index as usize)?;
        let first_row = self.rows.end();
        let rows = self.rows.room_for(2)?;
        let (id, slot) = self.slots.reuse()?;

        let (row, last) =
            (cursor.take(record, Action::Dispatch, id), LastExtent::of(record, context));
        *slot = Slot {
            holds: 2,
            first_row,
            first_ts_ns: row.ts_ns,
            bio_stage: BioStage::Placed,
            queued_ns: row.ts_ns,
            queued_bytes: record.bytes,
            bio: last,
            request: id,
            request_stage: RequestStage::Dispatched,
            request_address: record.object,
            last_request: last,
            first_bio: id,
            counted_in: self.gaps,
            since_ns: row.ts_ns,
            plain: Plain::Dispatched,
            disk_index,
            ..Slot::default()
        };
        self.requests.fill_vacancy(record.object, id);
        disk.depth += 1;
        rows.push(Event { action: Action::Link, extent: Some(last.extent), peer: id, ..row });
        rows.push(Event { value: Some(disk.depth.into()), ..row });
        Some(())
    }

    #[inline(always)]
    fn complete_plain(&mut self, record: &Record, cursor: &mut Cursor<'_>) -> Option<()> {
        require(record.detail == 0 && record.bytes != 0)?;
        let id = self.requests.get_direct(record.object)?;
        let slot = self.slots.get_mut(id)?;
        let disk = self.disks.get_mut(slot.disk_index as usize)?;
        require(
            slot.plain == Plain::Dispatched
                && slot.counted_in == self.gaps
                && slot.bio.is_that_of(record)
                && record.peer != 0
                && (slot.bio_address == record.peer
                    || (slot.bio_address == 0 && self.bios.is_vacant(record.peer))),
        )?;
        let rows = self.rows.room_for(1)?;

        let row = cursor.take(record, Action::Complete, id);
        rows.push(row);
        disk.depth = disk.depth.saturating_sub(1);
        self.requests.vacate(record.object);
        self.bios.vacate(record.peer);
        (slot.holds, slot.bio_stage, slot.request_stage) =
            (0, BioStage::Absent, RequestStage::Ended);
        (slot.plain, slot.bio_address, slot.first_bio) = (Plain::No, 0, 0);
        if slot.was_queued && slot.queued_ns > self.gap_until_ns {
            let q2c_ns = self.totals.count(slot, false, row.ts_ns);
            if q2c_ns > self.alarms.limits.latency_ns {
                let (context, queued_ns) = (slot.bio.extent.context, slot.queued_ns);
                self.raise(AlarmKind::Latency, context, queued_ns, row.ts_ns);
            }
        }
        self.slots.free(id);
        Some(())
    }
}

#[cfg(test)]
mod tests;
