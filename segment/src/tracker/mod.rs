//! Replaces kernel addresses with ids, and leaves out of each row what its id already implies.
//!
//! The kernel reuses an address at once, so the tracker has to know when each bio and request
//! ends. Pairing and latencies are left to `ioquery`.

mod activity;
mod addresses;
mod alarms;
mod bios;
mod dirtiers;
mod owners;
mod plain;
mod requests;
mod slots;
mod stacking;
mod totals;
mod waits;

use iorec_schema::event::{Action, Event, Extent, MAX_IDS};
use iorec_schema::probe::{Record, flag, kind};
use rustc_hash::FxHashSet;

pub use self::activity::{Activities, ActivityRows};
use self::addresses::Addresses;
pub use self::alarms::{Alarm, AlarmKind, AlarmLimits, Alarms};
use self::dirtiers::Dirtiers;
use self::plain::Recent;
use self::slots::{BioStage, LastExtent, Slot, Slots};
use self::stacking::Parents;
pub use self::totals::Totals;
use self::totals::TotalsTable;
use self::waits::Waits;
use crate::contexts::{ContextKey, Contexts, Label, Namer};
use crate::event_rows::Rows;

/// Links that may wait for their request's record. Each can need an id.
const MAX_PENDING_LINKS: usize = MAX_IDS as usize / 4;
/// Leaves ids for the pending links and for the record in hand.
const MAX_OPEN: usize = MAX_IDS as usize - MAX_PENDING_LINKS - 8;

#[derive(Clone, Copy, Default)]
struct DiskState {
    depth: u32,
    last_queue_ns: i64,
    /// Whether that Q is in the current segment's block file.
    last_queue_is_here: bool,
    /// When the cache flush that completed last was dispatched, and how long it took.
    last_flush: Option<(i64, i64)>,
}

pub struct Tracker<N> {
    pub namer: N,
    pub contexts: Contexts,
    /// Rows not yet encoded.
    pub rows: Rows,
    /// I/Os and links given up because a table was full.
    pub evicted: i64,
    /// Ends that were missed outside any gap: how many, and during what time.
    pub missed_ends: Option<(i64, (i64, i64))>,
    /// Devices that remaps have come from.
    pub sources: FxHashSet<u32>,
    pub activities: Activities,
    pub dirtiers: Dirtiers,
    pub alarms: Alarms,
    /// Of the I/Os that have ended in this segment.
    pub totals: TotalsTable,
    recent: Recent,
    waits: Waits,
    slots: Slots,
    bios: Addresses,
    requests: Addresses,
    links: Vec<Record>,
    parents: Parents,
    disks: Vec<DiskState>,
    /// Gaps so far, plus one.
    gaps: u32,
    gap_until_ns: i64,
    now_ns: i64,
    cpu: u16,
}

impl<N: Namer> Tracker<N> {
    pub fn new(namer: N) -> Self {
        Self {
            namer,
            contexts: Contexts::default(),
            rows: Rows::new(),
            evicted: 0,
            missed_ends: None,
            sources: FxHashSet::default(),
            activities: Activities::default(),
            dirtiers: Dirtiers::default(),
            alarms: Alarms::default(),
            totals: TotalsTable::new(),
            recent: Recent::new(),
            waits: Waits::default(),
            slots: Slots::new(),
            bios: Addresses::new(),
            requests: Addresses::new(),
            links: Vec::new(),
            parents: Parents::default(),
            disks: Vec::new(),
            gaps: 1,
            gap_until_ns: i64::MIN,
            now_ns: 0,
            cpu: 0,
        }
    }

    /// Records must come in causal order. `ts_ns` is raised to keep time from going back.
    #[inline(never)]
    pub fn push(&mut self, record: &Record, ts_ns: i64) {
        self.now_ns = ts_ns.max(self.now_ns);
        self.cpu = record.cpu();
        if self.slots.in_use() >= MAX_OPEN {
            self.evict_oldest();
        }
        match record.kind() {
            kind::COMPLETE | kind::BIO_COMPLETE if record.detail != 0 => {
                self.complete_with_error(record)
            }
            kind::QUEUE => self.queue(record),
            kind::GET_REQUEST => self.place(record, Action::GetRequest),
            kind::BACK_MERGE => self.place(record, Action::BackMerge),
            kind::FRONT_MERGE => self.place(record, Action::FrontMerge),
            kind::SPLIT => self.split(record),
            kind::REMAP => self.remap(record),
            kind::BIO_COMPLETE => self.complete_bio(record),
            kind::INSERT => self.insert(record),
            kind::DISPATCH => self.dispatch(record),
            kind::REQUEUE => self.requeue(record),
            kind::REQUEST_MERGE => self.merge_request(record),
            kind::COMPLETE => self.complete(record),
            kind::REQUEST_REMAP => self.remap_request(record),
            kind::LINK if self.links.len() < MAX_PENDING_LINKS => {
                self.links.push(Record { ts_ns: self.now_ns as u64, ..*record });
            }
            kind::LINK => self.evicted += 1,
            kind::PLUG => self.task_event(record, Action::Plug, None),
            kind::UNPLUG => {
                let action =
                    if record.has(flag::EXPLICIT) { Action::Unplug } else { Action::SleepUnplug };
                self.task_event(record, action, Some(record.detail.into()));
            }
            kind::TAG_WAIT | kind::QOS_WAIT | kind::LIMIT_MET | kind::LIMIT_PASSED => {
                return self.note_wait(record, ts_ns);
            }
            kind::PAGES => self.dirtiers.expect_write(record),
            kind::DIRTIED => self.dirtiers.add(record),
            _ => self.note_activity(record, ts_ns),
        }
        if self.waits.has_any {
            self.end_waits(record);
        }
    }

