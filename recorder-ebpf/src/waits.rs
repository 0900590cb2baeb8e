//! Times every uninterruptible sleep, and the wait for a CPU that follows it.
//!
//! Unwinding a stack costs more than all else that is recorded of an I/O. So it is left until the
//! thread is woken, when it is known whether the sleep gets a record and the stack is still there.

use aya_ebpf::EbpfContext;
use aya_ebpf::helpers::generated::bpf_seq_write;
use iorec_abi::calls::{Call, via};
use iorec_abi::records::waits::{CpuWait, Sleep, Wake};
use iorec_abi::sleepers::{Sleeper, phase, storm};
use iorec_abi::{Flags, Header, kind};

use crate::kernel::{Listing, Task, task_state};
use crate::ring::{Ring, describe_task, now_ns};
use crate::stacks::{self, Reader};
use crate::{calls, filter, names, sleepers, storms, wait_totals};

/// A thread that loses its CPU this soon after a sleep has yet to make use of what it slept for.
/// Later kernels throttle a cgroup's thread only as it returns to user space.
const JUST_WOKEN_NS: u64 = 2_000_000;

programs! { btf_tracepoint, BtfTracePointContext:
    sched_waking(context) {
        let task = Task(context.arg(0));
        let sleeper = sleepers::find(task.tid()).filter(|entry| entry.phase == phase::ASLEEP)?;
        let sampled_ns = end_sleep(sleeper)?;
        report_sleep(sleeper, task, sampled_ns, stacks::of_sleeper(task, Reader::Waking)).then_some(())?;
        sleeper.is_reported = 1;
        let waker = Task::current();
        let (stack, cgroup) = (stacks::of_waker(context.as_ptr()), cgroup_of(waker));
        Ring::current().push(kind::WAKE, Wake::KERNEL_THREAD.when(waker.is_kernel_thread()), |record| {
            (record.cgroup, record.stack, record.sleeper) = (cgroup, stack, sleeper.tid);
            describe_task(&mut record.task, waker);
        })
    }
}

/// Runs for each task when the recorder asks, and gives it a [`Sleep`] for each that has slept long.
/// It also begins to time those that fell asleep before the probes were attached.
#[unsafe(no_mangle)]
#[unsafe(link_section = "iter/task")]
extern "C" fn list_sleepers(listing: &Listing) -> i32 {
    let task = Task(listing.task);
    if task.0.is_null() || task.state() == task_state::RUNNING {
        return 0;
    }
    match sleepers::find(task.tid()) {
        Some(sleeper) if sleeper.phase == phase::ASLEEP => {
            let now_ns = now_ns();
            let length_ns = now_ns.saturating_sub(sleeper.since_ns);
            let weight = if is_long(length_ns) {
                storms::weight(storm::OPEN, storm::BUDGET, now_ns)
            } else {
                0
            };
            if weight != 0 {
                let mut record = Sleep {
                    ts_ns: now_ns,
                    header: Header::new(kind::SLEEP.code(), sleeper.flags, 0),
                    cgroup: cgroup_of(task),
                    start_ns: sleeper.since_ns,
                    length_ns,
                    sampled_ns: if weight > 1 { weight * length_ns } else { 0 },
                    stack: stacks::of_sleeper(task, Reader::Listing),
                    ..Sleep::default()
                };
                describe_task(&mut record.task, task);
                let bytes = size_of_val(&record) as u32;
                // SAFETY: the verifier checks the pointers' types, and the helper only reads.
                unsafe { bpf_seq_write((*listing.meta).cast(), (&raw const record).cast(), bytes) };
            }
        }
        None if is_uninterruptible(task.state()) => {
            begin_sleep(task, Sleep::EARLIER);
        }
        _ => {}
    }
    0
}

#[inline(always)]
pub fn is_uninterruptible(state: u32) -> bool {
    state & (task_state::UNINTERRUPTIBLE | task_state::NO_LOAD) == task_state::UNINTERRUPTIBLE
}

