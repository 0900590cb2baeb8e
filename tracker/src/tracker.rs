//! Replaces kernel addresses with ids, and leaves out of each row what its id already implies.
//!
//! The kernel reuses an address at once, so the tracker has to know when each bio and request
//! ends. Pairing and latencies are left to `ioquery`.
//!
//! This file has what all records share. What each of them does is in [`crate::records`].

use iorec_abi::records::block::Link;
use iorec_schema::event::{Action, Event, Extent, MAX_IDS};
use iorec_schema::readings::state;
use iorec_schema::rows::Segment;
use iorec_segment::Rows;
use rustc_hash::FxHashSet;

use crate::contexts::{ContextKey, Contexts, Namer};
use crate::state::activities::Activities;
use crate::state::addresses::Addresses;
use crate::state::alarms::Alarms;
use crate::state::chains::Chains;
use crate::state::dirtiers::Dirtiers;
use crate::state::driver::Driver;
use crate::state::readings::Readings;
use crate::state::silent_volumes::SilentVolumes;
use crate::state::skips::Skips;
use crate::state::sleeps::Sleeps;
use crate::state::slots::{BioStage, LastExtent, Slot, Slots};
use crate::state::slowest::Slowest;
use crate::state::stacking::Parents;
use crate::state::submitters::RecentSubmitters;
use crate::state::totals::{Sums, TotalsTable};
use crate::state::waits::Waits;
use crate::target::Target;

/// Links that may wait for their record's target. Each can need an id.
pub const MAX_PENDING_LINKS: usize = MAX_IDS as usize / 4;
/// Leaves ids for the pending links and for the record in hand.
pub const MAX_OPEN: usize = MAX_IDS as usize - MAX_PENDING_LINKS - 8;

#[derive(Clone, Copy, Default)]
pub struct DiskState {
    pub driver: Driver,
    /// An I/O that takes no longer is neither among the window's slowest nor raises an alarm.
    pub notable_ns: i64,
    pub last_queue_ns: i64,
    /// Whether that Q is in the current segment's block file.
    pub last_queue_is_here: bool,
    /// When the cache flush that completed last was dispatched, and how long it took.
    pub last_flush: Option<(i64, i64)>,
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
    pub skips: Skips,
    /// Devices that remaps have come from.
    pub sources: FxHashSet<u32>,
    pub activities: Activities,
    pub sleeps: Sleeps,
    pub readings: Readings,
    pub dirtiers: Dirtiers,
    pub alarms: Alarms,
    /// These three are of the I/Os that have ended in the open window.
    pub totals: TotalsTable,
    pub sums: Sums,
    pub slowest: Slowest,
    pub submitters: RecentSubmitters,
    pub waits: Waits,
    pub slots: Slots,
    pub bios: Addresses,
    pub requests: Addresses,
    /// Those that wait for their request's record, each with the time at which it was taken.
    pub links: Vec<(i64, Link)>,
    pub parents: Parents,
    pub chains: Chains,
    pub silent_volumes: SilentVolumes,
    pub disks: Vec<DiskState>,
    /// A request stands for its bios, from its dispatch on.
    pub is_lite: bool,
    /// The recorder has stepped down to requests alone. Records of bios only end those that are open.
    pub has_given_up_bios: bool,
    /// That of the dispatch in hand, if it has one, for those of its bios that had no Q. Otherwise zero.
    pub described_cgroup: u32,
    /// Gaps so far, plus one.
    pub gaps: u32,
    pub gap_until_ns: i64,
    pub now_ns: i64,
    pub cpu: u16,
}

impl<N: Namer> Tracker<N> {
    pub fn new(namer: N) -> Self {
        Self {
            namer,
            contexts: Contexts::default(),
            rows: Rows::default(),
            evicted: 0,
            missed_ends: None,
            skips: Skips::default(),
            sources: FxHashSet::default(),
            activities: Activities::default(),
            sleeps: Sleeps::default(),
            readings: Readings::default(),
            dirtiers: Dirtiers::default(),
            alarms: Alarms::default(),
            totals: TotalsTable::new(),
            sums: Sums::default(),
            slowest: Slowest::default(),
            submitters: RecentSubmitters::new(),
            waits: Waits::default(),
            slots: Slots::new(),
            bios: Addresses::new(),
            requests: Addresses::new(),
            links: Vec::new(),
            parents: Parents::default(),
            chains: Chains::default(),
            silent_volumes: SilentVolumes::default(),
            disks: Vec::new(),
            is_lite: false,
            has_given_up_bios: false,
            described_cgroup: 0,
            gaps: 1,
            gap_until_ns: i64::MIN,
            now_ns: 0,
            cpu: 0,
        }
    }

