//! Records about bios.

use iorec_abi::records::block::{Bio, BioComplete, GetRequest, OP_MASK, Queue, Remap, Split};
use iorec_schema::event::{Action, Event, Extent};

use crate::contexts::Namer;
use crate::state::silent_volumes::Found;
use crate::state::slots::{BioStage, LastExtent};
use crate::state::stacking::Candidate;
use crate::status::errno;
use crate::target::Target;
use crate::tracker::Tracker;

impl<N: Namer> Tracker<N> {
    #[inline(always)]
    pub fn queue(&mut self, record: &Queue) {
        let id = match self.bios.get(record.bio.address) {
            Some(id) if self.is_announced_at(id, record.bio.disk, record.bio.sector) => id,
            _ => self.begin_bio(record.bio.address),
        };
        let is_stacked = self.silent_volumes.concern(record.bio.disk);
        let (source, peer) = if is_stacked { self.link_by_pages(id, &record.bio) } else { (0, 0) };
        let key = self.identify(id, record);
        let bio = self.extent((&record.bio).into(), &key);
        let value = self.note_arrival(id, bio.extent.context);
        let slot = &mut self.slots[id];
        (slot.bio_stage, slot.bio) = (BioStage::Queued, bio);
        (slot.was_queued, slot.queued_ns, slot.queued_bytes) =
            (true, self.now_ns, record.bio.bytes);
        if self.parents.watches(record.bio.disk) {
            self.index_bio(id);
        }
        let extent = Some(bio.extent);
        self.emit(Event { extent, value, peer, source, ..self.event(Action::Queue, id) });
    }

    /// Returns the volume and the bio that it serves there, or zeros if a remap has said so or
    /// nothing does.
    #[inline(never)]
    fn link_by_pages(&mut self, id: u32, bio: &Bio) -> (u32, u32) {
        let Found { parent, is_listed } = self.silent_volumes.queue(id, bio);
        self.slots[id].is_listed = is_listed;
        let Some((volume, parent)) = parent.filter(|_| self.slots[id].parent == 0) else {
            return (0, 0);
        };
        self.slots.adopt(parent, id);
        self.sources.insert(volume);
        (volume, parent)
    }

    /// Returns the time since the disk's previous arrival, if this segment does not show it.
    #[inline(always)]
    fn note_arrival(&mut self, id: u32, context: u32) -> Option<i64> {
        let now_ns = self.now_ns;
        let disk = self.disk_mut(context);
        let previous_ns = std::mem::replace(&mut disk.last_queue_ns, now_ns);
        let is_here = std::mem::replace(&mut disk.last_queue_is_here, true);
        let q2q_ns = (previous_ns > self.gap_until_ns.max(0)).then_some(now_ns - previous_ns);
        self.slots[id].q2q_ns = q2q_ns.unwrap_or(-1);
        q2q_ns.filter(|_| !is_here)
    }

    fn is_announced_at(&self, id: u32, disk: u32, sector: u64) -> bool {
        let slot = &self.slots[id];
        slot.bio_stage == BioStage::Announced
            && (slot.bio.disk, slot.bio.extent.sector) == (disk, sector as i64)
    }

    #[inline(always)]
    pub fn get_request(&mut self, record: &GetRequest) {
        if !record.has(GetRequest::AS_QUEUED) {
            return self.place(&record.bio, Action::GetRequest);
        }
        // If its Q was lost or dropped, its request says all that is known.
        if let Some(id) = self.queued_bio(record.bio.address) {
            self.note_placed(id, None, Action::GetRequest);
        }
    }

    /// A bio gets a request, or joins one.
    #[inline(always)]
    pub fn place(&mut self, bio: &Bio, action: Action) {
        let (id, extent) = match self.bios.get(bio.address) {
            Some(id) if self.slots[id].bio_stage == BioStage::Queued => {
                (id, self.update_bio(id, bio))
            }
            _ => self.begin_unannounced_bio(bio),
        };
        self.note_placed(id, extent, action);
    }

