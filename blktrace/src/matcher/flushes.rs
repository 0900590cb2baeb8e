//! Flushes, which have no sector to be matched by.
//!
//! A bio that asks for one waits until a flush request, which serves all that waited when it was
//! dispatched, has completed. The bio's request then gets a completion of no bytes:
//! <https://github.com/gregkh/linux/blob/v6.12.122/block/blk-flush.c#L244-L257>
//! <https://github.com/gregkh/linux/blob/v6.12.122/block/blk-flush.c#L182-L192>

use std::cmp::Reverse;

use iorec_tracker::import::{Completion, Operation};

use super::open::{NOWHERE, Open, Stage};
use super::state::Flushes;
use super::step::Step;
use crate::trace::category;

impl Step<'_, '_> {
    /// Kernels before blk-mq insert the request of an empty flush.
    pub fn take_inserted_flush(&mut self) -> Option<Open> {
        let trace = self.trace;
        let is_own = |open: &&Open| {
            open.is_empty_flush()
                && (open.tid, open.request) == (trace.tid, None)
                && (open.categories ^ trace.categories) & category::WRITE == 0
        };
        let key = self.device.waiting.newest_at(NOWHERE).find(is_own)?.key();
        Some(Open { stage: Stage::Placed, ..self.device.waiting.take(key) })
    }

    /// A hardware queue has one flush request, so a CPU that dispatches it again has seen it end:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/block/blk-flush.c#L289-L305>
    pub fn give_up_earlier_flush(&mut self) {
        let is_earlier = |open: &&Open| {
            (open.op, open.cpu) == (Operation::Flush, self.trace.cpu) && !open.is_from_above
        };
        let earlier = self.device.dispatched.newest_at(NOWHERE).find(is_earlier).map(Open::key);
        if let Some(key) = earlier {
            let flush = self.device.dispatched.take(key);
            self.give_up(&flush);
        }
    }

    pub fn complete_flush_request(&mut self) {
        let (cpu, device) = (self.trace.cpu, &mut *self.device);
        let flushes =
            || device.dispatched.oldest_at(NOWHERE).filter(|open| open.op == Operation::Flush);
        let own = flushes().find(|flush| flush.cpu == cpu);
        self.shared.tally.twins += u64::from(own.is_none() && flushes().count() > 1);
        let key = own.or(flushes().next()).map(Open::key);
        let flush = match key {
            Some(key) => device.dispatched.take(key),
            None => self.gather().unwrap_or_else(|| self.new_bare_request()),
        };
        if self.device.seen.has_flush_dispatch {
            let flushes = &mut self.device.flushes;
            flushes.previous_ns = std::mem::replace(&mut flushes.last_ns, flush.dispatched_ns);
        }
        self.end_request(flush, Completion::Whole);
    }

    /// Returns false if no empty flush can have ended now.
    pub fn complete_empty_flush(&mut self) -> bool {
        let (trace, Flushes { last_ns, previous_ns }) = (self.trace, &self.device.flushes);
        let waiting = self.device.waiting.newest_at(NOWHERE);
        let served = waiting.filter(|open| open.is_empty_flush() && open.born_ns <= *last_ns);
        let has_last = *last_ns != i64::MAX;
        // One that an earlier flush should have served has lost its end, or is on another queue.
        let fit = |open: &&Open| {
            let (is_fresh, is_local) = (open.born_ns >= *previous_ns, open.cpu == trace.cpu);
            (
                open.sector == trace.sector,
                has_last && is_fresh,
                has_last && is_local,
                Reverse(open.serial),
            )
        };
        let Some(key) = served.max_by_key(fit).map(Open::key) else { return false };
        let flush = self.device.waiting.take(key);
        self.end_request(flush, Completion::Unsent);
        true
    }

    /// Whether the block layer has taken over a flush or FUA of this request, whose data has
    /// completed. It then completes once more:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/block/blk-flush.c#L443-L463>
    pub fn is_in_flush_sequence(&self, request: &Open) -> bool {
        let (seen, taken) = (self.device.seen, request.categories & !self.trace.categories);
        request.bio.is_some()
            && ((taken & category::FLUSH != 0 && !seen.hides_flush_ends())
                || (taken & category::FUA != 0 && seen.has_empty_completion))
    }
}
