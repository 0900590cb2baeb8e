//! The short way for reads and writes. Most are of a file that their thread used a moment ago, and
//! are over at once: see [`iorec_abi::memos`].

use iorec_abi::calls::{Call, CellKey, op};
use iorec_abi::memos::KnownFile;
use iorec_abi::pending::Pending;

use crate::files::StoredFile;
use crate::kernel::Task;
use crate::pending::Entry;
use crate::probe_read::{File, file_type, peek};
use crate::relocations::wrapping_entry;
use crate::ring::{Ring, now_ns};
use crate::{calls, files, filter, histogram, names, paths, pending};

/// For a read or a write. False if it has to go the long way.
#[inline(always)]
pub fn begin(task: Task, descriptor: u32, call: Call) -> bool {
    let Some(ring) = Ring::own() else { return false };
    let (known, handle) = (memo(ring, task, descriptor), handle(task, descriptor));
    if known.handle != handle {
        core::hint::cold_path();
        if known.handle == handle | KnownFile::UNRECORDED
            && (is_no_file(task, descriptor) || recall(known, task, descriptor).is_some())
        {
            return true;
        }
    } else if let Some(start_ns) = recall(known, task, descriptor) {
        start(known, call, start_ns);
        return true;
    }
    begin_afresh(known, task, descriptor, call)
}

#[inline(never)]
#[cold]
fn begin_afresh(known: &mut KnownFile, task: Task, descriptor: u32, call: Call) -> bool {
    let start_ns = learn(known, task, descriptor);
    if start_ns != 0 && known.cell != 0 {
        start(known, call, start_ns);
    }
    start_ns != 0
}

#[inline(always)]
fn start(known: &KnownFile, call: Call, start_ns: u64) {
    // SAFETY: it is the low half, on this little-endian target, and cheaper to read than the task's.
    let tid = u64::from(unsafe { (&raw const known.handle).cast::<u32>().read_volatile() });
    let mut state = pending::home(tid);
    if state.key != tid || state.start_ns != 0 {
        core::hint::cold_path();
        let Some(entry) = Entry::claim(tid) else { return };
        state = entry.state;
        if state.start_ns != 0 {
            calls::end_lingering();
        }
    }
    (state.file, state.name) = (known.file, known.name);
    (state.device, state.cgroup) = (known.device, known.cgroup);
    (state.slept_ns, state.times, state.call) = (0, [0; 2], Call(call.0 | known.flags));
    state.cell = known.cell | u64::from(call.0) << CellKey::OP_SHIFT;
    state.start_ns = start_ns;
}

/// Counts the thread's call. `None` if it has to go the long way.
#[inline(always)]
pub fn end(state: &mut Pending, result: i64) -> Option<()> {
    if state.cell == 0 || state.pause.start_ns != 0 || result < 0 {
        return None;
    }
    let end_ns = now_ns();
    // SAFETY: they come from a reference. Read any earlier, they would have to be kept across the call.
    let [start_ns, cell] =
        [&raw const state.start_ns, &raw const state.cell].map(|it| unsafe { it.read_volatile() });
    let elapsed_ns = end_ns.wrapping_sub(start_ns);
    if !is_below!(elapsed_ns, brief_call_ns) {
        return None;
    }
    histogram::count_packed(cell | u64::from(histogram::bucket(elapsed_ns)));
    state.start_ns = 0;
    Some(())
}

/// For when a descriptor's flags are about to change, which a memo's keys may not show.
#[inline(always)]
pub fn forget(task: Task, descriptor: u32) {
    if let Some(ring) = Ring::own() {
        memo(ring, task, descriptor).until_ns = 0;
    }
}

#[inline(always)]
fn memo(ring: Ring, task: Task, descriptor: u32) -> &'static mut KnownFile {
    let way = u64::from(task.tid()) + u64::from(descriptor);
    // SAFETY: it is in the tables, and is this program's alone on this CPU.
    unsafe { &mut *wrapping_entry(&raw mut (*ring.memos()).files, way) }
}

