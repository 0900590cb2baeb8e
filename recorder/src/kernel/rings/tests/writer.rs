//! The writing end of the rings, in the steps of `Ring::push` in recorder-ebpf. A test can stop
//! between any two, as an interrupt can stop a probe.

use std::convert::Infallible;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

use iorec_abi::contention::{self, Refusal};
use iorec_abi::records::block::Queue;
use iorec_abi::tables::PerRing;
use iorec_abi::{Header, RING_MARGIN, RingSlot, kind};
use memmap2::MmapMut;

use crate::kernel::mapped::MappedArray;
use crate::kernel::ring_size::RingSize;
use crate::kernel::rings::{MAX_RUN, Rings};

/// The kind of every record here.
pub const KIND: u8 = kind::QUEUE.code();

/// What the tests put in a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    pub ts_ns: u64,
    pub id: u64,
}

/// Only this and [`read_slot`] know a record's layout.
///
/// # Safety
/// The slot must be mapped, and reserved by the caller.
unsafe fn write_slot(slot: *mut RingSlot, event: Event, flags: u8) {
    // SAFETY: the caller's promise. Until the header is stored, the reader looks at nothing else.
    unsafe {
        let record = slot.cast::<Queue>();
        ((*record).ts_ns, (*record).bio.address) = (event.ts_ns, event.id);
        AtomicU32::from_ptr(&raw mut (*slot).header.0).store(Header::new(KIND, flags, 0).0, SeqCst);
    }
}

fn read_slot(slot: &RingSlot) -> Event {
    let record = slot.get(kind::QUEUE).expect("no other kind is written");
    Event { ts_ns: record.ts_ns, id: record.bio.address }
}

pub struct Writer {
    state: MappedArray<PerRing>,
    slots: MappedArray<RingSlot>,
}

/// Empty rings of `1 << shift` slots each.
pub fn rings(count: usize, shift: u32) -> (Rings, Vec<Writer>) {
    let memory = |_| {
        let bytes = size_of::<PerRing>() + (size_of::<RingSlot>() << shift);
        MappedArray::new(MmapMut::map_anon(bytes).unwrap().into())
    };
    let all: Vec<_> = (0..count).map(memory).collect();
    let states = || all.iter().map(|ring| ring.part(0, 1));
    let slots = || all.iter().map(|ring| ring.part(size_of::<PerRing>(), 1 << shift));
    let size = RingSize { rings: count as u32, shift };
    let writers = states().zip(slots()).map(|(state, slots)| Writer { state, slots });
    (Rings::new(size, states().collect(), slots().collect()), writers.collect())
}

/// What one merge passes on, and the time up to which it says that the stream is complete.
pub fn merge(rings: &mut Rings, until_ns: u64) -> (Vec<Event>, u64) {
    let mut events = Vec::new();
    let Ok(reached_ns) = rings.merge(until_ns, |run| {
        assert!((1..=MAX_RUN).contains(&run.len()));
        events.extend(run.iter().map(read_slot));
        Ok::<_, Infallible>(())
    });
    (events, reached_ns)
}

macro_rules! word {
    ($writer:expr, $($field:tt)+) => {
        // SAFETY: the word is mapped and aligned, and both ends access it only atomically.
        unsafe { AtomicU64::from_ptr(&raw mut (*$writer.state.pointer(0)).state.$($field)+) }
    };
}

impl Writer {
    /// How many records a ring takes before it overflows.
    pub fn room(&self) -> u64 {
        self.slots.length() as u64 - RING_MARGIN
    }

    /// Slots that the reader has given back.
    pub fn tail(&self) -> u64 {
        word!(self, tail).load(SeqCst)
    }

    /// Returns the slot's position, or counts a record as lost.
    pub fn reserve(&self, now_ns: u64) -> Option<u64> {
        let tail = self.tail();
        if word!(self, head).load(SeqCst) - tail < self.room() {
            return Some(word!(self, head).fetch_add(1, SeqCst));
        }
        self.count_lost(now_ns);
        None
    }

    /// As the older probes reserve. Others get to run between an add and its reading.
    pub fn contend(&self, pauses: bool) -> Result<u64, Refusal> {
        let add = |amount| {
            word!(self, head).fetch_add(amount, SeqCst);
            if pauses {
                std::thread::yield_now();
            }
            word!(self, head).load(SeqCst)
        };
        contention::reserve(add, || self.tail(), self.room())
    }

    pub fn count_lost(&self, now_ns: u64) {
        if word!(self, loss_start_ns).load(SeqCst) == 0 {
            word!(self, loss_start_ns).store(now_ns, SeqCst);
        }
        word!(self, loss_end_ns).store(now_ns, SeqCst);
        word!(self, lost[KIND as usize]).fetch_add(1, SeqCst);
    }

    /// `position` must come from [`Self::reserve`], and be used once.
    pub fn commit(&self, position: u64, event: Event) {
        let length = self.slots.length() as u64;
        let lap = if position & length == 0 { Header::LAP } else { 0 };
        // SAFETY: the pointer is within the ring, and the position has been reserved.
        unsafe { write_slot(self.slots.pointer((position % length) as usize), event, lap) };
    }

    /// Returns whether there was room.
    pub fn push(&self, event: Event) -> bool {
        self.reserve(event.ts_ns).map(|position| self.commit(position, event)).is_some()
    }

    /// As when the reader takes the start between a probe's look at it and its count.
    pub fn hide_loss_start(&self) {
        word!(self, loss_start_ns).store(0, SeqCst);
    }

    pub fn count_failure(&self, failure: usize) {
        word!(self, failures[failure]).fetch_add(1, SeqCst);
    }
}
