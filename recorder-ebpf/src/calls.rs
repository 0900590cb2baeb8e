//! The life of a file operation, whichever hooks see it begin and end.

use iorec_abi::calls::{Call, CellKey};
use iorec_abi::pending::Pending;
use iorec_abi::{Flags, kind};

use crate::files::StoredFile;
use crate::kernel::Task;
use crate::pending::Entry;
use crate::probe_read::{File, Inode, file_type};
use crate::ring::{Ring, now_ns};
use crate::{files, filter, histogram, names, paths, sleeps};

/// `file` may be left at its default, to be set by the time that the call ends.
#[inline(never)]
pub fn begin(key: u64, call: Call, file: &StoredFile) -> bool {
    let task = Task::current();
    begin_with(task, key, call, file, |state| note_caller(state, task))
}

/// `prepare` may add to the entry before the call's clock starts.
#[inline(always)]
pub fn begin_with(
    task: Task,
    key: u64,
    call: Call,
    file: &StoredFile,
    prepare: impl FnOnce(&mut Pending),
) -> bool {
    if !filter::keeps_caller(task) {
        return false;
    }
    if file.device != 0 {
        filter::note_device_user(task);
    }
    let cgroup = names::announce_task_cgroup(task);
    let Some(Entry { state, .. }) = Entry::claim(key) else { return false };
    (state.name, state.slept_ns, state.times) = (0, 0, [0; 2]);
    (state.call, state.cgroup) = (call, cgroup);
    set_file(state, file);
    prepare(state);
    state.start_ns = now_ns();
    true
}

#[inline(always)]
pub fn set_file(state: &mut Pending, file: &StoredFile) {
    (state.file, state.device) = (file.file, file.device);
    state.call.0 |= file.flags;
}

/// Most calls are only counted, so a file is named no sooner than it has to be.
#[inline(always)]
pub fn name(state: &mut Pending) -> u64 {
    if state.name == 0 && state.file != 0 {
        state.name = paths::name_file(File(state.file));
    }
    state.name
}

/// The name under which the thread is using the inode's cache or, failing that, any name. A block
/// device's cache has none of its own.
#[inline(never)]
pub fn name_cache(inode: Inode) -> u64 {
    let task = Task::current();
    match of_thread(task) {
        Some(entry) if File(entry.state.file).mapping().host() == inode => {
            note_caller(entry.state, task);
            name(entry.state)
        }
        _ if inode.file_type() == file_type::BLOCK_DEVICE => 0,
        _ => paths::name(inode.any_dentry()),
    }
}

/// The entry of the thread's call, if it is in one.
#[inline(always)]
pub fn of_thread(task: Task) -> Option<Entry> {
    Entry::find(task.tid().into()).filter(|entry| entry.state.start_ns != 0)
}

/// Ends the call of the running thread, which keeps its entry until it next sleeps.
#[inline(always)]
pub fn end_of_thread(mut entry: Entry, task: Task, result: i64) {
    sleeps::settle(entry.state, task);
    if let Some(end_ns) = count(entry.state) {
        note_caller(entry.state, task);
        report(entry.state, end_ns, result);
    }
    entry.empty();
}

#[inline(always)]
pub fn end_asynchronous(entry: Entry, result: i64) {
    if let Some(end_ns) = count(entry.state) {
        report(entry.state, end_ns, result);
    }
    entry.release();
}

/// Most calls are only counted, so a thread is described only once its call does I/O, sleeps or is slow.
#[inline(always)]
pub fn note_caller(state: &mut Pending, task: Task) {
    (state.tid, state.pid, state.comm) = (task.tid(), task.pid(), task.comm());
}

/// Returns the time if the call is slow enough for a row. One without a file is dropped.
#[inline(always)]
fn count(state: &Pending) -> Option<u64> {
    if state.device == 0 {
        return None;
    }
    let end_ns = now_ns();
    let elapsed_ns = (end_ns.wrapping_sub(state.start_ns) as i64).max(0) as u64;
    let (device, cgroup, op) = (state.device, state.cgroup, state.call.op());
    histogram::count(CellKey { device, cgroup, op, bucket: histogram::bucket(elapsed_ns) });
    let low_ns = u64::from(config!(slow_call_low));
    (elapsed_ns >= low_ns && (elapsed_ns - low_ns) >> 32 >= config!(slow_call_high).into())
        .then_some(end_ns)
}

#[inline(never)]
fn report(state: &mut Pending, end_ns: u64, result: i64) -> bool {
    name(state);
    if files::is_always_synced(File(state.file)) {
        state.call.0 |= Call::SYNCED;
    }
    let pushed = Ring::current().push(kind::CALL, Flags::NONE, |record| {
        state.describe(record);
        // Naming took time that is not the call's, and the row must agree with its bucket.
        record.ts_ns = end_ns;
        record.result = result;
    });
    pushed.is_some()
}
