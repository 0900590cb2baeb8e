//! A: a bio, or with dm-multipath a whole request, arrives from a volume or a partition.

use iorec_tracker::import::RequestHandle;

use super::open::{NOWHERE, Open, Stage, position_of};
use super::step::Step;

/// A device without a write cache ends a flush before its Q, so these must not pile up:
/// <https://github.com/gregkh/linux/blob/v6.12.122/block/blk-core.c#L801-L812>
const MAX_ANNOUNCED_FLUSHES: usize = 16;

impl Step<'_, '_> {
    pub fn remap(&mut self, original: Option<RequestHandle>) {
        let trace = self.trace;
        if self.device.seen.request_sources.contains(&trace.source) {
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
        let remapped = self.bio(&bio);
        self.importer.remap(self.moment(), remapped, trace.source, trace.value);
        self.device.announced.put(bio);
        if trace.bytes == 0 {
            let excess = self.device.announced.newest_at(NOWHERE).nth(MAX_ANNOUNCED_FLUSHES);
            if let Some(key) = excess.map(Open::key) {
                let flush = self.device.announced.take(key);
                self.abandon(&flush);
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

    fn remap_request(&mut self, original: Option<RequestHandle>) {
        // A clone that its path refused is freed without an event, and its original tries again:
        // https://github.com/gregkh/linux/blob/v6.12.122/drivers/md/dm-rq.c#L390-L402
        let twins = self.device.waiting.oldest_at(position_of(self.trace, self.op));
        let refused = twins
            .filter(|clone| original.is_some() && clone.original == original)
            .map(Open::key)
            .next();
        if let Some(key) = refused {
            self.device.waiting.take(key);
        }
        let mut clone = Open { original, is_from_above: true, ..self.new_bare_request() };
        let request = self.request(&mut clone);
        self.importer.remap_request(self.moment(), request, self.trace.source, original);
        self.device.waiting.put(clone);
    }
}
