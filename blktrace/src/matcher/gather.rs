//! Finds the bios of a request. A merge does not say which request it joins, and older kernels do
//! not report that two requests became one, so the request's own extent decides.

use std::cmp::Reverse;

use iorec_tracker::import::Operation;

use super::open::{Key, Open, Stage, position_of};
use super::state::Grain;
use super::step::Step;
use crate::trace::Kind;

/// Waiting I/Os that are searched for the ranges of one discard.
const MAX_DISCARD_SEARCH: usize = 1 << 12;

impl Step<'_, '_> {
    /// Takes what waits in the event's extent, as one request.
    pub fn gather(&mut self) -> Option<Open> {
        let (trace, op) = (self.trace, self.op);
        let is_whole = |open: &Open| {
            (open.op, open.bytes) == (op, trace.bytes)
                && !open.is_empty_flush()
                && (open.stage == Stage::Placed || trace.bytes == 0)
        };
        let whole =
            self.take_oldest(|device| &mut device.waiting, position_of(trace, op), is_whole);
        if let Some((whole, _)) = whole {
            return Some(Open { stage: Stage::Placed, ..whole });
        }
        if op == Operation::Passthrough {
            return None;
        }
        let parts = match self.discard_ranges() {
            Some(keys) => keys.into_iter().map(|key| self.device.waiting.take(key)).collect(),
            None => self.take_adjoining(),
        };
        (!parts.is_empty()).then(|| self.join(parts))
    }

    fn take_adjoining(&mut self) -> Vec<Open> {
        let (mut parts, mut has_head) = (Vec::new(), false);
        let mut sector = self.trace.sector;
        while sector < self.trace.end()
            && let Some(part) = self.take_part(sector, has_head)
        {
            (sector, has_head) = (part.end(), has_head || part.stage == Stage::Placed);
            parts.push(part);
        }
        parts
    }

    /// The best fit at a sector or, if nothing is known there, the next thing that is.
    fn take_part(&mut self, sector: u64, has_head: bool) -> Option<Open> {
        let (end, waiting) = (self.trace.end(), &self.device.waiting);
        let fit = |part: &&Open| {
            let is_continued = part.end() == end || waiting.oldest_at(part.end()).next().is_some();
            let rank = match (part.stage, has_head) {
                (Stage::Placed, false) | (Stage::BackMerged, true) => 3,
                (Stage::FrontMerged, false) | (Stage::Placed, true) => 2,
                (Stage::Queued, _) => 0,
                _ => 1,
            };
            (is_continued, !self.is_stale(part, self.trace.time_ns), rank, Reverse(part.serial))
        };
        let here = waiting.oldest_at(sector).filter(|part| part.op == self.op && part.end() <= end);
        if let Some(key) = here.max_by_key(fit).map(Open::key) {
            return Some(self.device.waiting.take(key));
        }
        self.carve(sector).or_else(|| {
            let is_part = |part: &&Open| part.op == self.op && part.stage != Stage::Queued;
            let key = self.device.waiting.within(sector, end).find(is_part)?.key();
            Some(self.device.waiting.take(key))
        })
    }

    /// With neither X nor G in the capture, a split shows only as a request for part of a bio.
    fn carve(&mut self, sector: u64) -> Option<Open> {
        if self.device.seen.has(Kind::GetRequest) {
            return None;
        }
        let covers =
            |bio: &&Open| (bio.stage, bio.op) == (Stage::Queued, self.op) && bio.end() > sector;
        let bio = self.device.waiting.up_to(sector).find(covers)?;
        let (start, bio_end, serial) = (bio.sector, bio.end(), bio.serial);
        let bytes_between = |from: u64, to: u64| ((to - from) << 9) as u32;
        if start < sector {
            let front = self.cut((start, serial), bytes_between(start, sector));
            self.device.waiting.put(front);
        }
        Some(match self.trace.end() {
            end if end < bio_end => self.cut((sector, serial), bytes_between(sector, end)),
            _ => self.device.waiting.take((sector, serial)),
        })
    }

    /// One discard can carry ranges from anywhere. They join it with no event, in order of arrival:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/block/blk-merge.c#L1115-L1138>
    fn discard_ranges(&self) -> Option<Vec<Key>> {
        if self.op != Operation::Discard {
            return None;
        }
        let (trace, waiting) = (self.trace, &self.device.waiting);
        let head = waiting.oldest_at(trace.sector).find(|open| open.op == Operation::Discard)?;
        let is_loose = |open: &&Open| {
            open.op == Operation::Discard
                && open.stage != Stage::Placed
                && open.serial > head.serial
        };
        let mut loose: Vec<_> = waiting.all().take(MAX_DISCARD_SEARCH).filter(is_loose).collect();
        loose.sort_by_key(|open| open.serial);
        let (mut keys, mut missing) = (vec![head.key()], trace.bytes.checked_sub(head.bytes)?);
        for range in loose {
            if missing > 0 {
                missing = missing.checked_sub(range.bytes)?;
                keys.push(range.key());
            }
        }
        (missing == 0).then_some(keys)
    }

    fn join(&mut self, mut parts: Vec<Open>) -> Open {
        let known_bytes: u64 = parts.iter().map(|part| u64::from(part.bytes)).sum();
        let is_whole = known_bytes >= self.trace.bytes.into();
        // A whole request grows by merges that are not traced.
        if !is_whole && self.shared.grain == Grain::Bio {
            self.note_orphan();
        }
        let head = parts.iter().position(|part| part.stage == Stage::Placed);
        let mut request = match head.or(is_whole.then_some(0)) {
            Some(head) => parts.remove(head),
            None => self.new_bio(Stage::Placed),
        };
        for mut part in parts {
            if part.request.is_some() {
                let absorbed = self.request(&mut part);
                self.importer.merge_request(self.moment(), absorbed);
            }
            request.born_ns = request.born_ns.min(part.born_ns);
            request.merged.extend(part.bio);
            request.merged.append(&mut part.merged);
        }
        Open { sector: self.trace.sector, bytes: self.trace.bytes, stage: Stage::Placed, ..request }
    }
}