    /// Notes that any number of records are missing between the two times.
    pub fn gap(&mut self, from_ns: i64, until_ns: i64) {
        self.advance(from_ns);
        self.gap_until_ns = until_ns.max(self.gap_until_ns);
        self.gaps += 1;
        self.alarms.doubt(until_ns);
        self.disks.iter_mut().for_each(|disk| disk.depth = 0);
        self.links.clear();
        // Any of these may have ended, or changed hands, unseen.
        self.waits = Waits::default();
        self.dirtiers.clear();
        self.activities.forget_passes();
        self.emit(Event {
            value: Some(self.gap_until_ns - self.now_ns),
            ..self.event(Action::Gap, 0)
        });
    }

    /// Notes that single records were skipped, no later than `until_ns`.
    pub fn skip(&mut self, until_ns: i64) {
        self.emit(Event { value: Some(until_ns - self.now_ns), ..self.event(Action::Skip, 0) });
    }

    pub fn advance(&mut self, ts_ns: i64) -> i64 {
        self.now_ns = ts_ns.max(self.now_ns);
        self.now_ns
    }

    /// Gives up on what began before `deadline_ns` and has good reason never to end: bios that
    /// were refused before their Q, and whatever was open during a gap.
    pub fn expire(&mut self, deadline_ns: i64) {
        let gap_until_ns = self.gap_until_ns;
        let stale = |slot: &Slot| {
            slot.first_ts_ns < deadline_ns
                && (slot.bio_stage == BioStage::Announced || slot.first_ts_ns <= gap_until_ns)
        };
        let ids: Vec<_> =
            self.slots.live().filter(|(_, slot)| stale(slot)).map(|(id, _)| id).collect();
        for id in ids {
            self.forget(id);
        }
    }

    /// Frees at least an eighth of the slots in use, oldest first.
    #[cold]
    pub fn evict_oldest(&mut self) {
        let target = self.slots.in_use() * 7 / 8;
        let mut by_age: Vec<_> = self.slots.live().map(|(id, slot)| (slot.first_row, id)).collect();
        by_age.sort_unstable();
        let missed_ends = self.missed_ends;
        for (_, id) in by_age {
            if self.slots.in_use() <= target {
                break;
            }
            self.evicted += i64::from(self.forget(id));
        }
        self.missed_ends = missed_ends;
    }

    /// Gives up the request and the bio at these addresses, if they are open, and counts no loss.
    pub fn abandon(&mut self, request: u64, bio: u64) {
        let missed_ends = self.missed_ends;
        if let Some(id) = self.requests.get(request) {
            self.forget_request(id);
        }
        if let Some(id) = self.bios.get(bio) {
            self.forget_bio(id);
        }
        self.missed_ends = missed_ends;
    }

    /// Returns whether anything was open under this id.
    fn forget(&mut self, id: u32) -> bool {
        let had_request = self.slots[id].has_open_request();
        if had_request {
            self.forget_request(id);
        }
        let had_bio = self.slots[id].bio_stage != BioStage::Absent;
        if had_bio {
            self.forget_bio(id);
        }
        had_request || had_bio
    }

    /// Counts an I/O that turns out to have ended unseen, unless a gap explains it.
    fn note_missed_end(&mut self, id: u32) {
        let began_ns = self.slots[id].first_ts_ns;
        if began_ns > self.gap_until_ns {
            let (count, (start_ns, _)) = self.missed_ends.unwrap_or((0, (began_ns, 0)));
            self.missed_ends = Some((count + 1, (start_ns.min(began_ns), self.now_ns)));
        }
    }

    /// Whether the row at this position belongs to the present holder of its id.
    #[inline]
    pub fn is_held(&self, id: u32, row: i64) -> bool {
        let slot = &self.slots[id];
        slot.holds > 0 && row >= slot.first_row
    }

    pub fn oldest_held_row(&self) -> Option<i64> {
        self.slots.live().map(|(_, slot)| slot.first_row).min()
    }

