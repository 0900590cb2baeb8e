//! The writing end of the per-CPU rings, which the recorder maps into its own memory.
//!
//! A BPF ring buffer costs two helper calls and a lock for each record. Here a slot is reserved
//! with one atomic add, on a cache line that no other CPU's probes touch.

use core::arch::asm;
use core::intrinsics::{AtomicOrdering, atomic_cxchg, atomic_xadd, atomic_xchg};
use core::ptr::{read_volatile, write_volatile};

use aya_ebpf::bindings::{BPF_F_MMAPABLE, BPF_RB_AVAIL_DATA, BPF_RB_FORCE_WAKEUP};
use aya_ebpf::helpers::generated::{bpf_get_smp_processor_id, bpf_ktime_get_ns};
use aya_ebpf::macros::map;
use aya_ebpf::maps::{Array, RingBuf};
use iorec_abi::records::task;
use iorec_abi::tables::{PerRing, Tables};
use iorec_abi::{Flags, Header, Kind, RecordType, RingSlot};

use crate::kernel::Task;
use crate::relocations::address;

/// For rings that are too large to lie among the tables.
#[map]
static SLOTS: Array<RingSlot> = Array::with_max_entries(1, BPF_F_MMAPABLE);
/// Rare, long records, and the means of waking the recorder.
#[map]
pub static NOTES: RingBuf = RingBuf::with_byte_size(NOTE_BYTES, 0);
const NOTE_BYTES: u32 = 1 << 20;

/// The ring of the CPU that the probe runs on.
#[derive(Clone, Copy)]
pub struct Ring {
    pub tables: *mut PerRing,
    cpu: u32,
}

impl Ring {
    #[inline(always)]
    pub fn current() -> Self {
        // SAFETY: the helper takes no arguments.
        let cpu = unsafe { bpf_get_smp_processor_id() };
        let offset: usize;
        // SAFETY: it only computes, in the one way that the verifier can bound. A CPU that came
        // online later shares a ring, which the atomic reservation allows.
        unsafe {
            asm!(
                "if {index} < {rings} goto +3",
                "{index} %= {rings}",
                "if {index} < {rings} goto +1",
                "{index} = 0",
                "{index} *= {stride}",
                index = inout(reg) u64::from(cpu) => offset,
                stride = in(reg) u64::from(config!(ring_stride)),
                rings = in(reg) u64::from(config!(rings)),
                options(pure, nomem, nostack),
            );
        }
        let first = address::<PerRing, { size_of::<Tables>() }>();
        Self { tables: first.wrapping_byte_add(offset), cpu }
    }

    #[inline(always)]
    fn slot(self, position: u64) -> Option<*mut RingSlot> {
        let within = position & u64::from(config!(ring_mask));
        if config!(has_large_rings) == 0 {
            return Some(
                self.tables.wrapping_add(1).cast::<RingSlot>().wrapping_add(within as usize),
            );
        }
        let index = self.cpu.checked_rem(config!(rings))?;
        SLOTS.get_ptr_mut(index * config!(ring_slots) + within as u32)
    }

    /// Adds a record, or counts it as lost and returns `None`.
    #[inline(always)]
    pub fn push<R: RecordType>(
        self,
        kind: Kind<R>,
        flags: Flags<R>,
        fill: impl FnOnce(&mut R),
    ) -> Option<()> {
        // SAFETY: `state` and `slot` are map values, which outlive the program. The slot is this
        // probe's alone from its reservation until the header is written.
        unsafe {
            // Taken before the reservation, so that the reader may raise it to that of any
            // earlier slot and still have a moment at which this probe was running.
            let now = now_ns();
            let state = &raw mut (*self.tables).state;
            let tail = read_volatile(&raw const (*state).tail);
            let used = read_volatile(&raw const (*state).head).wrapping_sub(tail);
            if used >= config!(ring_room).into() {
                if read_volatile(&raw const (*state).loss_start_ns) == 0 {
                    write_volatile(&raw mut (*state).loss_start_ns, now);
                }
                write_volatile(&raw mut (*state).loss_end_ns, now);
                increment(&raw mut (*state).lost[usize::from(kind.code())]);
                return None;
            }
            let position = increment(&raw mut (*state).head);
            let slot = self.slot(position)?;
            (*slot).ts_ns = now;
            fill((*slot).record_mut(kind));
            let lap = if position & u64::from(config!(ring_slots)) == 0 { Header::LAP } else { 0 };
            let header = Header::new(kind.code(), flags.bits() | lap, self.cpu);
            atomic_xchg::<_, { AtomicOrdering::SeqCst }>(&raw mut (*slot).header.0, header.0);
            if position & u64::from(config!(wake_mask)) == 0 {
                wake_recorder();
            }
        }
        Some(())
    }
}

#[inline(always)]
pub fn count_failure(failure: usize) {
    // SAFETY: the counter is in the tables.
    unsafe { increment(&raw mut (*Ring::current().tables).state.failures[failure]) };
}

#[inline(always)]
pub fn now_ns() -> u64 {
    // SAFETY: the helper takes no arguments.
    unsafe { bpf_ktime_get_ns() }
}

#[inline(always)]
pub fn describe_task(part: &mut task::Task, task: Task) {
    part.tid = task.tid();
    part.pid = task.pid();
    part.comm = task.comm();
}

/// Sets a word that is zero, and returns whether it was.
///
/// # Safety
/// `word` must point into a map value.
#[inline(always)]
pub unsafe fn claim_word(word: *mut u64, value: u64) -> bool {
    const ORDER: AtomicOrdering = AtomicOrdering::SeqCst;
    // SAFETY: the caller's promise.
    unsafe { atomic_cxchg::<_, ORDER, ORDER>(word, 0, value).1 }
}

/// Returns the old value.
///
/// # Safety
/// `counter` must point into a map value.
#[inline(always)]
pub unsafe fn increment(counter: *mut u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { add(counter, 1) }
}

/// As [`increment`], by any amount.
///
/// # Safety
/// `counter` must point into a map value.
#[inline(always)]
pub unsafe fn add(counter: *mut u64, amount: u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { atomic_xadd::<_, _, { AtomicOrdering::SeqCst }>(counter, amount) }
}

/// For after notes that were sent without waking it.
#[inline(always)]
pub fn wake_recorder_if_notes_pile_up() {
    if NOTES.query(BPF_RB_AVAIL_DATA.into()) > u64::from(NOTE_BYTES / 4) {
        wake_recorder();
    }
}

#[inline(always)]
pub fn are_notes_half_full() -> bool {
    NOTES.query(BPF_RB_AVAIL_DATA.into()) > u64::from(NOTE_BYTES / 2)
}

#[inline(always)]
pub fn wake_recorder() {
    // If the note ring is full, the recorder has been woken already.
    let _ = NOTES.output::<u64>(0, BPF_RB_FORCE_WAKEUP.into());
}
