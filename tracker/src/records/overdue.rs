//! Tells I/O that is stuck from I/O whose completion was lost.

use iorec_schema::thinned::{GIVEN_UP_NS, SlowIo};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::contexts::Namer;
use crate::state::alarms::AlarmKind;
use crate::state::slots::{BioStage, RequestStage, Slot};
use crate::state::totals::CLONED;
use crate::tracker::Tracker;

/// How often the open I/Os are looked through.
const CHECK_NS: i64 = 500_000_000;
/// A hardware queue puts off its flush for up to 5 s while it has data in flight:
/// <https://github.com/gregkh/linux/blob/v6.12.122/block/blk-flush.c#L91-L95>
const FLUSH_PUT_OFF_NS: i64 = 6_000_000_000;
const MOST_OPEN_ON_A_DISK: usize = 32;

impl<N: Namer> Tracker<N> {
    pub fn check_open_ios(&mut self, now_ns: i64) {
        if now_ns - self.alarms.stuck_checked_ns < CHECK_NS {
            return;
        }
        self.alarms.stuck_checked_ns = now_ns;
        self.give_up_idle_members(now_ns);
        let served = self.served_flushes();
        if self.alarms.limits.stuck_ns != i64::MAX {
            self.check_stuck(now_ns, &served);
        }
        for id in served {
            if now_ns - self.slots[id].placed_ns > FLUSH_PUT_OFF_NS {
                self.advance(now_ns);
                self.forget_bio(id);
            }
        }
    }

    pub fn is_empty_flush(&self, slot: &Slot) -> bool {
        slot.queued_bytes == 0 && self.contexts.get(slot.bio.extent.context).wants_preflush
    }

    /// The open flushes that their disk has served: it has completed one that was dispatched after
    /// them, and holds no other. Their bios are often on a stack, and so are seldom used again.
    fn served_flushes(&self) -> Vec<u32> {
        let (mut waiting, mut flushing) = (Vec::new(), FxHashSet::default());
        for (id, slot) in self.slots.live() {
            if slot.request_stage == RequestStage::Dispatched {
                let entry = self.contexts.get(slot.last_request.extent.context);
                flushing.extend(entry.is_flush.then_some(entry.disk_index));
            } else if slot.bio_stage == BioStage::Placed
                && slot.request == 0
                && slot.was_queued
                && self.is_empty_flush(slot)
            {
                waiting.push(id);
            }
        }
        waiting.retain(|&id| {
            let slot = &self.slots[id];
            let disk = self.contexts.get(slot.bio.extent.context).disk_index;
            let last = self.disks.get(disk as usize).and_then(|state| state.last_flush);
            last.is_some_and(|(dispatched_ns, _)| dispatched_ns >= slot.placed_ns)
                && !flushing.contains(&disk)
        });
        waiting
    }

    fn check_stuck(&mut self, now_ns: i64, served: &[u32]) {
        let (settled_ns, limits) = (self.alarms.settled_until_ns, self.alarms.limits);
        let due_ns = now_ns - limits.stuck_ns;
        self.alarms.doubt(due_ns);
        let overdue = self.overdue(served, |slot| {
            let since_ns =
                if limits.spares_stuck { self.still_since_ns(slot) } else { slot.queued_ns };
            (settled_ns + 1..=due_ns).contains(&since_ns)
                && slot.queued_ns > self.gap_until_ns.max(0)
        });
        if let Some(&oldest) = overdue.first() {
            self.raise_for_bio(AlarmKind::Stuck, oldest, now_ns);
        }
    }

    /// Since its dispatch or, before that, since its disk last moved.
    fn still_since_ns(&self, slot: &Slot) -> i64 {
        let request = &self.slots[slot.request];
        if request.request_stage == RequestStage::Dispatched {
            // One that is handed back and sent again has come no further.
            return if request.was_given_up { slot.queued_ns } else { request.since_ns };
        }
        let disk = self.disks.get(self.contexts.get(slot.bio.extent.context).disk_index as usize);
        slot.queued_ns.max(disk.map_or(0, |disk| disk.driver.moved_ns))
    }

    /// The open I/Os that are wanted, oldest first, unless they may all have ended unseen.
    fn overdue(&self, served: &[u32], is_wanted: impl Fn(&Slot) -> bool) -> Vec<u32> {
        let open = self.slots.live().filter(|&(id, slot)| {
            slot.bio_stage != BioStage::Absent
                && is_wanted(slot)
                && !self.has_ended_unseen(slot)
                && !served.contains(&id)
        });
        let mut ids = Vec::from_iter(open.map(|(id, _)| id));
        ids.sort_by_key(|&id| self.slots[id].queued_ns);
        let Some(&oldest) = ids.first() else { return ids };
        let request = |&id: &u32| Some(self.slots[id].request).filter(|&it| it != 0).unwrap_or(id);
        let completions = FxHashSet::from_iter(ids.iter().map(request)).len() as i64;
        // Each skipped run can have been the completion of one, unless another's end explains it.
        let missed = self.missed_ends.map_or(0, |(count, _)| count);
        let is_sure = completions > self.skips.since(self.slots[oldest].queued_ns) - missed;
        if is_sure { ids } else { Vec::new() }
    }

    /// The oldest of those that have been open for long at the end of a segment.
    pub fn long_open_ios(&self) -> Vec<SlowIo> {
        let began = self.gap_until_ns.max(0) + 1..self.now_ns - GIVEN_UP_NS;
        let ids = self.overdue(&self.served_flushes(), |slot| began.contains(&slot.queued_ns));
        let mut counts = FxHashMap::<u32, usize>::default();
        let slots = ids.into_iter().map(|id| &self.slots[id]).filter(|slot| {
            let count = counts.entry(slot.bio.disk).or_default();
            *count += 1;
            *count <= MOST_OPEN_ON_A_DISK
        });
        let row = |slot: &Slot| {
            let request = &self.slots[slot.request];
            let is_dispatched = request.request_stage == RequestStage::Dispatched;
            let is_held_by_volume = slot.bio_stage == BioStage::Queued && slot.first_child == 0;
            let given_up = if request.was_given_up { SlowIo::GIVEN_UP } else { 0 };
            SlowIo {
                ts_ns: slot.queued_ns,
                open_ns: Some(self.now_ns - slot.queued_ns),
                context: slot.bio.extent.context.into(),
                flags: self.flags_of(slot) & !CLONED | given_up,
                sector: slot.bio.extent.sector,
                bytes: slot.queued_bytes.into(),
                queue_ns: is_dispatched.then(|| (request.since_ns - slot.queued_ns).max(0)),
                driver_ns: match (is_dispatched, is_held_by_volume) {
                    (true, _) => self.now_ns - request.since_ns,
                    (_, true) => self.now_ns - slot.queued_ns,
                    _ => 0,
                },
                ..SlowIo::default()
            }
        };
        slots.map(row).collect()
    }

    /// Its address is another bio's by now.
    fn has_ended_unseen(&self, slot: &Slot) -> bool {
        slot.was_queued && slot.bio_address == 0 && !slot.awaits_pieces
    }
}

#[cfg(test)]
mod tests;
