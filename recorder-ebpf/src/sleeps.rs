//! Times the sleeps of threads that are in a file operation or are paused for dirtying pages.

use iorec_schema::probe::calls::Call;
use iorec_schema::probe::pending::Pending;
use iorec_schema::probe::{flag, kind};

use crate::calls;
use crate::kernel::Task;
use crate::pending::Entry;
use crate::ring::{Ring, describe_task, now_ns};

/// Task states are macros, which BTF lacks. /proc and the sched tracepoints make them stable.
const RUNNING: u32 = 0;
const DEAD: u32 = 0x80;
const KILLABLE: u32 = 0x102;

programs! { btf_tracepoint, BtfTracePointContext:
    sched_switch(context) {
        let (is_preempted, state) = (context.arg::<u8>(0) != 0, context.arg::<u32>(3));
        if !is_preempted && state != RUNNING {
            fall_asleep(Task(context.arg(1)), state);
        }
        resume(Task(context.arg(2)))
    }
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
    settle(state, task);
    let is_io_wait = task.is_in_io_wait();
    if task_state == KILLABLE && is_io_wait {
        state.pause.is_asleep = 1;
    } else {
        // A writer that asked not to block is told of a pause, and does not take it.
        state.pause.start_ns = 0;
    }
    if task_state == DEAD || state.start_ns | state.pause.start_ns == 0 {
        entry.release();
    } else if state.start_ns != 0 {
        // It may never return, and the recorder must be able to say what it was.
        calls::note_caller(state, task);
        calls::name(state);
        (state.woke_ns, state.before_sleep) = (0, task.run_delay_ns());
        // XFS waits for its metadata without telling the scheduler that it is I/O.
        let is_for_io = is_io_wait || state.call.has(Call::READS_METADATA);
        if task.pending_bios().is_null() {
            state.call.0 &= !Call::READS_METADATA;
        }
        (state.slept_ns, state.sleeps_for_io) = (now_ns(), is_for_io.into());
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
        report_pause(state, task, 0);
        if state.start_ns == 0 {
            entry.release();
        }
    }
    Some(())
}

/// Accounts for the running task's last sleep. The kernel counts the wait for a CPU that ended it
/// only after the switch.
#[inline(always)]
pub fn settle(state: &mut Pending, task: Task) {
    if state.pause.start_ns != 0 && state.pause.is_asleep != 0 {
        report_pause(state, task, flag::UNMEASURED);
    }
    if state.start_ns == 0 || state.slept_ns == 0 {
        return;
    }
    if state.woke_ns == 0 {
        state.call.0 |= Call::UNTIMED_SLEEP;
    }
    let delay_ns = task.run_delay_ns().wrapping_sub(state.before_sleep);
    let asleep_ns = state.woke_ns.saturating_sub(state.slept_ns).saturating_sub(delay_ns);
    state.times[usize::from(state.sleeps_for_io == 0)] += asleep_ns;
    state.slept_ns = 0;
}

#[inline(never)]
fn report_pause(state: &mut Pending, task: Task, flags: u8) -> bool {
    let pushed = Ring::current().push(kind::DIRTY_PAUSE, flags, |record| {
        state.pause.describe(record);
        describe_task(record, task);
    });
    state.pause.start_ns = 0;
    pushed.is_some()
}
