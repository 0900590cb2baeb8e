//! Counts an I/O that has ended, and notes it if it was slow or failed.

use iorec_schema::errno::is_failure;
use iorec_schema::operation::flag;
use iorec_schema::thinned::{IoTotal, SlowIo};

use crate::contexts::Namer;
use crate::state::alarms::AlarmKind;
use crate::state::slots::{BioStage, Slot};
use crate::state::totals::CLONED;
use crate::tracker::Tracker;

#[derive(Clone, Copy)]
pub struct Ended {
    pub flags: i64,
    pub queue_ns: i64,
    /// In the driver or, on a volume, in no clone.
    pub served_ns: i64,
    /// Zero unless it was a failure.
    pub error: i64,
}

#[inline(always)]
pub fn add_io(sums: &mut IoTotal, slot: &Slot, latency_ns: i64, queue_ns: i64) {
    // Until the window ends, `ts_ns` is when the context's last I/O did.
    let end_ns = slot.queued_ns + latency_ns;
    let blocked_ns = latency_ns.min(end_ns - std::mem::replace(&mut sums.ts_ns, end_ns));
    let times_ns = [latency_ns, blocked_ns, queue_ns, (slot.placed_ns - slot.queued_ns).max(0)];
    add_times(sums, times_ns, slot.bio.extent.sector, slot.queued_bytes);
}

#[inline(always)]
pub fn add_times(
    sums: &mut IoTotal,
    [latency_ns, blocked_ns, queue_ns, request_wait_ns]: [i64; 4],
    sector: i64,
    bytes: u32,
) {
    sums.blocked_ns += blocked_ns;
    sums.max_ns = sums.max_ns.max(latency_ns);
    sums.queue_ns += queue_ns;
    sums.request_wait_ns += request_wait_ns;
    sums.unaligned += i64::from((sector << 9 | i64::from(bytes)) & 4095 != 0);
}

impl Slot {
    /// When its bio began, and its size then. A piece has none, nor one whose start was missed.
    pub fn beginning(&self) -> Option<(i64, u32)> {
        match self.bio_stage {
            BioStage::Cloned => Some((self.first_ts_ns, self.bio.extent.bytes)),
            _ => (self.was_queued || self.queued_ns != 0)
                .then_some((self.queued_ns, self.queued_bytes)),
        }
    }
}

impl<N: Namer> Tracker<N> {
    pub fn flags_of(&self, slot: &Slot) -> i64 {
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        flag(slot.parent != 0, IoTotal::HAS_PARENT)
            | flag(slot.was_queued && self.is_empty_flush(slot), IoTotal::EMPTY_FLUSH)
            | flag(slot.bio_stage == BioStage::Cloned, CLONED)
    }

    pub fn count_ended(&mut self, id: u32) {
        let Some((start_ns, bytes)) = self.slots[id].beginning() else { return };
        if start_ns <= self.gap_until_ns {
            return;
        }
        let (now_ns, slot) = (self.now_ns, &mut self.slots[id]);
        (slot.queued_ns, slot.queued_bytes) = (start_ns, bytes);
        let slot = *slot;
        let (context, latency_ns) = (slot.bio.extent.context, now_ns - start_ns);
        let is_on_volume = slot.bio_stage == BioStage::Queued && slot.request == 0;
        let request = &self.slots[if slot.request == 0 { id } else { slot.request }];
        let error = i64::from(request.error.max(slot.error));
        let is_readahead = || self.namer.operation(slot.bio.op_flags).1 & flag::READAHEAD != 0;
        let served_ns = match is_on_volume {
            true => latency_ns - self.time_in_clones(id),
            false => request.served_ns,
        };
        let served_ns = served_ns.clamp(0, latency_ns);
        let ended = Ended {
            flags: self.flags_of(&slot) | if request.was_given_up { SlowIo::GIVEN_UP } else { 0 },
            queue_ns: if is_on_volume { 0 } else { latency_ns - served_ns },
            served_ns,
            error: if error != 0 && is_failure(error, is_readahead()) { error } else { 0 },
        };

        let flags = ended.flags & !SlowIo::GIVEN_UP;
        self.totals.count(context, flags, bytes, latency_ns);
        let mut disk = *self.disk_mut(context);
        let sums = self.sums.of(context, flags);
        add_io(sums, &slot, latency_ns, ended.queue_ns);
        sums.failed += i64::from(ended.error != 0);
        if is_on_volume && error == 0 {
            disk.driver.finish_on_volume(served_ns, now_ns, sums);
            *self.disk_mut(context) = disk;
        }
        if latency_ns > disk.notable_ns || ended.error != 0 {
            self.note_notable(id, ended, now_ns);
        }
    }

    /// The time in which any of a volume's I/O was at a device beneath.
    fn time_in_clones(&self, id: u32) -> i64 {
        let first = &self.slots[self.slots[id].first_child];
        if !first.is_piece && first.next_sibling == 0 {
            return self.span_of(first).map_or(0, |(start_ns, end_ns)| end_ns - start_ns);
        }
        let (mut spans, mut pending) = (Vec::new(), vec![self.slots[id].first_child]);
        while let Some(child) = pending.pop() {
            let slot = &self.slots[child];
            spans.extend(self.span_of(slot));
            let below = if slot.is_piece { slot.first_child } else { 0 };
            pending.extend([slot.next_sibling, below].into_iter().filter(|&id| id != 0));
        }
        spans.sort_unstable();
        let mut until_ns = i64::MIN;
        let lengths = spans.into_iter().map(|(start_ns, end_ns)| {
            let since_ns = start_ns.max(until_ns);
            until_ns = end_ns.max(since_ns);
            until_ns - since_ns
        });
        lengths.sum()
    }

    /// A bio that ends its parent is still open by then.
    fn span_of(&self, clone: &Slot) -> Option<(i64, i64)> {
        let end_ns = if clone.ended_ns == 0 { self.now_ns } else { clone.ended_ns };
        clone.was_queued.then_some((clone.queued_ns, end_ns))
    }

    #[cold]
    pub fn note_notable(&mut self, id: u32, ended: Ended, now_ns: i64) {
        let (slot, limits) = (self.slots[id], self.alarms.limits);
        let (context, latency_ns) = (slot.bio.extent.context, now_ns - slot.queued_ns);
        let entry = self.contexts.get(context);
        let is_spared =
            limits.spares_latency && ended.served_ns <= limits.latency_ns && !entry.is_awaited;
        let io = SlowIo {
            ts_ns: slot.queued_ns,
            dur_ns: Some(latency_ns),
            open_ns: None,
            context: context.into(),
            flags: ended.flags & !CLONED,
            sector: slot.bio.extent.sector,
            bytes: slot.queued_bytes.into(),
            queue_ns: Some(ended.queue_ns),
            driver_ns: ended.served_ns,
            error: ended.error,
        };
        let least_ns = self.slowest.add(entry.disk_index, io);
        if ended.error == 0 {
            self.disk_mut(context).notable_ns = least_ns.min(limits.latency_ns);
        }
        if latency_ns > limits.latency_ns && (slot.was_queued || self.is_lite) && !is_spared {
            self.raise_for_bio(AlarmKind::Latency, id, now_ns);
        }
    }
}
