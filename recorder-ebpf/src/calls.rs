//! The life of a file operation, whichever hooks see it begin and end.

use iorec_abi::calls::{Call, CellKey, op};
use iorec_abi::pending::Pending;
use iorec_abi::sleepers::storm;
use iorec_abi::{Flags, kind};

use crate::files::StoredFile;
use crate::kernel::Task;
use crate::pending::Entry;
use crate::probe_read::{File, Inode, file_type};
use crate::ring::{Ring, now_ns};
use crate::{files, filter, histogram, names, paths, sleeps, storms};

/// As calls return them.
mod error {
    pub const EIO: i64 = -5;
    pub const ENOSPC: i64 = -28;
    pub const EROFS: i64 = -30;
    pub const EDQUOT: i64 = -122;
}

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
    let Some(state) = claim(task, key, call) else { return false };
    if file.device != 0 {
        filter::note_device_user(task);
    }
    state.cgroup = names::announce_task_cgroup(task);
    set_file(state, file);
    prepare(state);
    state.start_ns = now_ns();
    true
}

/// For a call of the running thread that has no open file to go by. `device` may be zero.
#[inline(never)]
pub fn begin_listed(call: Call, device: u32, name: u64) -> bool {
    let task = Task::current();
    let Some(state) = claim(task, task.tid().into(), call) else { return false };
    (state.file, state.device, state.name) = (0, device, name);
    list(state, task);
    state.start_ns = now_ns();
    true
}

/// An entry for a call of the running task, which has yet to be given its file and its start.
#[inline(always)]
pub fn claim(task: Task, key: u64, call: Call) -> Option<&'static mut Pending> {
    if !filter::keeps_caller(task) {
        return None;
    }
    let state = Entry::claim(key)?.state;
    if state.start_ns != 0 {
        end_lingering();
    }
    (state.name, state.slept_ns, state.times, state.call) = (0, 0, [0; 2], call);
    state.cell = 0;
    Some(state)
}

/// Notes all about the caller, and lets the recorder report the call while it lasts.
#[inline(always)]
pub fn list(state: &mut Pending, task: Task) {
    note_caller(state, task);
    if state.device != 0 {
        filter::note_device_user(task);
    }
    state.cgroup = names::announce_task_cgroup(task);
    state.call.0 |= Call::LISTED;
}

/// A file system is written out and shut down after `sys_exit`, on the way back to the program
/// (`mntput_no_expire`), where there is no tracepoint:
/// <https://github.com/gregkh/linux/blob/v6.12.122/fs/namespace.c>
#[inline(always)]
pub fn linger(state: &mut Pending, task: Task) {
    sleeps::settle(state, task);
    state.call.0 |= Call::LINGERS;
    state.woke_ns = now_ns();
}

/// For when the running thread is seen to do something else. Such a call ended with its last sleep.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn end_lingering() -> u64 {
    let task = Task::current();
    if let Some(mut entry) = of_thread(task).filter(|entry| entry.state.call.has(Call::LINGERS)) {
        sleeps::settle(entry.state, task);
        let end_ns = if entry.state.woke_ns == 0 { now_ns() } else { entry.state.woke_ns };
        if is_slow(end_ns.saturating_sub(entry.state.start_ns)) {
            push(entry.state, end_ns, 0);
        }
        entry.empty();
    }
    0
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
    if let Some(end_ns) = count(entry.state, result) {
        note_caller(entry.state, task);
        report(entry.state, end_ns, result);
    }
    entry.empty();
}

#[inline(always)]
pub fn end_asynchronous(entry: Entry, result: i64) {
    if let Some(end_ns) = count(entry.state, result) {
        report(entry.state, end_ns, result);
    }
    entry.release();
}

/// Most calls are only counted, so a thread is described only once its call does I/O, sleeps or is slow.
#[inline(always)]
pub fn note_caller(state: &mut Pending, task: Task) {
    (state.tid, state.pid, state.comm) = (task.tid(), task.pid(), task.comm());
}

/// Returns the time if the call gets a row. One without a file is dropped.
#[inline(always)]
fn count(state: &Pending, result: i64) -> Option<u64> {
    if state.device == 0 {
        return None;
    }
    let end_ns = now_ns();
    let elapsed_ns = (end_ns.wrapping_sub(state.start_ns) as i64).max(0) as u64;
    let (device, cgroup, op) = (state.device, state.cgroup, state.call.op());
    if op <= op::FAULT {
        histogram::count(CellKey { device, cgroup, op, bucket: histogram::bucket(elapsed_ns) });
    }
    (is_slow(elapsed_ns) || keeps_failure(state.call, result)).then_some(end_ns)
}

#[inline(always)]
pub fn is_slow(elapsed_ns: u64) -> bool {
    let low_ns = u64::from(config!(slow_call_low));
    elapsed_ns >= low_ns && (elapsed_ns - low_ns) >> 32 >= config!(slow_call_high).into()
}

/// Whether the call gets a row for its result alone. A storm of those is sampled.
#[inline(always)]
pub fn keeps_failure(call: Call, result: i64) -> bool {
    result < 0 && sample_failure(call.op().into(), result) != 0
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn sample_failure(operation: u64, result: i64) -> u64 {
    match result {
        error::ENOSPC | error::EDQUOT => {}
        error::EROFS | error::EIO if operation == op::OPEN.into() => {}
        _ if operation >= op::FREEZE.into() => {}
        _ => return 0,
    }
    storms::weight(storm::FAILURES, storm::FAILURE_BUDGET, now_ns())
}

#[inline(never)]
fn report(state: &mut Pending, end_ns: u64, result: i64) -> bool {
    // Its file may have been freed.
    if state.call.op() == op::CLOSE {
        state.file = 0;
    }
    name(state);
    if files::is_always_synced(File(state.file)) {
        state.call.0 |= Call::SYNCED;
    }
    push(state, end_ns, result)
}

#[inline(never)]
pub fn push(state: &Pending, end_ns: u64, result: i64) -> bool {
    let pushed = Ring::current().push(kind::CALL, Flags::NONE, |record| {
        state.describe(record);
        // Naming took time that is not the call's, and the row must agree with its bucket.
        record.ts_ns = end_ns;
        record.result = result;
    });
    pushed.is_some()
}
