//! The writing end of the per-CPU rings, which the recorder maps into its own memory.
//!
//! A BPF ring buffer costs two helper calls and a lock for each record. Here a slot is reserved
//! with one atomic add, on a cache line that no other CPU's probes touch.

use aya_ebpf::bindings::{BPF_F_MMAPABLE, BPF_RB_AVAIL_DATA, BPF_RB_FORCE_WAKEUP};
use aya_ebpf::helpers::generated::bpf_ktime_get_ns;
use aya_ebpf::macros::map;
use aya_ebpf::maps::{Array, RingBuf};
use iorec_abi::memos::Memos;
use iorec_abi::records::task;
use iorec_abi::relocations::SETTING;
use iorec_abi::tables::PerRing;
use iorec_abi::{BLOCK_TIME_STEP_NS, Flags, Header, Kind, RecordType, RingSlot};

use crate::atomics::{increment, publish};
use crate::kernel::Task;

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
    #[cfg(not(feature = "older"))]
    tables: *mut PerRing,
    cpu: u64,
}

#[cfg(not(feature = "older"))]
impl Ring {
    #[inline(always)]
    pub fn current() -> Self {
        let cpu = current_cpu();
        let offset: usize;
        // SAFETY: it only computes, in the one way that the verifier can bound. A CPU that came
        // online later shares a ring, which the atomic reservation allows.
        unsafe {
            core::arch::asm!(
                "if {index} < {rings} goto +3",
                "{index} %= {rings}",
                "if {index} < {rings} goto +1",
                "{index} = 0",
                "{index} *= {stride}",
                index = inout(reg) cpu => offset,
                rings = const SETTING + position!(rings) as i32,
                stride = const SETTING + position!(ring_stride) as i32,
                options(pure, nomem, nostack),
            );
        }
        Self { tables: first_tables().wrapping_byte_add(offset), cpu }
    }

    /// `None` on a CPU that shares another's.
    #[inline(always)]
    pub fn own() -> Option<Self> {
        let cpu = current_cpu();
        let mut offset = cpu;
        // SAFETY: it only computes, in the register that the verifier has just bounded.
        unsafe {
            core::arch::asm!(
                "if {offset} >= {rings} goto {shared}",
                "{offset} *= {stride}",
                offset = inout(reg) offset,
                rings = const SETTING + position!(rings) as i32,
                stride = const SETTING + position!(ring_stride) as i32,
                shared = label { return None },
                options(nomem, nostack),
            );
        }
        Some(Self { tables: first_tables().wrapping_byte_add(offset as usize), cpu })
    }

    #[inline(always)]
    pub fn memos(self) -> *mut Memos {
        // SAFETY: the field lies within the tables.
        unsafe { &raw mut (*self.tables).memos }
    }

    #[inline(always)]
    pub fn tables(self) -> Option<*mut PerRing> {
        Some(self.tables)
    }

    /// A slot and its position, or `None` if the record is counted as lost.
    #[inline(always)]
    fn reserve(self, code: u8, now_ns: u64) -> Option<(*mut RingSlot, u64)> {
        // SAFETY: `state` is a map value.
        let position = unsafe {
            let state = &raw mut (*self.tables).state;
            let tail = (&raw const (*state).tail).read_volatile();
            let used = (&raw const (*state).head).read_volatile().wrapping_sub(tail);
            if !is_below!(used, ring_room) {
                core::hint::cold_path();
                crate::loss::count_lost(state, code.into(), now_ns);
                return None;
            }
            increment(&raw mut (*state).head)
        };
        let within = with_setting!(position, "&", ring_mask);
        let slot = if config!(has_large_rings) == 0 {
            self.tables.wrapping_add(1).cast::<RingSlot>().wrapping_add(within as usize)
        } else {
            core::hint::cold_path();
            large_slot(self.cpu as u32, within)?
        };
        Some((slot, position))
    }
}

#[cfg(feature = "older")]
impl Ring {
    #[inline(always)]
    pub fn current() -> Self {
        // SAFETY: the helper takes no arguments.
        Self { cpu: unsafe { aya_ebpf::helpers::generated::bpf_get_smp_processor_id() }.into() }
    }

