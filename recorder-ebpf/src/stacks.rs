//! Sends a kernel stack when it is first met, with the names of its functions. Records carry its key.
//!
//! The kernel names the frames. So the recorder needs no /proc/kallsyms, which is slow to read, hidden
//! from a confined service, and stale once a module is loaded. Before Linux 5.13 only an iterator can
//! have it do so. The older build therefore sends frames without names, and the recorder asks for each.

use core::ffi::c_void;

use aya_ebpf::bindings::BPF_RB_NO_WAKEUP;
use aya_ebpf::helpers::generated::{bpf_get_stack, bpf_get_task_stack, bpf_snprintf};
use aya_ebpf::macros::map;
use aya_ebpf::maps::PerCpuArray;
use iorec_abi::notes::{FrameName, MAX_STACK_DEPTH, StackNote};
use iorec_abi::{failure, mix};

use crate::kernel::{Task, repeat};
use crate::relocations::wrapping_entry;
use crate::ring::{NOTES, count_failure, wake_recorder_if_notes_pile_up};

/// One for each [`Reader`]. A stack is larger than a probe's own.
#[map]
static SCRATCH: PerCpuArray<StackNote> = PerCpuArray::with_max_entries(2, 0);

static FUNCTION_NAME: [u8; 4] = *b"%ps\0";

const STACK_BYTES: u32 = 8 * MAX_STACK_DEPTH as u32;

/// One can interrupt the other, and neither itself.
#[derive(Clone, Copy)]
pub enum Reader {
    Waking,
    Listing,
}

/// The kernel leaves out the scheduler's functions and those that take locks, as in /proc/PID/stack
/// (`stack_trace_consume_entry_nosched`):
/// <https://github.com/gregkh/linux/blob/v6.12.122/kernel/stacktrace.c>
#[inline(always)]
pub fn of_sleeper(task: Task, reader: Reader) -> u64 {
    let Some(note) = SCRATCH.get_ptr_mut(reader as u32) else { return 0 };
    // SAFETY: the helper fills the frames, with zeros after the last, and no more.
    unsafe { bpf_get_task_stack(task.0 as _, (&raw mut (*note).frames).cast(), STACK_BYTES, 0) };
    announce_stack(reader as u32)
}

#[inline(always)]
pub fn of_waker(context: *mut c_void) -> u64 {
    let Some(note) = SCRATCH.get_ptr_mut(Reader::Waking as u32) else { return 0 };
    // SAFETY: as above.
    unsafe { bpf_get_stack(context, (&raw mut (*note).frames).cast(), STACK_BYTES, 0) };
    announce_stack(Reader::Waking as u32)
}

#[inline(always)]
fn seen_entry(key: u64) -> *mut u64 {
    entry!(seen_frames[mix(0, key)])
}

/// The verifier checks an exported function once, and any other at each call.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn announce_stack(reader: u32) -> u64 {
    let Some(note) = SCRATCH.get_ptr_mut(reader) else { return 0 };
    // SAFETY: the note and the entry are map values. A race over the entry only repeats a note.
    unsafe {
        let mut key = 0;
        for position in 0..MAX_STACK_DEPTH as u64 {
            match *wrapping_entry(&raw mut (*note).frames, position) {
                0 => break,
                frame => key = mix(key, frame),
            }
        }
        if key == 0 || *seen_entry(key) == key {
            return key;
        }
        (*note).key = key;
        let mut walk = FrameWalk { note, failed: 0 };
        repeat(MAX_STACK_DEPTH as u32, &mut walk, send_frame);
        if walk.failed != 0 || NOTES.output::<StackNote>(&*note, BPF_RB_NO_WAKEUP.into()).is_err() {
            count_failure(failure::STACK);
            return 0;
        }
        seen_entry(key).write_volatile(key);
        wake_recorder_if_notes_pile_up();
        key
    }
}

struct FrameWalk {
    note: *mut StackNote,
    failed: u64,
}

#[inline(always)]
extern "C" fn send_frame(position: u64, walk: &mut FrameWalk) -> i64 {
    // SAFETY: the stack is a map value.
    let frame = unsafe { *wrapping_entry(&raw mut (*walk.note).frames, position) };
    if frame == 0 {
        return 1;
    }
    walk.failed = send_unless_seen(frame);
    (walk.failed != 0).into()
}

loop_bodies! {
    /// Not zero if there is no room.
    fn send_unless_seen(frame: u64) -> u64 {
        // SAFETY: the entry is a map value, and `note` is the reserved entry. The helper stays within
        // the length given, and ends the name with a NUL.
        unsafe {
            if *seen_entry(frame) == frame {
                return 0;
            }
            let Some(mut entry) = NOTES.reserve::<FrameName>(0) else { return 1 };
            let note = entry.as_mut_ptr();
            ((*note).frame, (*note).name[0]) = (frame, 0);
            if !crate::IS_OLDER {
                // A frame is the address after a call, which can be the start of the next function.
                let mut call = frame - 1;
                let name = &raw mut (*note).name;
                let room = size_of_val(&*name) as u32;
                bpf_snprintf(name.cast(), room, FUNCTION_NAME.as_ptr().cast(), &raw mut call, 8);
            }
            entry.submit(BPF_RB_NO_WAKEUP.into());
            seen_entry(frame).write_volatile(frame);
        }
        0
    }
}

/// Writes a line with the name of the frame that the recorder has put in the tables. It runs for each
/// task, until the recorder has read enough.
#[cfg(feature = "older")]
#[unsafe(no_mangle)]
#[unsafe(link_section = "iter/task")]
extern "C" fn name_frame(listing: &crate::kernel::Listing) -> i32 {
    use iorec_abi::tables::Tables;

    let frame = crate::relocations::table::<_, { core::mem::offset_of!(Tables, frame_to_name) }>(
        |tables| &tables.frame_to_name,
    );
    let format = *b"%pB\n\0\0\0\0";
    // SAFETY: the verifier checks the pointers' types, and the helper only reads.
    unsafe {
        let (file, format) = ((*listing.meta).cast(), format.as_ptr().cast());
        aya_ebpf::helpers::generated::bpf_seq_printf(file, format, 5, frame.cast(), 8);
    }
    0
}
