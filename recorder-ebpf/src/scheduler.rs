//! Follows the threads that are in a file operation, or are paused for dirtying pages, through
//! `sched_switch`, and shows each switch to [`crate::waits`].

use iorec_abi::Flags;
use iorec_abi::calls::{Call, op};
use iorec_abi::pending::Pending;

use crate::kernel::{Task, task_state};
use crate::pending::Entry;
use crate::ring::now_ns;
use crate::sleeps::{report_pause, settle};
use crate::syscalls::Syscall;
use crate::{calls, path_calls, pending, sleepers, waits};

programs! { btf_tracepoint, BtfTracePointContext:
    sched_switch(context) {
        let (previous, next) = (Task(context.arg(1)), Task(context.arg(2)));
        let state = match context.arg::<u8>(0) {
            0 if older!(lacks_switch_state) => previous.state(),
            0 => context.arg(3),
            _ => task_state::RUNNING,
        };
        let (out, into) = (previous.tid(), next.tid());
        let is_unconcerned = !crate::IS_OLDER
            && !waits::is_uninterruptible(state)
            && (state == task_state::RUNNING || !may_have_entry(out, |_| true))
            && !may_have_entry(into, |state| state.start_ns | state.pause.start_ns != 0)
            && !sleepers::may_be_timed(out)
            && !sleepers::may_be_timed(into);
        (is_unconcerned || follow(previous, state, next)).then_some(())
    }
}

rarely! {
    fn follow(previous: Task, state: u32, next: Task) -> bool {
        // This comes first, as it decides whether the thread is in a call that is recorded.
        if state != task_state::RUNNING {
            fall_asleep(previous, state);
        }
        if config!(records_waits) != 0 {
            waits::switch_out(previous, state);
            waits::switch_in(next, previous);
        }
        resume(next).is_some()
    }
}

/// False only if the thread has no such entry.
#[inline(always)]
fn may_have_entry(tid: u32, is_such: impl FnOnce(&Pending) -> bool) -> bool {
    let home = pending::home(tid.into());
    if home.key == tid.into() { is_such(home) } else { home.displaced != 0 }
}

#[inline(always)]
fn entry_of(task: Task) -> Option<Entry> {
    // The idle tasks have thread id zero, which is no key.
    Some(task.tid()).filter(|&tid| tid != 0).and_then(|tid| Entry::find(tid.into()))
}

#[inline(never)]
fn fall_asleep(task: Task, task_state: u32) -> bool {
    let Some(entry) = entry_of(task) else { return false };
    let state = &mut *entry.state;
    if state.start_ns != 0
        && state.call.has(Call::LINGERS)
        && Syscall::of(task).call().is_none_or(|call| call.op() != op::UMOUNT)
    {
        calls::end_lingering();
    }
    settle(state, task);
    let is_io_wait = task.is_in_io_wait();
    if task_state == task_state::KILLABLE && is_io_wait {
        state.pause.is_asleep = 1;
    } else {
        // A writer that asked not to block is told of a pause, and does not take it:
        // https://github.com/gregkh/linux/blob/v6.12.122/mm/page-writeback.c#L2005-L2008
        state.pause.start_ns = 0;
    }
    if task_state == task_state::DEAD || state.start_ns | state.pause.start_ns == 0 {
        entry.release();
    } else if state.start_ns != 0 {
        // Following a path takes time, in which what it sleeps for is under way.
        (state.slept_ns, state.cell) = (now_ns(), 0);
        // It may never return, and the recorder must be able to say what it was.
        if state.call.is_by_path() {
            path_calls::locate();
        } else {
            calls::note_caller(state, task);
            calls::name(state);
            state.call.0 |= Call::LISTED;
        }
        (state.woke_ns, state.before_sleep) = (0, task.run_delay_ns());
        // XFS waits for its metadata without telling the scheduler that it is I/O:
        // https://github.com/gregkh/linux/blob/v6.12.122/fs/xfs/xfs_buf.c#L1688-L1698
        let is_for_io = is_io_wait || state.call.has(Call::READS_METADATA);
        if task.pending_bios().is_null() {
            state.call.0 &= !Call::READS_METADATA;
        }
        state.sleeps_for_io = is_for_io.into();
    }
    true
}

#[inline(always)]
fn resume(task: Task) -> Option<()> {
    let entry = entry_of(task)?;
    let state = &mut *entry.state;
    if state.woke_ns == 0 {
        state.woke_ns = now_ns();
    }
    if state.pause.start_ns != 0 && state.pause.is_asleep != 0 {
        report_pause(state, task, Flags::NONE);
        if state.start_ns == 0 {
            entry.release();
        }
    }
    Some(())
}
