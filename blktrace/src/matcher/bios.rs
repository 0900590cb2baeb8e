//! Q, X, G, M and F: the steps of a bio before it is part of a request.

use iorec_tracker::import::{Bio, Io, MergedBio, Operation};

use super::open::{Key, Open, Stage, position_of};
use super::step::Step;
use crate::trace::Kind;

impl Step<'_, '_> {
    pub fn queue(&mut self) {
        if self.is_remainder_queued_again() {
            return;
        }
        let trace = self.trace;
        let mut bio = self.new_bio(Stage::Queued);
        if let Some(announced) = self.take_announced(trace.sector, false) {
            // Text gives no sector on the Q of a flush.
            bio.sector = announced.sector;
            bio.bio = announced.bio.map(|bio| MergedBio { sector: trace.sector, ..bio });
            (bio.partition, bio.is_from_above) = (announced.partition, announced.is_from_above);
        }
        let queued = self.bio(&bio);
        self.importer.queue(self.moment(), queued, self.submitter(bio.is_from_above));
        self.keep_waiting(bio);
    }

    /// Linux 4.3 to 4.11 give a Q to what a split leaves, and the first of them give no X.
    fn is_remainder_queued_again(&mut self) -> bool {
        let trace = self.trace;
        let Some(last) = self.device.waiting.up_to(trace.sector).next() else { return false };
        let is_tail = (last.stage, last.tid, last.op) == (Stage::Queued, trace.tid, self.op)
            && last.end() == trace.end()
            && trace.bytes >= 512
            && self.device.seen.has(Kind::GetRequest);
        if !is_tail || last.sector == trace.sector {
            return is_tail && last.is_remainder;
        }
        let piece = self.cut(last.key(), last.bytes - trace.bytes);
        self.device.waiting.put(piece);
        true
    }

    pub fn split(&mut self) {
        let trace = self.trace;
        // The kernel gives only the low half of the remainder's sector:
        // https://github.com/gregkh/linux/blob/v6.12.122/kernel/trace/blktrace.c#L974-L982
        let sectors = u64::from(trace.value.wrapping_sub(trace.sector) as u32);
        if !self.device.seen.takes_requests() {
            return self.trim(trace.sector + sectors);
        }
        self.adopt_announced();
        let is_longer = |bio: &Open| sectors > 0 && bio.end() > trace.sector + sectors;
        if let Some(key) = self.queued_at(trace.sector, is_longer) {
            let piece = self.cut(key, (sectors << 9) as u32);
            self.device.waiting.put(piece);
        }
    }

    /// A volume's bio ends once, with all its pieces, so they need not be followed.
    fn trim(&mut self, remainder: u64) {
        let covers = |bio: &&Open| bio.sector < remainder && remainder < bio.end();
        let covering = self.device.waiting.up_to(remainder).filter(covers);
        let Some(bio) = covering.min_by_key(|bio| bio.tid != self.trace.tid) else { return };
        let io =
            Io { sector: remainder, bytes: ((bio.end() - remainder) << 9) as u32, ..self.io(bio) };
        if let Some(MergedBio { handle, .. }) = bio.bio {
            self.importer.trim(self.moment(), Bio { handle, io });
        }
    }

    /// Takes the front off a queued bio, which must be longer than `bytes`.
    pub fn cut(&mut self, key: Key, bytes: u32) -> Open {
        let mut rest = self.device.waiting.take(key);
        let (parent, handle) = (self.bio(&rest).handle, self.importer.new_bio());
        let bio = Some(MergedBio { handle, sector: rest.sector, bytes });
        let piece =
            Open { serial: self.next_serial(), bytes, bio, is_remainder: false, ..rest.clone() };
        self.importer.split(self.moment(), Bio { handle, io: self.io(&piece) }, parent);
        rest.drop_front(bytes);
        rest.bio = Some(MergedBio { handle: parent, sector: rest.sector, bytes: rest.bytes });
        rest.is_remainder = true;
        self.device.waiting.put(rest);
        piece
    }

    /// A G, M or F, which leaves the bio at that stage.
    pub fn place(&mut self, stage: Stage) {
        let (trace, op) = (self.trace, self.op);
        self.adopt_announced();
        let position = position_of(trace, op);
        let exact = self.queued_at(position, |bio| (bio.op, bio.bytes) == (op, trace.bytes));
        // An action mask drops every X:
        // https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/blktrace_api.h#L85
        // https://github.com/gregkh/linux/blob/v6.12.122/kernel/trace/blktrace.c#L188-L189
        let is_longer = |bio: &Open| bio.op == op && bio.end() > trace.end() && trace.bytes >= 512;
        let mut bio = match exact {
            Some(key) => self.device.waiting.take(key),
            None => match self.queued_at(position, is_longer) {
                Some(key) => self.cut(key, trace.bytes),
                // Older kernels give a G to a passthrough command, which has no bio.
                None if trace.bytes == 0 && op != Operation::Flush => return,
                None => self.take_emulated_append().unwrap_or_else(|| {
                    self.note_orphan();
                    self.new_bio(stage)
                }),
            },
        };
        let (at, placed) = (self.moment(), self.bio(&bio));
        match stage {
            Stage::BackMerged => self.importer.back_merge(at, placed),
            Stage::FrontMerged => self.importer.front_merge(at, placed),
            _ => self.importer.get_request(at, placed, trace.tid),
        }
        bio.stage = stage;
        self.keep_waiting(bio);
    }

    /// A bio takes its steps in the thread that queued it, so that thread's last is the best fit.
    pub fn queued_at(&self, position: u64, fits: impl Fn(&Open) -> bool) -> Option<Key> {
        let mut of_another = None;
        for bio in self.device.waiting.newest_at(position) {
            if bio.stage == Stage::Queued && fits(bio) {
                if bio.tid == self.trace.tid {
                    return Some(bio.key());
                }
                of_another = Some(bio.key());
            }
        }
        of_another
    }

    /// A bio that md passes on as it is has had its only Q on the device above:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/block/blk-core.c#L727-L734>
    fn adopt_announced(&mut self) {
        let (trace, device) = (self.trace, &mut *self.device);
        if device.announced.len() == 0 {
            return;
        }
        let own = device.announced.oldest_at(trace.sector).find(|bio| bio.tid == trace.tid);
        if let Some(key) = own.map(Open::key)
            && self.queued_at(trace.sector, |_| true).is_none()
        {
            let bio = self.device.announced.take(key);
            self.device.waiting.put(Open { stage: Stage::Queued, ..bio });
        }
    }

    /// Keeps it, unless the capture will show no more of it.
    pub fn keep_waiting(&mut self, bio: Open) {
        let seen = self.device.seen;
        let will_be_placed = bio.stage == Stage::Queued && seen.has(Kind::GetRequest);
        let will_go_on = match bio.is_empty_flush() {
            true => self.device.shows_completions && !seen.hides_flush_ends(),
            false => self.device.shows_completions || seen.has(Kind::Dispatch),
        };
        if will_be_placed || will_go_on { self.device.waiting.put(bio) } else { self.abandon(&bio) }
    }
}
