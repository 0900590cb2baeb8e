//! Ties the waits in the block layer to their I/Os. The kernel reports how each begins, and its end
//! is the bio's next step.

use iorec_schema::activity::Throttle;
use iorec_schema::event::Action;
use iorec_schema::probe::{Record, flag, kind};
use rustc_hash::FxHashMap;

use super::Tracker;
use super::owners::submission;
use crate::contexts::{ContextKey, Label, Namer};

/// Bios under a limit, and threads that wait, that are followed at once.
const MAX_WAITING: usize = 1 << 16;
/// A thread that has got no request by then was waiting for a device that is not recorded.
const THREAD_EXPIRY_NS: i64 = 60_000_000_000;

#[derive(Clone, Copy)]
struct Held {
    since_ns: i64,
    submission: ContextKey,
}

#[derive(Clone, Copy, Default)]
struct ThreadWaits {
    /// Start and length. Several policies may hold one bio in turn.
    qos: Option<(i64, i64)>,
    tag_since_ns: Option<i64>,
}

#[derive(Default)]
pub struct Waits {
    /// False only if there is nothing here to look up.
    pub has_any: bool,
    /// By bio address.
    held: FxHashMap<u64, Held>,
    threads: FxHashMap<u32, ThreadWaits>,
    /// The Q in hand is of a bio that was held, though that was not seen to begin.
    is_released: bool,
}

impl<N: Namer> Tracker<N> {
    #[inline(never)]
    pub(super) fn note_wait(&mut self, record: &Record, ts_ns: i64) {
        let (waits, now_ns) = (&mut self.waits, self.now_ns);
        match record.kind() {
            kind::LIMIT_PASSED => drop(waits.held.remove(&record.object)),
            _ if waits.held.len() + waits.threads.len() >= MAX_WAITING => self.evicted += 1,
            kind::LIMIT_MET => {
                waits.held.insert(
                    record.object,
                    Held { since_ns: now_ns, submission: submission(record) },
                );
            }
            kind::QOS_WAIT => {
                let length_ns = record.ts_ns.saturating_sub(record.object) as i64;
                let qos = &mut waits.threads.entry(record.tid).or_default().qos;
                qos.get_or_insert((ts_ns - length_ns, 0)).1 += length_ns;
            }
            _ => drop(
                waits.threads.entry(record.tid).or_default().tag_since_ns.get_or_insert(now_ns),
            ),
        }
        waits.has_any = !waits.held.is_empty() || !waits.threads.is_empty();
        if record.kind() == kind::TAG_WAIT && record.disk != 0 {
            self.task_event(record, Action::TagWait, None);
        }
    }

    /// For a Q, what was known of the bio when a limit took it.
    pub(super) fn submission_of_held(&mut self, record: &Record) -> Option<ContextKey> {
        let waits = &mut self.waits;
        if !record.has(flag::RELEASED) {
            // The limit let it through, or it is another bio at the same address.
            waits.held.remove(&record.object);
            return None;
        }
        waits.has_any = true;
        waits.is_released = !waits.held.contains_key(&record.object);
        waits.held.get(&record.object).map(|held| held.submission)
    }

    /// Called after `record` has been dealt with.
    #[inline(never)]
    pub(super) fn end_waits(&mut self, record: &Record) {
        let address = match record.kind() {
            kind::SPLIT => record.peer,
            kind::REMAP => match self.bios.get(record.object).map(|id| self.slots[id].parent) {
                Some(parent) if parent != 0 => self.slots[parent].bio_address,
                _ => return,
            },
            kind::QUEUE..=kind::BIO_COMPLETE => record.object,
            _ => return,
        };
        let now_ns = self.now_ns;
        // What remains of a split bio meets the limit again, after its Q.
        if let Some(held) = self.waits.held.remove(&address) {
            self.add_wait(address, Label::Limit, held.since_ns, Some(now_ns - held.since_ns));
        } else if std::mem::take(&mut self.waits.is_released) {
            self.add_wait(address, Label::Limit, now_ns, None);
        }
        if record.kind() <= kind::GET_REQUEST
            && let Some(ThreadWaits { qos, tag_since_ns }) = self.waits.threads.remove(&record.tid)
            && record.kind() == kind::GET_REQUEST
        {
            let tag = tag_since_ns.map(|since_ns| (since_ns, now_ns - since_ns));
            for (label, wait) in [(Label::Qos, qos), (Label::Tag, tag)] {
                if let Some((since_ns, length_ns)) = wait {
                    self.add_wait(address, label, since_ns, Some(length_ns));
                }
            }
        }
        self.waits.has_any = !self.waits.held.is_empty() || !self.waits.threads.is_empty();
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
    pub(super) fn note_open_waits(&mut self) -> Option<i64> {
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
