//! Tells I/O that is stuck from I/O whose completion was lost.

use rustc_hash::FxHashSet;

use crate::contexts::Namer;
use crate::state::alarms::AlarmKind;
use crate::state::slots::{BioStage, RequestStage, Slot};
use crate::tracker::Tracker;

/// How often the open I/Os are looked through.
const CHECK_NS: i64 = 500_000_000;
/// A hardware queue puts off its flush for up to 5 s while it has data in flight:
/// <https://github.com/gregkh/linux/blob/v6.12.122/block/blk-flush.c#L91-L95>
const FLUSH_PUT_OFF_NS: i64 = 6_000_000_000;

impl<N: Namer> Tracker<N> {
    pub fn check_open_ios(&mut self, now_ns: i64) {
        if now_ns - self.alarms.stuck_checked_ns < CHECK_NS {
            return;
        }
        self.alarms.stuck_checked_ns = now_ns;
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
        let (settled_ns, due_ns) =
            (self.alarms.settled_until_ns, now_ns - self.alarms.limits.stuck_ns);
        self.alarms.doubt(due_ns);
        let overdue = self.slots.live().filter(|&(id, slot)| {
            slot.bio_stage != BioStage::Absent
                && (settled_ns + 1..=due_ns).contains(&slot.queued_ns)
                && !self.has_ended_unseen(slot)
                && !served.contains(&id)
        });
        let (mut oldest, mut completions) = (None, FxHashSet::default());
        for (id, slot) in overdue {
            oldest = oldest.into_iter().chain([(slot.queued_ns, id)]).min();
            completions.insert(if slot.request == 0 { id } else { slot.request });
        }
        let Some((queued_ns, id)) = oldest else { return };
        // Each skipped run can have been the completion of one, unless another's end explains it.
        let missed = self.missed_ends.map_or(0, |(count, _)| count);
        if completions.len() as i64 > self.skips.since(queued_ns) - missed {
            self.raise_for_bio(AlarmKind::Stuck, id, now_ns);
        }
    }

    /// Its address is another bio's by now.
    fn has_ended_unseen(&self, slot: &Slot) -> bool {
        slot.was_queued && slot.bio_address == 0 && !slot.awaits_pieces
    }
}

#[cfg(test)]
mod tests;