    /// Notes that any number of records are missing between the two times.
    pub fn gap(&mut self, from_ns: i64, until_ns: i64) {
        self.advance(from_ns);
        self.gap_until_ns = until_ns.max(self.gap_until_ns);
        self.gaps += 1;
        self.alarms.doubt(until_ns);
        self.disks.iter_mut().for_each(|disk| disk.driver.depth = 0);
        self.links.clear();
        // Any of these may have ended, or changed hands, unseen.
        self.waits = Waits::default();
        self.dirtiers.clear();
        self.silent_volumes.forget_bios();
        self.activities.forget_passes();
        self.give_up_woken();
        self.emit(Event {
            value: Some(self.gap_until_ns - self.now_ns),
            ..self.event(Action::Gap, 0)
        });
    }

    /// Gives up what a segment with this marker will not see the end of.
    pub fn change_coverage(&mut self, marker: &Segment) {
        self.is_lite = marker.is_lite();
        self.has_given_up_bios = marker.reduced.is_some() && self.is_lite;
        // The time since a Q before then would span those that were not seen.
        if self.has_given_up_bios {
            self.waits = Waits::default();
            self.silent_volumes.forget_bios();
            self.disks.iter_mut().for_each(|disk| disk.last_queue_ns = 0);
        }
        if marker.reduced.is_some() {
            self.dirtiers.clear();
            self.activities.forget_passes();
            self.give_up_woken();
            self.readings.end_states_named(state::FROZEN, self.now_ns);
        }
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

    /// Gives up the request at this address, if it is open, and counts no loss.
    pub fn abandon_request(&mut self, address: u64) {
        let missed_ends = self.missed_ends;
        if let Some(id) = self.requests.get(address) {
            self.forget_request(id);
        }
        self.missed_ends = missed_ends;
    }

    /// Gives up the bio at this address, if it is open, and counts no loss.
    pub fn abandon_bio(&mut self, address: u64) {
        let missed_ends = self.missed_ends;
        if let Some(id) = self.bios.get(address) {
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
    pub fn note_missed_end(&mut self, id: u32) {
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
        self.submitters.clear();
        self.contexts.keep_only(carried.chain(self.slots.contexts_mut()));
    }

    #[inline(always)]
    pub fn event(&self, action: Action, id: u32) -> Event {
        Event::new(self.now_ns, action, self.cpu, id)
    }

    #[inline]
    pub fn emit(&mut self, event: Event) {
        self.rows.push(event);
    }

    #[inline(always)]
    pub fn allocate(&mut self) -> u32 {
        self.slots.allocate(self.rows.end(), self.now_ns)
    }

    #[inline(always)]
    pub fn extent(&mut self, target: Target, key: &ContextKey) -> LastExtent {
        LastExtent::new(target, self.contexts.number(key, &self.namer))
    }

    /// The extent of a bio or request whose submitter is unknown.
    #[inline(never)]
    pub fn anonymous_extent(&mut self, target: Target, partition: u32) -> LastExtent {
        let key = ContextKey {
            disk: target.disk,
            partition,
            op_flags: target.op_flags,
            cgroup: self.described_cgroup,
            ..ContextKey::default()
        };
        self.extent(target, &key)
    }

    /// The target's extent, with `last`'s submitter, if it differs from `last`.
    #[inline(always)]
    pub fn changed_extent(&mut self, target: Target, last: LastExtent) -> Option<LastExtent> {
        if (target.op_flags, target.disk) != (last.op_flags, last.disk) {
            return Some(self.extent_in_new_context(target, last));
        }
        let extent = Extent { sector: target.sector, bytes: target.bytes, ..last.extent };
        (extent != last.extent).then_some(LastExtent { extent, ..last })
    }

    #[inline(never)]
    pub fn extent_in_new_context(&mut self, target: Target, last: LastExtent) -> LastExtent {
        let old = self.contexts.get(last.extent.context).key;
        let partition = if target.disk == old.disk { old.partition } else { 0 };
        self.extent(
            target,
            &ContextKey { disk: target.disk, partition, op_flags: target.op_flags, ..old },
        )
    }

    #[inline(always)]
    pub fn disk_mut(&mut self, context: u32) -> &mut DiskState {
        let index = self.contexts.get(context).disk_index as usize;
        if index >= self.disks.len() {
            self.disks.resize(self.contexts.disks(), DiskState::default());
        }
        &mut self.disks[index]
    }
}