    #[inline(always)]
    fn note_placed(&mut self, id: u32, extent: Option<Extent>, action: Action) {
        let slot = &mut self.slots[id];
        (slot.bio_stage, slot.placed_ns) = (BioStage::Placed, self.now_ns);
        slot.is_front_merge = action == Action::FrontMerge;
        self.emit(Event { extent, ..self.event(action, id) });
    }

    #[inline(never)]
    pub fn split(&mut self, record: &Split) {
        let parent = self.queued_bio(record.parent);
        if record.parent == record.bio.address {
            // dm-crypt sends the front on later, and by then the bio is only what remains.
            self.watch(record.bio.disk);
            let (id, extent) = match parent {
                Some(id) => (id, self.update_bio(id, &record.bio)),
                None => self.begin_unannounced_bio(&record.bio),
            };
            return self.emit(Event { extent, ..self.event(Action::Trim, id) });
        }
        let Some(parent) = parent else {
            let (id, extent) = self.begin_unannounced_bio(&record.bio);
            return self.emit(Event { extent, ..self.event(Action::Split, id) });
        };
        self.begin_piece(parent, &record.bio);
    }

    fn begin_piece(&mut self, parent: u32, piece: &Bio) {
        let id = self.begin_bio(piece.address);
        let last = self.slots[parent].bio;
        let bio = self.changed_extent(piece.into(), last).unwrap_or(last);
        self.slots.adopt(parent, id);
        self.slots[parent].open_pieces += 1;
        let slot = &mut self.slots[id];
        (slot.bio_stage, slot.bio, slot.is_piece) = (BioStage::Queued, bio, true);
        self.emit(Event {
            extent: Some(bio.extent),
            peer: parent,
            ..self.event(Action::Split, id)
        });
    }

    #[inline(never)]
    pub fn remap(&mut self, record: &Remap) {
        let (source, source_sector) = (record.source_device, record.source_sector);
        self.sources.insert(source);
        let from_partition = source == record.bio.partition;
        if record.has(Remap::HAS_CHAIN) && record.has(Remap::QUEUED) {
            self.adopt_silent_piece(record);
        }
        let known = self.bios.get(record.bio.address);
        let continues = known.filter(|&id| match record.has(Remap::QUEUED) {
            true => self.slots[id].bio_stage == BioStage::Queued,
            false => from_partition && self.is_announced_at(id, record.bio.disk, source_sector),
        });
        let mut parent = 0;
        let (id, extent) = match continues {
            Some(id) => (id, self.update_bio(id, &record.bio)),
            None if record.has(Remap::QUEUED) => self.begin_unannounced_bio(&record.bio),
            None => {
                let (id, extent) = self.begin_unannounced_bio(&record.bio);
                self.slots[id].bio_stage = BioStage::Announced;
                if !from_partition && let Some(found) = self.find_parent(id, record) {
                    self.slots.adopt(found, id);
                    parent = found;
                }
                (id, extent)
            }
        };
        let value = Some(source_sector as i64);
        self.emit(Event { extent, peer: parent, source, value, ..self.event(Action::Remap, id) });
    }

    /// Before Linux 5.14, md's stripes send on the bio itself, and pieces that they cut from it with no
    /// event. So does NVMe's multipath, whose splits were told by what remained.
    fn adopt_silent_piece(&mut self, record: &Remap) {
        if self.queued_bio(record.bio.address).is_some() {
            return;
        }
        // It may have been cut from a piece that has not shown yet, and the rest may have gone ahead.
        let is_open =
            |&id: &u32| matches!(self.slots[id].bio_stage, BioStage::Queued | BioStage::Placed);
        let mut above = record.chain.into_iter().filter_map(|address| self.bios.get(address));
        if let Some(parent) = above.find(is_open) {
            let bio =
                Bio { disk: record.source_device, sector: record.source_sector, ..record.bio };
            self.begin_piece(parent, &bio);
        }
    }

