//! Ties the waits in the block layer to their I/Os. The kernel reports how each begins, and its end
//! is the bio's next step.

use iorec_abi::records::block::Queue;
use iorec_abi::records::throttle::{LimitPassed, QosWait, TagWait};
use iorec_abi::{Record, RingSlot};
use iorec_schema::activity::Throttle;
use iorec_schema::event::Action;

use super::owners::submission;
use crate::contexts::{ContextKey, Label, Namer};
use crate::state::waits::{Held, ThreadWaits, Waits};
use crate::tracker::Tracker;

/// A thread that has got no request by then was waiting for a device that is not recorded.
const THREAD_EXPIRY_NS: i64 = 60_000_000_000;

impl<N: Namer> Tracker<N> {
    #[inline(never)]
    pub fn meet_limit(&mut self, record: &Queue) {
        let held = Held { since_ns: self.now_ns, submission: submission(record) };
        self.begin_wait(|waits| {
            waits.held.insert(record.bio.address, held);
        });
    }

    #[inline(never)]
    pub fn pass_limit(&mut self, record: &LimitPassed) {
        self.waits.held.remove(&record.bio);
        self.waits.update_has_any();
    }

    #[inline(never)]
    pub fn wait_for_qos(&mut self, record: &QosWait, end_ns: i64) {
        let length_ns = record.ts_ns.saturating_sub(record.start_ns) as i64;
        self.begin_wait(|waits| {
            let qos = &mut waits.threads.entry(record.tid).or_default().qos;
            qos.get_or_insert((end_ns - length_ns, 0)).1 += length_ns;
        });
    }

    #[inline(never)]
    pub fn wait_for_tag(&mut self, record: &TagWait) {
        let now_ns = self.now_ns;
        self.begin_wait(|waits| {
            waits.threads.entry(record.task.tid).or_default().tag_since_ns.get_or_insert(now_ns);
        });
        if record.disk != 0 {
            self.task_event(Action::TagWait, record.disk, &record.task, None);
        }
    }

    fn begin_wait(&mut self, add: impl FnOnce(&mut Waits)) {
        if self.has_given_up_bios {
            return;
        }
        if self.waits.is_full() {
            self.evicted += 1;
        } else {
            add(&mut self.waits);
        }
        self.waits.update_has_any();
    }

    /// For a Q, what was known of the bio when a limit took it.
    pub fn submission_of_held(&mut self, record: &Queue) -> Option<ContextKey> {
        let waits = &mut self.waits;
        if !record.has(Queue::RELEASED) {
            // The limit let it through, or it is another bio at the same address.
            waits.held.remove(&record.bio.address);
            return None;
        }
        waits.has_any = true;
        waits.is_released = !waits.held.contains_key(&record.bio.address);
        waits.held.get(&record.bio.address).map(|held| held.submission)
    }

    /// Called after the slot's record has been dealt with.
    #[inline(never)]
    pub fn end_waits(&mut self, slot: &RingSlot) {
        let Some(record) = slot.record() else { return };
        match record {
            Record::Queue(queue) => {
                self.end_limit(queue.bio.address);
                // An earlier wait of the thread was not for this bio.
                self.waits.threads.remove(&queue.task.tid);
            }
            Record::GetRequest(step) => {
                self.end_limit(step.bio.address);
                self.end_thread_waits(step.tid, step.bio.address);
            }
            Record::BackMerge(merge) | Record::FrontMerge(merge) => {
                self.end_limit(merge.bio.address)
            }
            Record::BioComplete(end) => self.end_limit(end.bio.address),
            Record::Split(split) => self.end_limit(split.parent),
            Record::Remap(remap) => {
                match self.bios.get(remap.bio.address).map(|id| self.slots[id].parent) {
                    Some(parent) if parent != 0 => self.end_limit(self.slots[parent].bio_address),
                    _ => return,
                }
            }
            _ => return,
        }
        self.waits.update_has_any();
    }

    fn end_limit(&mut self, address: u64) {
        let now_ns = self.now_ns;
        // What remains of a split bio meets the limit again, after its Q:
        // https://github.com/gregkh/linux/blob/v6.12.122/block/blk-merge.c#L126
        // https://github.com/gregkh/linux/blob/v6.12.122/block/blk-core.c#L866-L868
        if let Some(held) = self.waits.held.remove(&address) {
            self.add_wait(address, Label::Limit, held.since_ns, Some(now_ns - held.since_ns));
        } else if std::mem::take(&mut self.waits.is_released) {
            self.add_wait(address, Label::Limit, now_ns, None);
        }
    }

    /// The thread has got a request for the bio at `address`.
    fn end_thread_waits(&mut self, tid: u32, address: u64) {
        let Some(ThreadWaits { qos, tag_since_ns }) = self.waits.threads.remove(&tid) else {
            return;
        };
        let tag = tag_since_ns.map(|since_ns| (since_ns, self.now_ns - since_ns));
        for (label, wait) in [(Label::Qos, qos), (Label::Tag, tag)] {
            if let Some((since_ns, length_ns)) = wait {
                self.add_wait(address, label, since_ns, Some(length_ns));
            }
        }
    }

    fn add_wait(&mut self, address: u64, label: Label, ts_ns: i64, dur_ns: Option<i64>) {
        let Some(mut id) = self.bios.get(address) else { return };
        let entry = *self.contexts.get(self.slots[id].bio.extent.context);
        while self.slots[id].is_piece && self.slots[id].parent != 0 {
            id = self.slots[id].parent;
        }
        let slot = &self.slots[id];
        let key = ContextKey { label, op_flags: 0, owner: entry.owner, ..entry.key };
        let row = Throttle {
            ts_ns,
            dur_ns,
            io_row: Some(slot.first_row),
            queue_ts_ns: Some(slot.queued_ns).filter(|&ns| ns != 0),
            context: self.contexts.number(&key, &self.namer).into(),
            ..Throttle::default()
        };
        self.activities.rows.add_throttle(row);
    }

    /// Writes down the bios that are held now, and returns since when the oldest has been.
    pub fn note_open_waits(&mut self) -> Option<i64> {
        let deadline_ns = self.now_ns - THREAD_EXPIRY_NS;
        self.waits.threads.retain(|_, waits| {
            waits.tag_since_ns.or(waits.qos.map(|(since_ns, _)| since_ns)) > Some(deadline_ns)
        });
        for held in self.waits.held.values() {
            let key = ContextKey { label: Label::Limit, op_flags: 0, ..held.submission };
            self.activities.rows.add_throttle(Throttle {
                ts_ns: held.since_ns,
                open_ns: Some(self.now_ns - held.since_ns),
                context: self.contexts.number(&key, &self.namer).into(),
                ..Throttle::default()
            });
        }
        self.waits.held.values().map(|held| held.since_ns).min()
    }
}