    /// The older build keeps no memos.
    #[inline(always)]
    pub fn own() -> Option<Self> {
        None
    }

    #[inline(always)]
    pub fn memos(self) -> *mut Memos {
        core::ptr::null_mut()
    }

    #[inline(always)]
    pub fn tables(self) -> Option<*mut PerRing> {
        crate::reservation::tables_of(self.cpu as u32)
    }

    #[inline(always)]
    fn reserve(self, code: u8, now_ns: u64) -> Option<(*mut RingSlot, u64)> {
        use crate::reservation::{NONE, reserve};
        let place = Some(reserve(self.cpu, code.into(), now_ns)).filter(|&it| it != NONE)?;
        Some((large_slot((place >> 32) as u32, place & u64::from(config!(ring_mask)))?, place))
    }
}

impl Ring {
    /// Adds a record, or counts it as lost and returns `None`.
    #[inline(always)]
    pub fn push<R: RecordType>(
        self,
        kind: Kind<R>,
        flags: Flags<R>,
        fill: impl FnOnce(&mut R),
    ) -> Option<()> {
        self.push_at(now_ns(), kind, flags, fill)
    }

    /// The time must be taken before the reservation, so that the reader may raise it to that of any
    /// earlier slot and still have a moment at which this probe was running.
    #[inline(always)]
    pub fn push_at<R: RecordType>(
        self,
        now: u64,
        kind: Kind<R>,
        flags: Flags<R>,
        fill: impl FnOnce(&mut R),
    ) -> Option<()> {
        let (slot, position) = self.reserve(kind.code(), now)?;
        // SAFETY: the slot is a map value, and this probe's alone until the header is written.
        unsafe {
            let is_rounded = iorec_abi::kind::is_of_block_layer(kind.code());
            (*slot).ts_ns = if is_rounded { now & !(BLOCK_TIME_STEP_NS - 1) } else { now };
            fill((*slot).record_mut(kind));
            let header = u64::from(Header::new(kind.code(), flags.bits(), 0).0)
                | self.cpu << Header::CPU_SHIFT;
            publish(&raw mut (*slot).header.0, with_lap(header, position));
        }
        if !has_bit!(position, wake_mask) {
            core::hint::cold_path();
            wake_recorder();
        }
        Some(())
    }
}

#[inline(always)]
fn with_lap(mut word: u64, position: u64) -> u32 {
    // SAFETY: it only computes.
    unsafe {
        core::arch::asm!(
            "if {position} & {slots} goto +1",
            "{word} |= {lap}",
            position = in(reg) position,
            word = inout(reg) word,
            slots = const SETTING + position!(ring_slots) as i32,
            lap = const Header::new(0, Header::LAP, 0).0,
            options(pure, nomem, nostack),
        );
    }
    word as u32
}

#[cfg(not(feature = "older"))]
#[inline(always)]
fn current_cpu() -> u64 {
    // SAFETY: the helper takes no arguments, and sets all of its register.
    unsafe {
        core::mem::transmute::<usize, extern "C" fn() -> u64>(
            aya_ebpf::bindings::bpf_func_id::BPF_FUNC_get_smp_processor_id as usize,
        )()
    }
}

#[cfg(not(feature = "older"))]
#[inline(always)]
fn first_tables() -> *mut PerRing {
    crate::relocations::address::<PerRing, { size_of::<iorec_abi::tables::Tables>() }>()
}

#[inline(always)]
fn large_slot(ring: u32, within: u64) -> Option<*mut RingSlot> {
    SLOTS.get_ptr_mut(ring.checked_rem(config!(rings))? * config!(ring_slots) + within as u32)
}

#[inline(always)]
pub fn count_failure(failure: usize) {
    if let Some(tables) = Ring::current().tables() {
        // SAFETY: the counter is in the tables.
        unsafe { increment(&raw mut (*tables).state.failures[failure]) };
    }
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