#[inline(always)]
fn handle(task: Task, descriptor: u32) -> u64 {
    u64::from(descriptor) << 32 | u64::from(task.tid())
}

/// True only for a pipe, a socket or the like, where that is quicker to see than the time.
#[inline(always)]
fn is_no_file(task: Task, descriptor: u32) -> bool {
    task.open_file(descriptor).is_some_and(|open| {
        !matches!(
            open.inode().mode() & file_type::MASK,
            file_type::REGULAR | file_type::BLOCK_DEVICE
        )
    })
}

/// The time, if the memo of that descriptor is of the file that it has now.
#[inline(always)]
fn recall(known: &KnownFile, task: Task, descriptor: u32) -> Option<u64> {
    if known.cgroups != task.cgroups().0 as u64 || known.table != task.files().table().0 as u64 {
        return None;
    }
    let file = match known.place {
        0 => task.files().first_file(descriptor).0 as u64,
        place => peek(place),
    };
    let is_same = file == known.file && files::has_marks(file, &known.marks);
    let now_ns = is_same.then(now_ns)?;
    // SAFETY: it comes from a reference. Read any earlier, it would have to be kept across the call.
    (now_ns < unsafe { (&raw const known.until_ns).read_volatile() }).then_some(now_ns)
}

/// Fills in the memo and returns the time, or returns zero. What holds for a write holds for a read.
#[inline(always)]
fn learn(known: &mut KnownFile, task: Task, descriptor: u32) -> u64 {
    let table = task.files().table();
    (known.until_ns, known.table) = (0, table.0 as u64);
    known.place = table.files() + 8 * u64::from(descriptor);
    if descriptor >= table.length() {
        return 0;
    }
    if let Some(open) = task.open_file(descriptor)
        && let Ok(stored) = StoredFile::of_open(open, op::WRITE)
    {
        if config!(cast_function) == 0 {
            known.place = 0;
        }
        (known.file, known.marks) = (open.0 as u64, files::marks_in(open));
        let name = |known: &mut KnownFile| paths::known_name(open, &mut known.name);
        return fill(known, task, descriptor, stored.unwrap_or_default(), name);
    }
    let file: File = peek(known.place);
    let stored = StoredFile::or_array(file, op::WRITE).unwrap_or_default();
    if stored.flags & Call::OF_ARRAY != 0 {
        return 0;
    }
    known.file = if stored.device == 0 { file.0 } else { stored.file };
    let now_ns = fill(known, task, descriptor, stored, |known| paths::name_file(File(known.file)));
    // The file beneath an overlay can change, and a later kernel needs more keys.
    if known.file != file.0 || config!(reuses_files) != 0 {
        known.until_ns = 0;
    }
    now_ns
}

/// The device is zero for a file that is not recorded. An `Option` would leave registers undefined.
#[inline(always)]
fn fill(
    known: &mut KnownFile,
    task: Task,
    descriptor: u32,
    StoredFile { device, flags, .. }: StoredFile,
    name: impl FnOnce(&mut KnownFile) -> u64,
) -> u64 {
    known.handle = handle(task, descriptor) | KnownFile::UNRECORDED;
    (known.cgroups, known.cell, known.until_ns) = (task.cgroups().0 as u64, 0, 0);
    if device != 0 && filter::keeps_caller(task) {
        filter::note_device_user(task);
        let cgroup = names::announce_task_cgroup(task);
        (known.device, known.cgroup, known.flags) = (device, cgroup, flags);
        known.cell = CellKey { device, cgroup, op: 0, bucket: 0 }.pack();
        if known.cell == 0 {
            return 0;
        }
        known.handle &= !KnownFile::UNRECORDED;
        // Direct I/O will need the name for its bios.
        known.name = if flags & Call::DIRECT != 0 { name(known) } else { 0 };
    }
    let now_ns = now_ns();
    known.until_ns = files::remembered_until(now_ns);
    now_ns
}
