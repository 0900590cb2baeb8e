//! The table of open I/Os. A slot's position is the id that its rows carry.

use std::ops::{Index, IndexMut};

use iorec_schema::event::Extent;
use iorec_segment::prefetch_bytes;

use super::free_ids::FreeIds;
use crate::target::Target;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BioStage {
    #[default]
    Absent,
    /// Remapped, with its Q still to come.
    Announced,
    Queued,
    /// It has a request of its own or was merged into one.
    Placed,
    /// The stand-in for a cloned request's bios, which get no events of their own.
    Cloned,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RequestStage {
    #[default]
    Absent,
    Waiting,
    Dispatched,
    /// Its data is written, and it waits for a flush.
    Flushing,
    Ended,
}

/// The last step of an I/O that only the fast path has touched, whose other fields it thus knows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FastStage {
    /// The slow path has it, or it has ended.
    #[default]
    Off,
    Queued,
    Placed,
    Inserted,
    Dispatched,
}

/// An extent with the two parts of its context that a record can change, for a quick comparison.
#[derive(Clone, Copy, Debug, Default)]
pub struct LastExtent {
    pub extent: Extent,
    pub op_flags: u32,
    pub disk: u32,
}

impl LastExtent {
    #[inline(always)]
    pub fn new(Target { sector, bytes, op_flags, disk }: Target, context: u32) -> Self {
        Self { extent: Extent { sector, bytes, context }, op_flags, disk }
    }
}

/// A bio, the request that was made for it, or both. Ids of zero mean none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slot {
    /// The open bio, the open request, and each other slot whose `request` or `children` lead here.
    /// The id is recycled, and its rows are no longer carried, when none is left.
    pub holds: u32,
    pub first_row: i64,
    pub first_ts_ns: i64,

    pub bio_stage: BioStage,
    /// Whether [`super::stacking::Parents`] lists the bio.
    pub is_indexed: bool,
    /// Whether [`super::silent_volumes::SilentVolumes`] does.
    pub is_listed: bool,
    /// Whether `parent` is what this bio was split from, as opposed to remapped from.
    pub is_piece: bool,
    /// The bio's own I/O has ended, but pieces that were split from it have not.
    pub awaits_pieces: bool,
    pub is_front_merge: bool,
    pub bio_address: u64,
    /// It writes to a journal in which each write is a commit.
    pub is_commit: bool,
    /// Its end was missed, so the time at which it is given up says nothing.
    pub is_forgotten: bool,
    /// Whether its Q was seen. If not, `queued_ns` is zero, at which an import may also begin.
    pub was_queued: bool,
    pub queued_ns: i64,
    pub queued_bytes: u32,
    pub placed_ns: i64,
    pub bio: LastExtent,
    pub request: u32,
    pub next_in_request: u32,
    pub open_pieces: u32,
    pub parent: u32,
    pub first_child: u32,
    pub next_sibling: u32,
    /// Nanoseconds since the disk's previous Q; negative if there was none.
    pub q2q_ns: i64,

    pub request_stage: RequestStage,
    pub is_partly_complete: bool,
    pub request_address: u64,
    pub last_request: LastExtent,
    pub first_bio: u32,
    /// The value of the tracker's `gaps` when the request was counted into its disk's depth.
    pub counted_in: u32,
    /// When it was dispatched or, in a flush sequence, when it began to wait.
    pub since_ns: i64,
    /// What its data and its flushes took the driver.
    pub served_ns: i64,
    /// The driver handed it back after a timeout.
    pub was_given_up: bool,
    /// The errno of the request, or of a bio that has none.
    pub error: u16,
    /// When the bio ended, unless that was on the fast path.
    pub ended_ns: i64,

    pub fast_stage: FastStage,
    /// Set if it is on the fast path.
    pub disk_index: u32,
}

impl Slot {
    pub fn has_open_request(&self) -> bool {
        !matches!(self.request_stage, RequestStage::Absent | RequestStage::Ended)
    }
}

