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
use super::{MAX_OPEN, Tracker, totals};
use crate::contexts::{ContextKey, Namer};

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

/// The request takes the id of its bio.
#[inline(always)]
fn begin_request(
    requests: &mut Addresses,
    id: u32,
    slot: &mut Slot,
    record: &Record,
) -> Option<()> {
    require(slot.plain == Plain::Placed && requests.is_vacant(record.object))?;
    requests.fill_vacancy(record.object, id);
    (slot.holds, slot.request, slot.first_bio) = (2, id, id);
    (slot.last_request, slot.request_address) = (slot.bio, record.object);
    Some(())
}

impl<N: Namer> Tracker<N> {
    /// Takes records for as long as they are plain, and returns how many that was. `offset_ns`
    /// leads from their clock to the run's.
    #[inline(never)]
    pub fn push_plain(&mut self, records: &[Record], offset_ns: i64) -> usize {
        // No plain record changes either of these for the worse.
        if self.waits.has_any
            || self.now_ns <= self.gap_until_ns
            || self.slots.in_use() + records.len() >= MAX_OPEN
        {
            return 0;
        }
        let (mut rest, mut now_ns) = (records, self.now_ns);
        while let [record, later @ ..] = rest {
            now_ns = (record.ts_ns as i64).wrapping_add(offset_ns).max(now_ns);
            let row = Event::new(now_ns, Action::Queue, record.cpu(), 0);
            let outcome = match record.kind() {
                kind::QUEUE => self.queue_plain(record, row),
                kind::GET_REQUEST => self.place_plain(record, row),
                kind::INSERT => self.insert_plain(record, row),
                kind::DISPATCH if !record.has(flag::LONE | flag::HAS_LINKS) => {
                    self.dispatch_plain(record, row)
                }
                kind::DISPATCH if record.has(flag::LONE) => self.dispatch_lone(record, row),
                kind::COMPLETE => self.complete_plain(record, row),
                _ => None,
            };
            if outcome.is_none() {
                break;
            }
            rest = later;
        }
        let taken = records.len() - rest.len();
        self.now_ns = now_ns;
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
    fn queue_plain(&mut self, record: &Record, row: Event) -> Option<()> {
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
        let rows = self.rows.room_for(1)?;
        let (id, slot) = self.slots.reuse()?;

        let bio = LastExtent::of(record, context);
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
        self.bios.fill_vacancy(record.object, id);
        rows.push(Event { id, extent: Some(bio.extent), ..row });
        Some(())
    }

    #[inline(always)]
    fn place_plain(&mut self, record: &Record, row: Event) -> Option<()> {
        let id = self.bios.get_direct(record.object)?;
        let slot = self.slots.get_mut(id)?;
        require(slot.plain == Plain::Queued && slot.bio.is_that_of(record))?;
        let rows = self.rows.room_for(1)?;

        rows.push(Event { action: Action::GetRequest, id, ..row });
        (slot.plain, slot.bio_stage, slot.placed_ns) = (Plain::Placed, BioStage::Placed, row.ts_ns);
        Some(())
    }

    #[inline(always)]
    fn insert_plain(&mut self, record: &Record, row: Event) -> Option<()> {
        let id = self.bios.get_direct(record.peer)?;
        let slot = self.slots.get_mut(id)?;
        let rows = self.rows.room_for(1)?;
        require(!record.has(flag::HAS_LINKS) && slot.bio.is_that_of(record))?;
        begin_request(&mut self.requests, id, slot, record)?;

        (slot.plain, slot.request_stage) = (Plain::Inserted, RequestStage::Waiting);
        rows.push(Event { action: Action::Insert, id, ..row });
        Some(())
    }

    #[inline(always)]
    fn dispatch_plain(&mut self, record: &Record, row: Event) -> Option<()> {
        let id = self.bios.get_direct(record.peer)?;
        let slot = self.slots.get_mut(id)?;
        let disk = self.disks.get_mut(slot.disk_index as usize)?;
        let rows = self.rows.room_for(1)?;
        require(slot.bio.is_that_of(record))?;
        if slot.plain == Plain::Inserted {
            require(slot.request_address == record.object)?;
        } else {
            begin_request(&mut self.requests, id, slot, record)?;
        }

        disk.depth += 1;
        (slot.plain, slot.request_stage) = (Plain::Dispatched, RequestStage::Dispatched);
        (slot.counted_in, slot.since_ns) = (self.gaps, row.ts_ns);
        rows.push(Event { action: Action::Dispatch, id, value: Some(disk.depth.into()), ..row });
        Some(())
    }

    #[inline(always)]
    fn dispatch_lone(&mut self, record: &Record, row: Event) -> Option<()> {
        require(record.peer != 0 && self.requests.is_vacant(record.object))?;
        let (context, disk_index) =
            self.recall(record, [0; 4], |record| Some(lone_submission(record)))?;
        let disk = self.disks.get_mut(disk_index as usize)?;
        let first_row = self.rows.end();
        let rows = self.rows.room_for(2)?;
        let (id, slot) = self.slots.reuse()?;

        let last = LastExtent::of(record, context);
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
        rows.push(Event { action: Action::Link, id, extent: Some(last.extent), peer: id, ..row });
        rows.push(Event { action: Action::Dispatch, id, value: Some(disk.depth.into()), ..row });
        Some(())
    }

    #[inline(always)]
    fn complete_plain(&mut self, record: &Record, row: Event) -> Option<()> {
        require(!record.has(!flag::LAP) && record.detail == 0 && record.bytes != 0)?;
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
        self.rows.room_for(1)?.push(Event { action: Action::Complete, id, ..row });

        disk.depth = disk.depth.saturating_sub(1);
        self.requests.vacate(record.object);
        self.bios.vacate(record.peer);
        (slot.holds, slot.bio_stage, slot.request_stage) =
            (0, BioStage::Absent, RequestStage::Ended);
        (slot.plain, slot.bio_address, slot.first_bio) = (Plain::No, 0, 0);
        if slot.was_queued && slot.queued_ns > self.gap_until_ns {
            let q2c_ns = totals::count(&mut self.totals, slot, row.ts_ns);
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
