//! Calls that name their file by a path. Most are over at once, so the path is not looked at until
//! the call sleeps, or turns out to need a record.

use iorec_abi::calls::{Call, form, op};
use iorec_abi::pending::Pending;

use crate::files::{self, OVERLAY_MAGIC, StoredFile, file_of};
use crate::kernel::{Task, address_in};
use crate::lookup::{CURRENT_FOLDER, Walk};
use crate::pending::Entry;
use crate::probe_read::{Dentry, Lookup, file_type};
use crate::ring::now_ns;
use crate::syscalls::Syscall;
use crate::{calls, filter, names, paths, sleeps};

#[inline(always)]
pub fn begin(task: Task, call: Call) -> Option<()> {
    let state = calls::claim(task, task.tid().into(), call)?;
    (state.file, state.device, state.start_ns) = (0, 0, now_ns());
    // By the time that it sleeps, the path leads to what the mount covered.
    if call.op() == op::UMOUNT {
        locate();
    }
    Some(())
}

#[inline(always)]
pub fn end(mut entry: Entry, task: Task, result: i64) {
    let state = &mut *entry.state;
    let operation = state.call.op();
    if operation == op::OPEN && result >= 0 {
        if let Some(file) = StoredFile::new(file_of(task, result as u32), op::OPEN) {
            calls::set_file(state, &file);
            (state.name, state.cgroup) = (0, names::announce_task_cgroup(task));
            filter::note_device_user(task);
            return calls::end_of_thread(entry, task, result);
        }
        state.call.0 |= Call::LOCATED;
    } else if operation == op::UMOUNT && result == 0 && state.call.has(Call::LISTED) {
        return calls::linger(state, task);
    }
    let end_ns = now_ns();
    let has_failed = calls::keeps_failure(state.call, result);
    if has_failed || calls::is_slow(end_ns.saturating_sub(state.start_ns)) {
        // One that has slept is put where it did so.
        if has_failed || !state.call.has(Call::LISTED) {
            locate();
        }
        if state.call.has(Call::LISTED) {
            sleeps::settle(state, task);
            calls::push(state, end_ns, result);
        }
    }
    entry.empty();
}

/// Gives the running thread's call its device and name, and lists it if it is one that is recorded.
#[inline(always)]
pub fn locate() {
    if config!(follows_paths) != 0 {
        locate_call();
    }
}

/// The verifier checks an exported function once, and any other at each call.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn locate_call() -> u64 {
    let Some(Entry { state, .. }) = calls::of_thread(Task::current()) else { return 0 };
    if !state.call.has(Call::LOCATED) {
        if place(state).is_some() {
            calls::list(state, Task::current());
        } else {
            (state.device, state.name) = (0, 0);
            state.call.0 &= !Call::LISTED;
        }
    }
    0
}

#[inline(always)]
fn place(state: &mut Pending) -> Option<()> {
    // While the kernel follows the path, it says how far it has come. That may yet lead elsewhere.
    let sought = Lookup(address_in(Task::current().0, config!(offsets.task_lookup))).dentry();
    let is_seeking = sought.0 != 0;
    if is_seeking {
        let earlier = core::mem::replace(&mut state.device, device_of(sought)?);
        if state.call.has(Call::LISTED) && earlier == state.device {
            return Some(());
        }
    }
    let is_for_entry = matches!(state.call.op(), op::UNLINK..=op::CREATE);
    let Some(mut walk) = start(state.call, is_seeking || is_for_entry) else {
        return is_seeking.then_some(());
    };
    walk.run();
    if !is_seeking {
        state.call.0 |= Call::LOCATED;
        let device = device_of(walk.reached.dentry)?;
        if walk.is_sure != 0 || device != state.device {
            state.device = if walk.is_sure != 0 { device } else { kept(0)? };
        }
    }
    state.name = paths::name_within(walk.reached.mount, walk.reached.dentry, walk.rest);
    Some(())
}

#[inline(always)]
fn start(call: Call, stops_at_folder: bool) -> Option<Walk> {
    let syscall = Syscall::of(Task::current());
    let (folder, path) = match call.form() {
        form::PATH => (CURRENT_FOLDER, syscall.first()),
        form::PATH_AT => (syscall.first() as u32, syscall.second()),
        form::LATER_PATH => (CURRENT_FOLDER, syscall.second()),
        form::LATER_PATH_AT => (syscall.second() as u32, syscall.third()),
        _ => return None,
    };
    Walk::new(folder, path, stops_at_folder)
}

/// Zero on an overlay, where any layer may be meant. `None` if calls on it are not recorded.
#[inline(always)]
fn device_of(dentry: Dentry) -> Option<u32> {
    // Opening a FIFO or a terminal waits for something other than storage.
    if !matches!(dentry.inode().file_type(), file_type::REGULAR | file_type::FOLDER) {
        return None;
    }
    let file_system = dentry.file_system();
    match files::storage_of(file_system) {
        0 if file_system.magic() != OVERLAY_MAGIC => None,
        device => kept(device),
    }
}

#[inline(always)]
fn kept(device: u32) -> Option<u32> {
    filter::keeps_files_on(device).then_some(device)
}
