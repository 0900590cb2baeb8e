//! The life of a file operation, whichever hooks see it begin and end.

use iorec_schema::probe::calls::{Call, CellKey, bucket};
use iorec_schema::probe::kind;
use iorec_schema::probe::pending::Pending;

use crate::files::StoredFile;
use crate::kernel::Task;
use crate::pending::Entry;
use crate::remote::File;
use crate::ring::{Ring, now_ns};
use crate::{files, filter, histogram, names, paths, sleeps};

/// `file` may be left at its default, to be set by the time that the call ends.
#[inline(never)]
pub fn begin(key: u64, call: Call, file: &StoredFile) -> bool {
    begin_named(Task::current(), key, call, file, |_| 0)
}

/// `name` gives the key of the file's name, or zero. It is lent a word of the entry.
#[inline(always)]
pub fn begin_named(
    task: Task,
    key: u64,
    call: Call,
    file: &StoredFile,
    name: impl FnOnce(&mut u64) -> u64,
) -> bool {
    if !filter::keeps_caller(task) {
        return false;
    }
    let cgroup = names::announce_task_cgroup(task);
    let Some(Entry { state, .. }) = Entry::claim(key) else { return false };
    (state.name, state.slept_ns, state.times) = (name(&mut state.before_sleep), 0, [0; 2]);
    (state.call, state.cgroup) = (call, cgroup);
    (state.tid, state.pid, state.comm) = (task.tid(), task.pid(), task.comm());
    set_file(state, file);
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

/// The entry of the thread's call, if it is in one.
#[inline(always)]
pub fn of_thread(task: Task) -> Option<Entry> {
    Entry::find(task.tid().into()).filter(|entry| entry.state.start_ns != 0)
}

/// Ends the call of the running thread. One without a file is dropped.
#[inline(always)]
pub fn end_of_thread(entry: Entry, task: Task, result: i64) {
    sleeps::settle(entry.state, task);
    end(entry, result);
}

#[inline(always)]
pub fn end(entry: Entry, result: i64) {
    let state = &mut *entry.state;
    if state.device != 0 {
        let end_ns = now_ns();
        let elapsed_ns = end_ns.saturating_sub(state.start_ns);
        let (device, cgroup, op) = (state.device, state.cgroup, state.call.op());
        histogram::count(CellKey { device, cgroup, op, bucket: bucket(elapsed_ns) });
        if elapsed_ns
            >= u64::from(config!(slow_call_high)) << 32 | u64::from(config!(slow_call_low))
        {
            report(state, end_ns, result);
        }
    }
    entry.release();
}

#[inline(never)]
fn report(state: &mut Pending, end_ns: u64, result: i64) -> bool {
    name(state);
    if files::is_always_synced(File(state.file)) {
        state.call.0 |= Call::SYNCED;
    }
    let pushed = Ring::current().push(kind::CALL, 0, |record| {
        state.describe(record);
        // Naming took time that is not the call's, and the row must agree with its bucket.
        record.ts_ns = end_ns;
        record.sector = result as u64;
    });
    pushed.is_some()
}