    fn find_parent(&mut self, clone: u32, record: &Remap) -> Option<u32> {
        self.watch(record.source_device);
        self.silent_volumes.remove(record.source_device);
        let clone = Candidate { sector: record.source_sector as i64, ..self.candidate(clone) };
        self.parents.claim(record.source_device, clone)
    }

    /// Begins to list the open bios of a disk that has turned out to be a volume.
    fn watch(&mut self, disk: u32) {
        if !self.parents.watches(disk) {
            self.parents.watch(disk);
            self.submitters.clear();
            let on_disk = self.slots.live().filter(|(_, slot)| {
                slot.bio_stage == BioStage::Queued && slot.bio.disk == disk && !slot.is_piece
            });
            for id in on_disk.map(|(id, _)| id).collect::<Vec<_>>() {
                self.index_bio(id);
            }
        }
    }

    #[inline(never)]
    fn index_bio(&mut self, id: u32) {
        self.slots[id].is_indexed = true;
        self.parents.add(self.slots[id].bio.disk, self.candidate(id));
    }

    fn candidate(&self, id: u32) -> Candidate {
        let slot = &self.slots[id];
        let LastExtent { extent, op_flags, .. } = slot.bio;
        Candidate {
            id,
            first_row: slot.first_row,
            sector: extent.sector,
            bytes: extent.bytes,
            op: op_flags & OP_MASK,
            wants_preflush: self.contexts.get(extent.context).wants_preflush,
            cpu: self.cpu,
        }
    }

    #[inline(never)]
    pub fn complete_bio(&mut self, record: &BioComplete) {
        let target = Target::from(&record.bio);
        if record.status != 0 {
            self.check_error(target, record.status);
        }
        let (id, extent) = match self.bios.get(record.bio.address) {
            // NVMe multipath reports the first bio of a request just before the request itself:
            // https://github.com/gregkh/linux/blob/v6.12.122/drivers/nvme/host/nvme.h#L980-L986
            Some(id) if self.is_in_open_request(id) => {
                return self.repeat_completion(target, record.status);
            }
            None if self.has_given_up_bios => return,
            // A driver may have consumed the bio's sector and size by now.
            Some(id) => (id, None),
            // On Linux 6.1, md splits with no event. The piece is chained to a bio that ends later:
            // https://github.com/gregkh/linux/blob/v6.1.195/drivers/md/raid0.c#L613-L617
            None if self.queued_bio(record.private).is_some() => {
                return self.repeat_completion(target, record.status);
            }
            None => self.begin_unannounced_bio(&record.bio),
        };
        // An error anywhere in a chain is passed on to its last bio, and cannot be placed.
        for earlier in self.take_chain(record.bio.address) {
            self.finish_bio(earlier, None, 0);
        }
        self.finish_bio(id, extent, record.status);
    }

    fn finish_bio(&mut self, id: u32, extent: Option<Extent>, status: u32) {
        self.emit(Event { extent, value: errno(status), ..self.event(Action::BioComplete, id) });
        self.slots[id].error = errno(status).unwrap_or(0) as u16;
        self.end_bio(id);
    }

    #[inline(always)]
    pub fn is_in_open_request(&self, id: u32) -> bool {
        let request = self.slots[id].request;
        request != 0 && self.slots[request].has_open_request()
    }

    pub fn queued_bio(&self, address: u64) -> Option<u32> {
        self.bios.get(address).filter(|&id| self.slots[id].bio_stage == BioStage::Queued)
    }

    #[inline(always)]
    fn update_bio(&mut self, id: u32, bio: &Bio) -> Option<Extent> {
        let changed = self.changed_extent(bio.into(), self.slots[id].bio)?;
        self.slots[id].bio = changed;
        Some(changed.extent)
    }

    #[inline(always)]
    fn begin_bio(&mut self, address: u64) -> u32 {
        if let Some(old) = self.bios.get(address) {
            self.vacate_address(old);
        }
        let id = self.allocate();
        self.bios.insert(address, id);
        let slot = &mut self.slots[id];
        (slot.holds, slot.bio_address) = (1, address);
        id
    }

