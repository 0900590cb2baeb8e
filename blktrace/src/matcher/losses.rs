//! What is done about the events that a capture lacks.

use iorec_tracker::import::Importer;

use super::open::{BySector, Open, Stage};
use super::state::Device;
use super::step::Step;
use crate::trace::Kind;

/// In one table. The tracker has room for three times as many in all.
const MAX_OPEN: usize = 1 << 15;
const MAX_ORPHANS: usize = 1 << 16;

type Which = for<'d, 'a> fn(&'d mut Device<'a>) -> &'d mut BySector;

impl Step<'_, '_> {
    /// Takes the oldest that fits, and says whether another did. If it had ended unseen, each later
    /// I/O at its sector would get the next one's events, so a stale one yields to its twin.
    #[inline]
    pub fn take_oldest(
        &mut self,
        table: Which,
        position: u64,
        fits: impl Fn(&Open) -> bool,
    ) -> Option<(Open, bool)> {
        loop {
            let (key, twin_ns) = {
                let mut fitting = table(self.device).oldest_at(position).filter(|open| fits(open));
                (fitting.next()?.key(), fitting.next().map(|twin| twin.born_ns))
            };
            let oldest = table(self.device).take(key);
            if !twin_ns.is_some_and(|twin_ns| self.is_stale(&oldest, twin_ns)) {
                return Some((oldest, twin_ns.is_some()));
            }
            self.give_up(&oldest);
        }
    }

    pub fn is_stale(&self, open: &Open, at_ns: i64) -> bool {
        (open.born_ns..at_ns).contains(&self.shared.gaps.until_ns)
            || self.device.ages.is_overdue(open, at_ns)
    }

    pub fn note_end(&mut self, open: &Open, has_twin: bool) {
        if has_twin {
            self.shared.tally.twins += 1;
        } else {
            self.device.ages.add(open, self.trace.time_ns);
        }
    }

    /// An I/O is first seen after its start.
    pub fn note_orphan(&mut self) {
        if self.shared.orphans_ns.len() < MAX_ORPHANS {
            self.shared.orphans_ns.push(self.trace.time_ns);
        } else {
            self.shared.tally.unpaired += 1;
        }
    }

    /// Its end should have been seen.
    pub fn give_up(&mut self, open: &Open) {
        self.shared.tally.unpaired += u64::from(open.born_ns > self.shared.gaps.until_ns);
        self.abandon(open);
    }

    pub fn abandon(&mut self, open: &Open) {
        if let Some(request) = open.request {
            self.importer.abandon_request(request);
        }
        open.bio.iter().chain(&open.merged).for_each(|bio| self.importer.abandon_bio(bio.handle));
    }

    #[inline]
    pub fn evict_if_full(&mut self) {
        if self.device.announced.len() > MAX_OPEN {
            self.evict(|device| &mut device.announced);
        }
        if self.device.waiting.len() > MAX_OPEN {
            self.shared.tally.evicted += self.evict(|device| &mut device.waiting);
        }
        if self.device.dispatched.len() > MAX_OPEN {
            self.shared.tally.evicted += self.evict(|device| &mut device.dispatched);
        }
    }

    /// Gives up the oldest quarter, and returns how many that is.
    #[cold]
    fn evict(&mut self, table: Which) -> u64 {
        let mut keys: Vec<_> = table(self.device).all().map(Open::key).collect();
        keys.sort_unstable_by_key(|&(_, serial)| serial);
        keys.truncate(keys.len() / 4);
        for &key in &keys {
            let open = table(self.device).take(key);
            self.abandon(&open);
        }
        keys.len() as u64
    }
}

impl Device<'_> {
    /// Older kernels end some bios between Q and G with no event, such as readahead on a busy disk.
    pub fn abandon_refused(&self, end_ns: i64, importer: &mut Importer) {
        let is_refused = |bio: &&Open| {
            self.seen.has(Kind::GetRequest)
                && bio.stage == Stage::Queued
                && self.ages.is_left_behind(bio, end_ns)
        };
        let refused = self.waiting.all().filter(is_refused).filter_map(|open| open.bio);
        refused.for_each(|bio| importer.abandon_bio(bio.handle));
    }
}
