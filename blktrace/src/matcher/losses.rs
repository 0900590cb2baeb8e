//! What is done about the events that a capture lacks.

use iorec_schema::rows::loss_source::CAPTURE_GAP;
use iorec_segment::SegmentWriter;

use super::open::{Open, Shelf, Stage};
use super::step::Step;
use super::{Device, Matcher, Tally};
use crate::names::Names;
use crate::trace::{Kind, SECOND_NS};

/// On one shelf. The tracker has room for three times as many in all.
const MAX_OPEN: usize = 1 << 15;
const MAX_ORPHANS: usize = 1 << 16;
/// The least time after a capture's start in which I/O from before it may still turn up.
const SETTLING_NS: i64 = SECOND_NS / 10;
/// More overdue I/Os than this at the end are taken to have ended unseen, and not to be stuck.
const MAX_STUCK: usize = 64;
const LOST: &str = "event";

type Which = for<'d, 'a> fn(&'d mut Device<'a>) -> &'d mut Shelf;

impl Step<'_, '_> {
    /// Takes the oldest that fits, and says whether another did. If it had ended unseen, each later
    /// I/O at its sector would get the next one's events, so a stale one yields to its twin.
    #[inline]
    pub fn take_oldest(
        &mut self,
        shelf: Which,
        position: u64,
        fits: impl Fn(&Open) -> bool,
    ) -> Option<(Open, bool)> {
        loop {
            let (key, twin_ns) = {
                let mut fitting = shelf(self.device).oldest_at(position).filter(|open| fits(open));
                (fitting.next()?.key(), fitting.next().map(|twin| twin.born_ns))
            };
            let oldest = shelf(self.device).take(key);
            if !twin_ns.is_some_and(|twin_ns| self.is_stale(&oldest, twin_ns)) {
                return Some((oldest, twin_ns.is_some()));
            }
            self.give_up(&oldest);
        }
    }

    pub fn is_stale(&self, open: &Open, at_ns: i64) -> bool {
        (open.born_ns..at_ns).contains(&self.shared.gap_until_ns)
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
        self.shared.tally.unpaired += u64::from(open.born_ns > self.shared.gap_until_ns);
        self.abandon(open);
    }

    pub fn abandon(&mut self, open: &Open) {
        self.writer.abandon(open.request, open.bio.address);
        open.merged.iter().for_each(|bio| self.writer.abandon(0, bio.address));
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
    fn evict(&mut self, shelf: Which) -> u64 {
        let mut keys: Vec<_> = shelf(self.device).all().map(Open::key).collect();
        keys.sort_unstable_by_key(|&(_, serial)| serial);
        keys.truncate(keys.len() / 4);
        for &key in &keys {
            let open = shelf(self.device).take(key);
            self.abandon(&open);
        }
        keys.len() as u64
    }
}

impl Device<'_> {
    /// Older kernels end some bios between Q and G with no event, such as readahead on a busy disk.
    fn abandon_refused(&self, end_ns: i64, writer: &mut SegmentWriter<Names>) {
        let is_refused = |bio: &&Open| {
            self.habits.has(Kind::GetRequest)
                && bio.stage == Stage::Queued
                && self.ages.is_left_behind(bio, end_ns)
        };
        self.waiting.all().filter(is_refused).for_each(|bio| writer.abandon(0, bio.bio.address));
    }
}

impl Matcher<'_> {
    /// Marks those that begin before an event.
    #[inline]
    pub(super) fn mark_gaps(&mut self, now_ns: i64, writer: &mut SegmentWriter<Names>) {
        let shared = &mut self.shared;
        while let Some(gap) = shared.survey.gaps.get(self.gaps)
            && (gap.start_ns < now_ns || gap.end_ns <= now_ns)
        {
            let during = (gap.start_ns + shared.offset_ns, gap.end_ns + shared.offset_ns);
            writer.mark_gap(during.0, during.1);
            writer.count_loss(CAPTURE_GAP, LOST, during, gap.events);
            shared.gap_until_ns = shared.gap_until_ns.max(gap.end_ns);
            self.gaps += 1;
        }
    }

    /// Decides whether what is still open can be believed to be in flight.
    pub fn finish(self, writer: &mut SegmentWriter<Names>) -> Tally {
        let (survey, mut tally) = (self.shared.survey, self.shared.tally);
        let devices = || self.devices.values();
        let longest_ns = devices().map(|device| device.ages.longest_ns()).max().unwrap_or(0);
        let settled_ns = survey.first_ns + SETTLING_NS.max(2 * longest_ns);
        tally.unpaired +=
            self.shared.orphans_ns.iter().filter(|&&ns| ns > settled_ns).count() as u64;
        for device in devices() {
            device.abandon_refused(survey.last_ns, writer);
            let open = device.waiting.all().chain(device.dispatched.all());
            let overdue = open.filter(|open| device.ages.is_overdue(open, survey.last_ns)).count();
            tally.unpaired += if overdue > MAX_STUCK { overdue as u64 } else { 0 };
        }

        // The counts overlap, and each is the least that was lost.
        let in_gaps: i64 = survey.gaps.iter().map(|gap| gap.events).sum();
        let seen = (tally.unpaired + tally.evicted).saturating_sub(in_gaps as u64);
        let lost = seen.max(survey.dropped()).max(survey.files_cut_early()).min(u32::MAX.into());
        let whole =
            (survey.first_ns + self.shared.offset_ns, survey.last_ns + self.shared.offset_ns);
        if lost > 0 {
            writer.count_loss(CAPTURE_GAP, LOST, whole, lost as i64);
        }
        if lost > 0 || tally.unpaired > 0 {
            writer.mark_skip(whole.1);
        }
        tally
    }
}
