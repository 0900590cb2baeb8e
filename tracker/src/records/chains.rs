//! Ends the bios that older kernels end with no record: see [`crate::state::chains`].

use iorec_abi::records::block::Chained;

use crate::contexts::Namer;
use crate::state::chains::Member;
use crate::state::slots::BioStage;
use crate::tracker::Tracker;

/// A chain's next bio has been queued by then, if it ever will be and nothing beneath holds it up.
const NEXT_BIO_NS: i64 = 200_000_000;

impl<N: Namer> Tracker<N> {
    #[inline(never)]
    pub fn chain(&mut self, record: &Chained) {
        if let Some(id) = self.queued_bio(record.bio) {
            self.chains.add((id, self.slots[id].queued_ns), record.bio, record.later);
        }
    }

    /// The bios that still wait for the one at that address.
    pub fn take_chain(&mut self, address: u64) -> Vec<u32> {
        let chain = self.chains.take(address).into_iter();
        chain.filter(|member| self.is_waiting(member)).map(|(id, _)| id).collect()
    }

    /// Gives up those that have ended by all signs, and would look stuck if they waited on: their clones
    /// have ended, or their chain leads to a bio that is never queued, as a thin pool's discards do.
    pub fn give_up_idle_members(&mut self, now_ns: i64) {
        let (mut idle, mut spent) = (Vec::<Member>::new(), Vec::new());
        for (later, chain) in self.chains.all() {
            let is_loose = self.bios.get(later).is_none();
            let mut waiting = chain.iter().filter(|member| self.is_waiting(member)).peekable();
            spent.extend(waiting.peek().is_none().then_some(later));
            idle.extend(waiting.filter(|&&(id, queued_ns)| {
                now_ns - queued_ns > NEXT_BIO_NS
                    && (is_loose || self.slots[id].first_child != 0)
                    && !self.has_open_clone(id)
            }));
        }
        spent.into_iter().for_each(|later| drop(self.chains.take(later)));
        for (id, _) in idle {
            self.advance(now_ns);
            self.give_up_bio(id);
        }
    }

    fn is_waiting(&self, &(id, queued_ns): &Member) -> bool {
        let slot = &self.slots[id];
        slot.bio_stage == BioStage::Queued && slot.queued_ns == queued_ns && !slot.awaits_pieces
    }

    fn has_open_clone(&self, id: u32) -> bool {
        let known = |id| Some(id).filter(|&id| id != 0);
        std::iter::successors(known(self.slots[id].first_child), |&id| {
            known(self.slots[id].next_sibling)
        })
        .any(|child| self.slots[child].bio_stage != BioStage::Absent)
    }
}
