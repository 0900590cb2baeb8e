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

    /// Some chains lead to a bio that is never queued, as a thin pool's discards do. Theirs would
    /// otherwise look stuck.
    pub fn give_up_loose_chains(&mut self, now_ns: i64) {
        let is_idle = |member @ &(id, queued_ns): &Member| {
            !self.is_waiting(member)
                || (now_ns - queued_ns > NEXT_BIO_NS && !self.has_open_clone(id))
        };
        let loose = self
            .chains
            .all()
            .filter(|&(later, chain)| self.bios.get(later).is_none() && chain.iter().all(is_idle));
        for later in Vec::from_iter(loose.map(|(later, _)| later)) {
            for id in self.take_chain(later) {
                self.advance(now_ns);
                self.give_up_bio(id);
            }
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