    /// A bio first seen after its Q, or before it.
    #[inline(never)]
    pub fn begin_unannounced_bio(&mut self, bio: &Bio) -> (u32, Option<Extent>) {
        let id = self.begin_bio(bio.address);
        let last = self.anonymous_extent(bio.into(), bio.partition);
        let slot = &mut self.slots[id];
        (slot.bio_stage, slot.bio) = (BioStage::Queued, last);
        (id, Some(last.extent))
    }

    /// The kernel has given an open bio's address to another.
    #[cold]
    fn vacate_address(&mut self, id: u32) {
        // A partial completion ends bios early. The request's end, or its loss, settles it:
        // https://github.com/gregkh/linux/blob/v6.12.122/block/blk-mq.c#L988-L1025
        if self.is_in_open_request(id) || self.chains.has((id, self.slots[id].queued_ns)) {
            self.unmap_bio(id);
        } else {
            for earlier in self.take_chain(self.slots[id].bio_address) {
                self.forget_bio(earlier);
            }
            self.forget_bio(id);
        }
    }

    #[inline(always)]
    fn unmap_bio(&mut self, id: u32) {
        let address = std::mem::take(&mut self.slots[id].bio_address);
        if address != 0 {
            self.bios.remove(address);
        }
    }

    pub fn forget_bio(&mut self, id: u32) {
        if self.is_in_open_request(id) {
            return self.forget_request(self.slots[id].request);
        }
        if self.slots[id].bio_stage != BioStage::Announced {
            self.note_missed_end(id);
        }
        self.give_up_bio(id);
    }

    /// Its end will not be known.
    pub fn give_up_bio(&mut self, id: u32) {
        let never_queued = self.slots[id].bio_stage == BioStage::Announced;
        self.emit(self.event(if never_queued { Action::Cancel } else { Action::ForgetBio }, id));
        (self.slots[id].open_pieces, self.slots[id].is_forgotten) = (0, true);
        self.end_bio(id);
    }

    /// The bio's own I/O is over. It stays open until the pieces split from it are over too.
    #[inline(always)]
    pub fn end_bio(&mut self, id: u32) {
        self.unmap_bio(id);
        let slot = &mut self.slots[id];
        slot.awaits_pieces = slot.open_pieces > 0;
        if slot.awaits_pieces {
            return;
        }
        if !slot.is_forgotten {
            self.count_ended(id);
        }
        let slot = &mut self.slots[id];
        (slot.bio_stage, slot.ended_ns) = (BioStage::Absent, self.now_ns);
        let has_relations = slot.is_indexed || slot.is_listed || slot.is_piece || slot.is_commit;
        if has_relations || slot.first_child != 0 {
            self.end_relations(id);
        }
        self.slots.release(id);
    }

    #[inline(never)]
    fn end_relations(&mut self, id: u32) {
        let slot = self.slots[id];
        if slot.is_indexed {
            self.parents.remove(id);
        }
        if slot.is_listed {
            self.silent_volumes.end(id);
        }
        if slot.is_commit && !slot.is_forgotten {
            self.note_log_write(&slot);
        }
        let mut child = slot.first_child;
        while child != 0 {
            // Such as a flush for a device without a write cache, which ends before its Q:
            // https://github.com/gregkh/linux/blob/v6.12.122/block/blk-core.c#L801-L812
            if self.slots[child].bio_stage == BioStage::Announced {
                self.forget_bio(child);
            }
            child = self.slots[child].next_sibling;
        }
        if slot.is_piece && slot.parent != 0 && self.slots[slot.parent].open_pieces > 0 {
            let error = self.slots[slot.request].error.max(slot.error);
            let parent = &mut self.slots[slot.parent];
            parent.error = parent.error.max(error);
            parent.is_forgotten |= slot.is_forgotten;
            parent.open_pieces -= 1;
            if parent.open_pieces == 0 && parent.awaits_pieces {
                self.end_bio(slot.parent);
            }
        }
    }
}