#[inline(always)]
fn long_wait_ns() -> u64 {
    u64::from(config!(long_wait_high)) << 32 | u64::from(config!(long_wait_low))
}

#[inline(always)]
fn is_long(length_ns: u64) -> bool {
    length_ns >= long_wait_ns()
}

#[inline(never)]
fn cgroup_of(task: Task) -> u32 {
    names::announce_task_cgroup(task)
}

/// FUSE and file locks put a task to sleep interruptibly. So do the sockets and pipes that a
/// sendfile or a splice waits for, and those are not storage.
#[inline(always)]
fn is_in_file_operation(task: Task) -> bool {
    calls::of_thread(task).is_some_and(|entry| {
        let call = entry.state.call;
        call.has(Call::LISTED) && matches!(call.via(), via::SYSCALL | via::MMAP)
    })
}

/// `state` is [`task_state::RUNNING`] if the task was preempted.
#[inline(always)]
pub fn switch_out(task: Task, state: u32) {
    let tid = task.tid();
    if tid == 0 {
        return;
    }
    let is_interruptible = state & task_state::INTERRUPTIBLE != 0;
    if (is_uninterruptible(state) || (is_interruptible && is_in_file_operation(task)))
        && !filter::is_recorder()
        && begin_sleep(task, Sleep::INTERRUPTIBLE.when(is_interruptible))
    {
        return;
    }
    if let Some(sleeper) = sleepers::find(tid)
        && sleeper.phase != phase::IDLE
    {
        let has_just_woken = state == task_state::RUNNING && sleeper.phase == phase::RUNNING && {
            let (now_ns, woke_ns) = (now_ns(), sleeper.since_ns);
            sleeper.since_ns = now_ns;
            now_ns.wrapping_sub(woke_ns) < JUST_WOKEN_NS
        };
        sleeper.phase = if has_just_woken { phase::PREEMPTED } else { phase::IDLE };
    }
}

#[inline(never)]
fn begin_sleep(task: Task, flags: Flags<Sleep>) -> bool {
    let is_settled = filter::is_device_user(task);
    if !filter::keeps_cgroup_of_task(task) || !(is_settled || calls::of_thread(task).is_some()) {
        return false;
    }
    let Some(sleeper) = sleepers::claim(task.tid()) else { return false };
    let flags = flags
        | Sleep::FOR_IO.when(task.is_in_io_wait())
        | Sleep::FOR_MEMORY.when(task.is_stalled_for_memory())
        | Sleep::KERNEL_THREAD.when(task.is_kernel_thread())
        | Sleep::UNSETTLED.when(!is_settled);
    (sleeper.since_ns, sleeper.flags, sleeper.is_reported) = (now_ns(), flags.bits(), 0);
    sleeper.phase = phase::ASLEEP;
    true
}

/// [`Sleep::sampled_ns`], if the sleep gets a record.
#[inline(always)]
fn end_sleep(sleeper: &mut Sleeper) -> Option<u64> {
    let now_ns = now_ns();
    let length_ns = now_ns.saturating_sub(sleeper.since_ns);
    (sleeper.phase, sleeper.since_ns, sleeper.slept_ns) = (phase::WOKEN, now_ns, length_ns);
    if is_long(length_ns) {
        let sort = match () {
            () if !is_long(length_ns / 8) => storm::LONG[0],
            () if !is_long(length_ns / 64) => storm::LONG[1],
            () => storm::LONG[2],
        };
        let weight = storms::weight(sort, storm::BUDGET, now_ns);
        return (weight != 0).then_some(if weight > 1 { weight * length_ns } else { 0 });
    }
    sleeper.flags |= Sleep::SHORT.bits();
    let due_us = Some(storms::take_due(&mut sleeper.unsampled_sleep_us, length_ns));
    let due_us = due_us.filter(|&us| us != 0)?;
    let weight = storms::weight(storm::SHORT, storm::SHORT_BUDGET, now_ns);
    (weight != 0).then_some(weight * due_us * 1000)
}