pub struct Slots {
    slots: Vec<Slot>,
    free: FreeIds,
}

impl Slots {
    pub fn new() -> Self {
        Self { slots: vec![Slot::default()], free: FreeIds::default() }
    }

    #[inline]
    pub fn in_use(&self) -> usize {
        self.slots.len() - 1 - self.free.count()
    }

    /// The new slot has no holds yet.
    #[inline(always)]
    pub fn allocate(&mut self, first_row: i64, first_ts_ns: i64) -> u32 {
        let id = self.free.take().unwrap_or_else(|| self.grow());
        self[id] = Slot { first_row, first_ts_ns, ..Slot::default() };
        id
    }

    /// A slot that was in use before, for the caller to overwrite.
    #[inline(always)]
    pub fn reuse(&mut self) -> Option<(u32, &mut Slot)> {
        let id = self.free.take()?;
        Some((id, &mut self.slots[id as usize]))
    }

    /// The id that [`Self::reuse`] would give.
    #[inline(always)]
    pub fn next_reused(&self) -> Option<u32> {
        self.free.lowest()
    }

    /// For a slot that neither has holds nor holds others.
    #[inline(always)]
    pub fn free(&mut self, id: u32) {
        self.free.add(id);
    }

    #[inline(always)]
    pub fn expect(&self, id: u32) {
        prefetch_bytes(self.slots.as_ptr().wrapping_add(id as usize), size_of::<Slot>());
    }

    /// Unlike indexing, this leaves a slot on the fast path.
    #[inline(always)]
    pub fn get_mut(&mut self, id: u32) -> Option<&mut Slot> {
        self.slots.get_mut(id as usize)
    }

    #[cold]
    fn grow(&mut self) -> u32 {
        self.free.make_room(self.slots.len() as u32);
        self.slots.push(Slot::default());
        self.slots.len() as u32 - 1
    }

    #[inline(always)]
    pub fn release(&mut self, id: u32) {
        let slot = &mut self[id];
        slot.holds -= 1;
        if slot.holds == 0 {
            let holds_others = slot.first_child != 0 || (slot.request != 0 && slot.request != id);
            self.free.add(id);
            if holds_others {
                self.release_held_by(id);
            }
        }
    }

    /// A finished child or request stays until what it served is gone, because pairing that
    /// starts from a later segment needs its rows.
    #[inline(never)]
    fn release_held_by(&mut self, id: u32) {
        let Slot { request, first_child, .. } = self[id];
        if request != 0 && request != id {
            self.release(request);
        }
        let mut child = first_child;
        while child != 0 {
            let next = self[child].next_sibling;
            self[child].parent = 0;
            self.release(child);
            child = next;
        }
    }

    pub fn adopt(&mut self, parent: u32, child: u32) {
        let next_sibling = std::mem::replace(&mut self[parent].first_child, child);
        let slot = &mut self[child];
        (slot.parent, slot.next_sibling) = (parent, next_sibling);
        slot.holds += 1;
    }

    pub fn live(&self) -> impl Iterator<Item = (u32, &Slot)> {
        (0..).zip(&self.slots).filter(|(_, slot)| slot.holds > 0)
    }

    /// The contexts that open bios and requests refer to.
    pub fn contexts_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        self.slots.iter_mut().flat_map(|slot| {
            let (bio, request) = (slot.bio_stage != BioStage::Absent, slot.has_open_request());
            let bio = bio.then_some(&mut slot.bio.extent.context);
            bio.into_iter().chain(request.then_some(&mut slot.last_request.extent.context))
        })
    }
}

impl Index<u32> for Slots {
    type Output = Slot;

    #[inline]
    fn index(&self, id: u32) -> &Slot {
        &self.slots[id as usize]
    }
}

impl IndexMut<u32> for Slots {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut Slot {
        let slot = &mut self.slots[id as usize];
        slot.fast_stage = FastStage::Off;
        slot
    }
}
