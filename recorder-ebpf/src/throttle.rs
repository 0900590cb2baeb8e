//! The waits that the kernel imposes: for dirty pages, a cgroup's limit, QoS and a free request.

use iorec_abi::pending::{Pause, key};
use iorec_abi::records::throttle;
use iorec_abi::{Flags, kind};

use crate::kernel::{Bio, DirtyLevels, Flusher, Task};
use crate::pending::Entry;
use crate::ring::{Ring, describe_task, now_ns};
use crate::{block, filter, names, sleeps, writeback};

programs! { btf_tracepoint, BtfTracePointContext:
    // Kernels give the levels either one by one or in a struct.
    dirty_pause_with_levels(context) {
        let levels = [context.arg(3), context.arg(1), context.arg(2), context.arg(5), context.arg(4)];
        plan_pause(Flusher(context.arg(0)), levels, context.arg(10), context.arg(11))
    }

    dirty_pause_with_struct(context) {
        let at = DirtyLevels(context.arg(1));
        let levels = [at.dirty(), at.limit(), at.background(), at.device_dirty(), at.device_limit()];
        plan_pause(Flusher(context.arg(0)), levels, context.arg(6), context.arg(7))
    }
}

/// The tracepoint comes before the sleep, so the task's return from it reports the pause:
/// <https://github.com/gregkh/linux/blob/v6.12.122/mm/page-writeback.c#L1993-L2011>
#[inline(always)]
fn plan_pause(flusher: Flusher, levels: [u64; 5], jiffies: i64, stall_jiffies: u64) -> Option<()> {
    let (task, device) = (Task::current(), writeback::device_of(flusher));
    if jiffies <= 0 || !filter::keeps_flusher_of(device) || !filter::keeps_caller(task) {
        return None;
    }
    let cgroup = names::announce_task_cgroup(task);
    let state = Entry::claim(task.tid().into())?.state;
    sleeps::settle(state, task);
    let [dirty, limit, background, device_dirty, device_limit] =
        levels.map(|pages| pages.min(u32::MAX.into()) as u32);
    state.pause = Pause {
        start_ns: now_ns(),
        levels: throttle::DirtyLevels { dirty, limit, background, device_dirty, device_limit },
        planned_jiffies: jiffies as u32,
        stall_jiffies: stall_jiffies as u32,
        device,
        cgroup,
        is_asleep: 0,
    };
    Some(())
}

programs! { fentry, FEntryContext:
    // Whether the limit holds the bio is known only on return, when it may be gone.
    limit_enter(context) {
        block::report_limited(Bio(context.arg(0)))
    }

    rq_qos_enter(_context) {
        begin_qos()
    }

    iocost_enter(_context) {
        begin_qos()
    }

    // For kernels without a tracepoint for it. A task that sleeps for I/O on its way to a request
    // waits either for QoS or for a tag.
    tag_wait(_context) {
        filter::follows_bios()?;
        let task = Task::current();
        if task.pending_bios().is_null() || Entry::find(key::QOS_WAIT | u64::from(task.tid())).is_some() {
            return None;
        }
        Ring::current().push(kind::TAG_WAIT, Flags::NONE, |record| {
            record.disk = 0;
            describe_task(&mut record.task, task);
        })
    }
}

programs! { fexit, FExitContext:
    limit_exit(context) {
        filter::follows_bios()?;
        let is_held = context.arg::<u8>(1) != 0;
        let bio = Bio(context.arg(0));
        if is_held || !filter::keeps_bio(bio.disk().number(), bio) {
            return None;
        }
        Ring::current().push(kind::LIMIT_PASSED, Flags::NONE, |record| record.bio = bio.0 as u64)
    }

    // For kernels that take every bio through the limit's code, where two records for each would be
    // dear. If the bio has been released already, its wait was short and gets no length.
    limit_hold(context) {
        (context.arg::<u8>(1) != 0).then_some(())?;
        block::report_limited(Bio(context.arg(0)))
    }

    rq_qos_exit(_context) {
        end_qos()
    }

    iocost_exit(_context) {
        end_qos()
    }
}

#[inline(always)]
fn begin_qos() -> Option<()> {
    filter::follows_bios()?;
    let task = Task::current();
    let state = Entry::claim(key::QOS_WAIT | u64::from(task.tid()))?.state;
    (state.slept_ns, state.before_sleep) = (now_ns(), task.switches());
    Some(())
}

/// The recorder finds the bio, and so the device, from the thread's next request.
#[inline(always)]
fn end_qos() -> Option<()> {
    let task = Task::current();
    let entry = Entry::find(key::QOS_WAIT | u64::from(task.tid()))?;
    let (start_ns, has_slept) = (entry.state.slept_ns, entry.state.before_sleep != task.switches());
    entry.release();
    if !has_slept {
        return None;
    }
    Ring::current().push(kind::QOS_WAIT, Flags::NONE, |record| {
        record.start_ns = start_ns;
        record.tid = task.tid();
    })
}