#[inline(never)]
fn report_sleep(sleeper: &Sleeper, task: Task, sampled_ns: u64, stack: u64) -> bool {
    let cgroup = cgroup_of(task);
    let pushed = Ring::current().push(kind::SLEEP, Flags::from_bits(sleeper.flags), |record| {
        (record.start_ns, record.length_ns) =
            (sleeper.since_ns - sleeper.slept_ns, sleeper.slept_ns);
        (record.cgroup, record.sampled_ns, record.stack) = (cgroup, sampled_ns, stack);
        describe_task(&mut record.task, task);
    });
    pushed.is_some()
}

#[inline(always)]
pub fn switch_in(task: Task, rival: Task) {
    if let Some(sleeper) = sleepers::find(task.tid())
        && sleeper.phase > phase::RUNNING
    {
        resume(sleeper, task, rival);
    }
}

#[inline(never)]
fn resume(sleeper: &mut Sleeper, task: Task, rival: Task) -> bool {
    // Its waking was not seen, as when that came on another CPU before it had left its own. The time
    // cannot be divided, and no wait for a CPU must be made up.
    if sleeper.phase == phase::ASLEEP
        && let Some(sampled_ns) = end_sleep(sleeper)
    {
        report_sleep(sleeper, task, sampled_ns, 0);
    }
    let (now_ns, has_slept) = (now_ns(), sleeper.phase == phase::WOKEN);
    if has_slept && sleeper.is_reported != 0 {
        Ring::current().push(kind::RESUME, Flags::NONE, |record| record.tid = sleeper.tid);
    }
    if sleeper.flags & Sleep::UNSETTLED.bits() == 0 {
        let length_ns = now_ns.saturating_sub(sleeper.since_ns);
        wait_totals::count(sleeper, cgroup_of(task), has_slept, length_ns);
        if sleeper.flags & Sleep::KERNEL_THREAD.bits() == 0 {
            sample_cpu_wait(sleeper, task, rival, now_ns);
        }
    }
    sleeper.since_ns = now_ns;
    sleeper.phase = if has_slept { phase::RUNNING } else { phase::IDLE };
    true
}

#[inline(always)]
fn sample_cpu_wait(sleeper: &mut Sleeper, task: Task, rival: Task, now_ns: u64) -> Option<()> {
    let length_ns = now_ns.saturating_sub(sleeper.since_ns);
    let (flags, sampled_us) = if is_long(length_ns) {
        let weight = storms::weight(storm::FOR_CPU, storm::BUDGET, now_ns);
        let sampled_us = if weight > 1 { weight * length_ns / 1000 } else { 0 };
        (weight != 0).then_some((Flags::NONE, sampled_us))?
    } else {
        let due_us = Some(storms::take_due(&mut sleeper.unsampled_cpu_us, length_ns));
        let due_us = due_us.filter(|&us| us != 0)?;
        let weight = storms::weight(storm::SHORT_FOR_CPU, storm::SHORT_BUDGET, now_ns);
        (weight != 0).then_some((CpuWait::SHORT, weight * due_us))?
    };
    report_cpu_wait(sleeper, task, rival, flags, sampled_us).then_some(())
}

#[inline(never)]
fn report_cpu_wait(
    sleeper: &Sleeper,
    task: Task,
    rival: Task,
    flags: Flags<CpuWait>,
    sampled_us: u64,
) -> bool {
    let (cgroup, rival_cgroup) = (cgroup_of(task), cgroup_of(rival));
    let shorten = |micros: u64| micros.min(u32::MAX.into()) as u32;
    let pushed = Ring::current().push(kind::CPU_WAIT, flags, |record| {
        (record.cgroup, record.start_ns) = (cgroup, sleeper.since_ns);
        describe_task(&mut record.task, task);
        (record.sampled_us, record.sleep_us) =
            (shorten(sampled_us), shorten(sleeper.slept_ns / 1000));
        (record.rival_pid, record.rival_cgroup) = (rival.pid(), rival_cgroup);
        record.rival_comm = rival.comm();
    });
    pushed.is_some()
}