    pub fn q2q_ns(&self, id: u32) -> Option<i64> {
        Some(self.slots[id].q2q_ns).filter(|&q2q_ns| q2q_ns >= 0)
    }

    /// Prepares for a new segment, whose contexts start with those in `carried`.
    pub fn begin_segment<'a>(&'a mut self, carried: impl Iterator<Item = &'a mut u32>) {
        self.disks.iter_mut().for_each(|disk| disk.last_queue_is_here = false);
        self.recent.clear();
        self.contexts.keep_only(carried.chain(self.slots.contexts_mut()));
    }

    #[inline(always)]
    fn event(&self, action: Action, id: u32) -> Event {
        Event::new(self.now_ns, action, self.cpu, id)
    }

    #[inline]
    fn emit(&mut self, event: Event) {
        self.rows.push(event);
    }

    #[inline(always)]
    fn allocate(&mut self) -> u32 {
        self.slots.allocate(self.rows.end(), self.now_ns)
    }

    #[inline(always)]
    fn extent(&mut self, record: &Record, key: &ContextKey) -> LastExtent {
        let context = self.contexts.number(key, &self.namer);
        let extent = Extent { sector: record.sector as i64, bytes: record.bytes, context };
        LastExtent { extent, op_flags: record.op_flags, disk: record.disk }
    }

    /// The extent of a bio or request whose submitter is unknown.
    #[inline(never)]
    fn anonymous_extent(&mut self, record: &Record, partition: u32) -> LastExtent {
        let key = ContextKey {
            disk: record.disk,
            partition,
            op_flags: record.op_flags,
            ..ContextKey::default()
        };
        self.extent(record, &key)
    }

    /// The record's extent, with `last`'s submitter, if it differs from `last`.
    #[inline(always)]
    fn changed_extent(&mut self, record: &Record, last: LastExtent) -> Option<LastExtent> {
        if (record.op_flags, record.disk) != (last.op_flags, last.disk) {
            return Some(self.extent_in_new_context(record, last));
        }
        let extent = Extent { sector: record.sector as i64, bytes: record.bytes, ..last.extent };
        (extent != last.extent).then_some(LastExtent { extent, ..last })
    }

    #[inline(never)]
    fn extent_in_new_context(&mut self, record: &Record, last: LastExtent) -> LastExtent {
        let old = self.contexts.get(last.extent.context).key;
        let partition = if record.disk == old.disk { old.partition } else { 0 };
        self.extent(
            record,
            &ContextKey { disk: record.disk, partition, op_flags: record.op_flags, ..old },
        )
    }

    #[inline(always)]
    fn disk_mut(&mut self, context: u32) -> &mut DiskState {
        let index = self.contexts.get(context).disk_index as usize;
        if index >= self.disks.len() {
            self.disks.resize(self.contexts.disks(), DiskState::default());
        }
        &mut self.disks[index]
    }

    #[inline(never)]
    fn task_event(&mut self, record: &Record, action: Action, value: Option<i64>) {
        let key = ContextKey { cgroup: 0, ..ContextKey::of_task(record, Label::Task) };
        let extent =
            Extent { context: self.contexts.number(&key, &self.namer), ..Extent::default() };
        self.emit(Event { extent: Some(extent), value, ..self.event(action, 0) });
    }

    /// A completion for something that has ended already, or will end by another event.
    #[inline(never)]
    fn repeat_completion(&mut self, record: &Record) {
        let extent = Some(self.anonymous_extent(record, 0).extent);
        self.emit(Event {
            extent,
            value: errno(record.detail),
            ..self.event(Action::RepeatComplete, 0)
        });
    }
}

/// The `blk_status_t` that a record needs to report this errno, or else EIO.
pub fn status_of_errno(wanted: i64) -> u32 {
    const IO_ERROR: u32 = 10;
    (1..u8::MAX.into()).find(|&status| errno(status) == Some(wanted)).unwrap_or(IO_ERROR)
}

/// The errno for a `blk_status_t`, or `None` for success. The codes are macros, absent from BTF.
/// Those named here have kept their numbers; the kernel's own fallback, EIO, stands for the rest.
#[inline(always)]
fn errno(status: u32) -> Option<i64> {
    Some(match status {
        0 => return None,
        1 => 95,  // EOPNOTSUPP
        2 => 110, // ETIMEDOUT
        3 => 28,  // ENOSPC
        4 => 67,  // ENOLINK
        5 => 121, // EREMOTEIO
        6 => 52,  // EBADE
        7 => 61,  // ENODATA
        8 => 84,  // EILSEQ
        9 => 12,  // ENOMEM
        11 => 78, // EREMCHG
        12 => 11, // EAGAIN
        13 => 16, // EBUSY
        19 => 22, // EINVAL
        _ => 5,
    })
}
