//! Q, X, G, M and F: the steps of a bio before it is part of a request.

use iorec_schema::probe::{Record, flag, kind};

use super::open::{Bio, Key, Open, Stage, position_of};
use super::step::{Step, words};
use crate::names::Op;
use crate::trace::{Comm, Kind};

/// A capture has only its name to tell a kernel thread by. Most of the others have a slash.
const KERNEL_THREADS: [&str; 8] =
    ["kworker", "kswapd", "kjournald", "pdflush", "flush-", "dmcrypt_write", "z_", "txg_sync"];

fn is_kernel_thread(comm: &Comm) -> bool {
    comm.contains(&b'/') || KERNEL_THREADS.iter().any(|name| comm.starts_with(name.as_bytes()))
}

impl Step<'_, '_> {
    pub fn queue(&mut self) {
        if self.is_remainder_queued_again() {
            return;
        }
        let trace = self.trace;
        let mut bio = self.new_bio(Stage::Queued);
        if let Some(announced) = self.take_announced(trace.sector, false) {
            // Text gives no sector on the Q of a flush.
            (bio.sector, bio.bio.address) = (announced.sector, announced.bio.address);
            (bio.partition, bio.is_from_above) = (announced.partition, announced.is_from_above);
        }
        let comm = self.shared.survey.notes.comm(trace);
        let flags = match () {
            () if is_kernel_thread(&comm) => flag::BY_KERNEL | flag::KERNEL_THREAD,
            () if bio.is_from_above => flag::BY_KERNEL,
            () => 0,
        };
        let record = self.record(kind::QUEUE, flags, &bio);
        self.report(&Record { detail: trace.cgroup, comm: words(comm), ..record });
        self.keep_waiting(bio);
    }

    /// Linux 4.3 to 4.11 give a Q to what a split leaves, and the first of them give no X.
    fn is_remainder_queued_again(&mut self) -> bool {
        let trace = self.trace;
        let Some(last) = self.device.waiting.up_to(trace.sector).next() else { return false };
        let is_tail = (last.stage, last.tid, last.op) == (Stage::Queued, trace.tid, self.op)
            && last.end() == trace.end()
            && trace.bytes >= 512
            && self.device.habits.has(Kind::GetRequest);
        if !is_tail || last.sector == trace.sector {
            return is_tail && last.is_remainder;
        }
        let piece = self.cut(last.key(), last.bytes - trace.bytes);
        self.device.waiting.put(piece);
        true
    }

    pub fn split(&mut self) {
        let trace = self.trace;
        // The kernel gives only the low half of the remainder's sector.
        let sectors = u64::from(trace.value.wrapping_sub(trace.sector) as u32);
        if !self.device.habits.takes_requests() {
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
        self.report(&Record {
            peer: bio.bio.address,
            sector: remainder,
            bytes: ((bio.end() - remainder) << 9) as u32,
            ..self.record(kind::SPLIT, 0, bio)
        });
    }

    /// Takes the front off a queued bio, which must be longer than `bytes`.
    pub fn cut(&mut self, key: Key, bytes: u32) -> Open {
        let (mut rest, address) = (self.device.waiting.take(key), self.new_address());
        let bio = Bio { address, sector: rest.sector, bytes };
        let piece = Open { serial: address, bytes, bio, is_remainder: false, ..rest.clone() };
        self.report(&Record { peer: rest.bio.address, ..self.record(kind::SPLIT, 0, &piece) });
        rest.drop_front(bytes);
        (rest.bio.sector, rest.bio.bytes, rest.is_remainder) = (rest.sector, rest.bytes, true);
        self.device.waiting.put(rest);
        piece
    }

    pub fn place(&mut self, kind: u8, stage: Stage) {
        let (trace, op) = (self.trace, self.op);
        self.adopt_announced();
        let position = position_of(trace, op);
        let exact = self.queued_at(position, |bio| (bio.op, bio.bytes) == (op, trace.bytes));
        // An action mask drops every X.
        let is_longer = |bio: &Open| bio.op == op && bio.end() > trace.end() && trace.bytes >= 512;
        let mut bio = match exact {
            Some(key) => self.device.waiting.take(key),
            None => match self.queued_at(position, is_longer) {
                Some(key) => self.cut(key, trace.bytes),
                // Older kernels give a G to a passthrough command, which has no bio.
                None if trace.bytes == 0 && op != Op::FLUSH => return,
                None => {
                    self.note_orphan();
                    self.new_bio(stage)
                }
            },
        };
        self.report(&self.record(kind, 0, &bio));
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

    /// A bio that md passes on as it is has had its only Q on the device above.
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

    /// Shelves it, unless the capture will show no more of it.
    fn keep_waiting(&mut self, bio: Open) {
        let habits = self.device.habits;
        let will_be_placed = bio.stage == Stage::Queued && habits.has(Kind::GetRequest);
        let will_go_on = match bio.is_empty_flush() {
            true => self.device.shows_completions && !habits.hides_flush_ends(),
            false => self.device.shows_completions || habits.has(Kind::Dispatch),
        };
        if will_be_placed || will_go_on { self.device.waiting.put(bio) } else { self.abandon(&bio) }
    }
}
