//! Finds the request that a record is about, and keeps the list of the bios in it.

use iorec_abi::records::block::{Link, Request};
use iorec_schema::event::{Action, Event, Extent};

use crate::contexts::Namer;
use crate::state::slots::{BioStage, RequestStage};
use crate::tracker::{MAX_PENDING_LINKS, Tracker};

impl<N: Namer> Tracker<N> {
    /// Keeps a link until its request's record comes.
    #[inline(always)]
    pub fn expect_link(&mut self, link: &Link) {
        if self.links.len() < MAX_PENDING_LINKS {
            self.links.push((self.now_ns, *link));
        } else {
            self.evicted += 1;
        }
    }

    /// The request of a record that cannot follow a dispatch.
    #[inline(always)]
    pub fn waiting_request(&mut self, request: &Request) -> u32 {
        self.find_or_begin(request, |stage| stage == RequestStage::Waiting)
    }

    #[inline(always)]
    pub fn any_request(&mut self, request: &Request) -> u32 {
        self.find_or_begin(request, |_| true)
    }

    /// Finds or begins the request, and links its first bio.
    #[inline(always)]
    fn find_or_begin(
        &mut self,
        request: &Request,
        may_follow: impl Fn(RequestStage) -> bool,
    ) -> u32 {
        match self.requests.get(request.address) {
            Some(id)
                if may_follow(self.slots[id].request_stage) && self.link_first_bio(id, request) =>
            {
                id
            }
            stale => {
                if let Some(stale) = stale {
                    self.forget_request(stale);
                }
                self.begin_request(request)
            }
        }
    }

    /// Returns false if the record's first bio shows that it concerns a later request.
    #[inline(always)]
    fn link_first_bio(&mut self, id: u32, request: &Request) -> bool {
        let slot = &self.slots[id];
        if request.first_bio == slot.bio_address && slot.request == id {
            return true;
        }
        let Some(bio) = self.bios.get(request.first_bio) else { return true };
        if self.slots[bio].request == id {
            return true;
        }
        // A request gets another first bio by a front merge, or by completing the old one.
        let Extent { sector: old_start, bytes: old_bytes, .. } = slot.last_request.extent;
        let end = |start: i64, bytes: u32| start.saturating_add((bytes >> 9).into());
        let start = request.sector as i64;
        let is_merge = slot.request_stage == RequestStage::Waiting
            && self.slots[bio].is_front_merge
            && start < old_start
            && old_start < end(start, request.bytes);
        let is_rest =
            slot.is_partly_complete && slot.since_ns == 0 && start == end(old_start, old_bytes);
        if !(is_merge || is_rest) || self.is_in_open_request(bio) {
            return false;
        }
        self.link(bio, id, None);
        true
    }

    #[inline(always)]
    fn begin_request(&mut self, request: &Request) -> u32 {
        let mut bio = self.bios.get(request.first_bio);
        if let Some(known) = bio
            && (self.is_in_open_request(known)
                || self.slots[known].bio_stage == BioStage::Announced)
        {
            self.forget_bio(known);
            bio = None;
        }
        // A request takes the id of its first bio, which links the two without a row.
        let id = match bio {
            Some(bio) if self.slots[bio].request_stage == RequestStage::Absent => {
                let slot = &mut self.slots[bio];
                (slot.request, slot.first_bio, slot.last_request) = (bio, bio, slot.bio);
                bio
            }
            _ => self.begin_request_under_own_id(request, bio),
        };
        self.requests.insert(request.address, id);
        let slot = &mut self.slots[id];
        (slot.request_stage, slot.request_address) = (RequestStage::Waiting, request.address);
        slot.holds += 1;
        id
    }

    #[inline(never)]
    fn begin_request_under_own_id(&mut self, request: &Request, bio: Option<u32>) -> u32 {
        let id = self.allocate();
        self.slots[id].last_request = match bio {
            Some(bio) => self.extent_in_new_context(request.into(), self.slots[bio].bio),
            None => self.anonymous_extent(request.into(), 0),
        };
        let last = self.slots[id].last_request;
        let context = self.contexts.get(last.extent.context);
        let has_unknown_bio = bio.is_none() && request.first_bio != 0 && !context.is_passthrough;
        if has_unknown_bio {
            // Its Q was missed. Beginning a bio under the same id keeps the I/O on record.
            self.bios.insert(request.first_bio, id);
            let slot = &mut self.slots[id];
            (slot.holds, slot.bio_stage, slot.bio_address, slot.bio) =
                (1, BioStage::Placed, request.first_bio, last);
            (slot.request, slot.first_bio) = (id, id);
            self.emit(Event {
                extent: Some(last.extent),
                peer: id,
                ..self.event(Action::Link, id)
            });
        } else {
            self.emit(Event { extent: Some(last.extent), ..self.event(Action::NewRequest, id) });
            if let Some(bio) = bio {
                self.link(bio, id, None);
            }
        }
        id
    }

    #[inline(never)]
    pub fn link_other_bios(&mut self, id: u32, address: u64) {
        let mut links = std::mem::take(&mut self.links);
        // A link made during a gap may have lost its request's record, and would join the next.
        links.retain(|&(taken_ns, _)| {
            taken_ns > self.gap_until_ns || self.now_ns <= self.gap_until_ns
        });
        for (_, link) in links.extract_if(.., |(_, link)| link.request == address) {
            if self.slots[id].bio_stage == BioStage::Cloned {
                continue;
            }
            match self.bios.get(link.bio.address) {
                Some(bio) if self.slots[bio].request == id => {}
                Some(bio) if !self.is_in_open_request(bio) => self.link(bio, id, None),
                _ if self
                    .contexts
                    .get(self.slots[id].last_request.extent.context)
                    .is_passthrough => {}
                _ => {
                    let (bio, extent) = self.begin_unannounced_bio(&link.bio);
                    self.link(bio, id, extent);
                }
            }
        }
        self.links = links;
    }

    #[inline(never)]
    fn link(&mut self, bio: u32, request: u32, extent: Option<Extent>) {
        let next = std::mem::replace(&mut self.slots[request].first_bio, bio);
        self.slots[request].holds += u32::from(bio != request);
        let slot = &mut self.slots[bio];
        (slot.request, slot.next_in_request, slot.bio_stage) = (request, next, BioStage::Placed);
        self.emit(Event { extent, peer: request, ..self.event(Action::Link, bio) });
    }

    /// Frees a request's bios to join another.
    pub fn unlink_bios(&mut self, request: u32, stage: BioStage) {
        let mut bio = std::mem::take(&mut self.slots[request].first_bio);
        while bio != 0 {
            let slot = &mut self.slots[bio];
            let next = std::mem::take(&mut slot.next_in_request);
            (slot.request, slot.bio_stage) = (0, stage);
            self.slots[request].holds -= u32::from(bio != request);
            bio = next;
        }
    }
}
