//! Adds a sleep that has ended to its call, or reports it as a pause for dirtying pages.

use iorec_abi::calls::Call;
use iorec_abi::pending::Pending;
use iorec_abi::records::throttle::DirtyPause;
use iorec_abi::{Flags, kind};

use crate::kernel::Task;
use crate::ring::{Ring, describe_task};

/// Accounts for the running task's last sleep. The kernel counts the wait for a CPU that ended it
/// only after the switch:
/// <https://github.com/gregkh/linux/blob/v6.12.122/kernel/sched/core.c#L6760-L6763>
/// <https://github.com/gregkh/linux/blob/v6.12.122/kernel/sched/stats.h#L260-L270>
#[inline(always)]
pub fn settle(state: &mut Pending, task: Task) {
    if state.pause.start_ns != 0 && state.pause.is_asleep != 0 {
        report_pause(state, task, DirtyPause::UNMEASURED);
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
pub fn report_pause(state: &mut Pending, task: Task, flags: Flags<DirtyPause>) -> bool {
    let pushed = Ring::current().push(kind::DIRTY_PAUSE, flags, |record| {
        state.pause.describe(record);
        describe_task(&mut record.task, task);
    });
    state.pause.start_ns = 0;
    pushed.is_some()
}
