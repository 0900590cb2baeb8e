//! A: a bio, or with dm-multipath a whole request, arrives from a volume or a partition.

use iorec_schema::probe::{Record, kind};

use super::Matcher;
use super::open::{NOWHERE, Open, Stage, position_of};
use super::step::Step;
use crate::names::Op;
use crate::trace::Trace;

/// A device without a write cache ends a flush before its Q, so these must not pile up.
const MAX_ANNOUNCED_FLUSHES: usize = 16;

impl Matcher<'_> {
    /// The address of the request that a remap clones, or zero.
    pub(super) fn claim_original(&mut self, remap: &Trace) -> u64 {
        let Some(above) = self.devices.get_mut(&remap.source) else { return 0 };
        let op = Op::of(remap);
        let twins = above.dispatched.oldest_at(position_of(remap, op));
        let fitting = twins.filter(|open| (open.op, open.bytes) == (op, remap.bytes));
        let Some(key) = fitting.min_by_key(|open| open.has_clone).map(Open::key) else { return 0 };
        let original = above.dispatched.get_mut(key);
        original.has_clone = true;
        original.request
    }
}

impl Step<'_, '_> {
    pub fn remap(&mut self, original: u64) {
        let trace = self.trace;
        if self.device.habits.request_sources.contains(&trace.source) {
            return self.remap_request(original);
        }
        let is_partition = self.shared.partitions.contains(&trace.source);
        let earlier = is_partition.then(|| self.take_announced(trace.value, true)).flatten();
        let mut bio = earlier.unwrap_or_else(|| self.new_bio(Stage::Announced));
        bio.sector = trace.sector;
        if is_partition {
            bio.partition = trace.source;
        } else {
            bio.is_from_above = true;
        }
        let record = self.record(kind::REMAP, 0, &bio);
        self.report(&Record { detail: trace.source, peer: trace.value, ..record });
        self.device.announced.put(bio);
        if trace.bytes == 0 {
            let excess = self.device.announced.newest_at(NOWHERE).nth(MAX_ANNOUNCED_FLUSHES);
            if let Some(key) = excess.map(Open::key) {
                self.writer.abandon(0, self.device.announced.take(key).bio.address);
            }
        }
    }

    /// The bio of the event's size that was remapped to a sector. `wants_volume` asks for one that
    /// has still to pass through a partition.
    pub fn take_announced(&mut self, sector: u64, wants_volume: bool) -> Option<Open> {
        let (trace, device) = (self.trace, &mut *self.device);
        if device.announced.len() == 0 {
            return None;
        }
        let fits = |bio: &&Open| {
            (bio.op, bio.bytes) == (self.op, trace.bytes)
                && (!wants_volume || (bio.is_from_above && bio.partition == device.partition))
        };
        let position = if trace.bytes == 0 { NOWHERE } else { sector };
        let twins = device.announced.oldest_at(position).filter(fits);
        let key = twins.min_by_key(|bio| (bio.tid != trace.tid, bio.cpu != trace.cpu))?.key();
        Some(device.announced.take(key))
    }

    fn remap_request(&mut self, original: u64) {
        // A clone that its path refused is freed without an event, and its original tries again.
        let twins = self.device.waiting.oldest_at(position_of(self.trace, self.op));
        let refused =
            twins.filter(|clone| original != 0 && clone.original == original).map(Open::key).next();
        if let Some(key) = refused {
            self.device.waiting.take(key);
        }
        let mut clone = Open { original, is_from_above: true, ..self.new_bare_request() };
        let record = self.request_record(kind::REQUEST_REMAP, 0, &mut clone);
        self.report(&Record { peer: original, detail: self.trace.source, ..record });
        self.device.waiting.put(clone);
    }
}
