//! Sleeps in the kernel: a row for each that has a record, and the sums of all.

use iorec_abi::records::task::Task;
use iorec_abi::records::waits::{self as records, Resume, Sleep, Wake};
use iorec_abi::sleepers::{Totals, TotalsKey};
use iorec_schema::waits::{CpuWait, Wait, WaitTotal};

use super::activity::start_ns;
use crate::contexts::{ContextKey, Label, Namer};
use crate::state::sleeps::{Sleeps, Woken};
use crate::tracker::Tracker;

/// Sleeps that may wait for their call's row. The probes' sampling keeps a segment below this.
const MAX_UNSETTLED: usize = 1 << 16;

impl<N: Namer> Tracker<N> {
    #[inline(never)]
    pub fn end_sleep(&mut self, sleep: &Sleep, ts_ns: i64) {
        let start_ns = start_ns(sleep.start_ns, sleep.ts_ns, ts_ns);
        // Its row may be made only as the segment is sealed, too late to look the process up.
        if !sleep.has(Sleep::KERNEL_THREAD) {
            self.contexts.seen.add(&sleep.task);
        }
        let woken = Woken { sleep: *sleep, start_ns, wake: None };
        if let Some(earlier) = self.sleeps.woken.insert(sleep.task.tid, woken) {
            self.settle_sleep(earlier, None);
        }
    }

    pub fn wake(&mut self, record: &Wake) {
        if let Some(woken) = self.sleeps.woken.get_mut(&record.sleeper) {
            woken.wake = Some(*record);
            if !record.has(Wake::KERNEL_THREAD) {
                self.contexts.seen.add(&record.task);
            }
        }
    }

    #[inline(never)]
    pub fn resume(&mut self, record: &Resume) {
        if let Some(woken) = self.sleeps.woken.remove(&record.tid) {
            let woke_ns = woken.sleep.start_ns + woken.sleep.length_ns;
            self.settle_sleep(woken, Some(record.ts_ns.saturating_sub(woke_ns) as i64));
        }
    }

    /// The next record for any of these threads may be that of another sleep.
    pub fn give_up_woken(&mut self) {
        let mut woken = Vec::from_iter(self.sleeps.woken.drain().map(|(_, woken)| woken));
        woken.sort_by_key(|woken| woken.start_ns);
        woken.into_iter().for_each(|woken| self.settle_sleep(woken, None));
    }

    fn settle_sleep(&mut self, woken: Woken, runqueue_ns: Option<i64>) {
        if !woken.sleep.has(Sleep::UNSETTLED) {
            self.add_sleep(&woken, runqueue_ns);
        } else if self.sleeps.unsettled.len() < MAX_UNSETTLED {
            self.sleeps.unsettled.push((woken, runqueue_ns));
        }
    }

    fn add_sleep(&mut self, woken: &Woken, runqueue_ns: Option<i64>) {
        let wake = woken.wake.as_ref();
        // The task that an interrupt finds running has no part in the matter.
        let is_by_task =
            |wake: &&Wake| self.namer.stack(wake.stack).is_some_and(|stack| !stack.is_interrupt);
        let waker = wake.filter(is_by_task);
        let row = Wait {
            dur_ns: Some(woken.sleep.length_ns as i64),
            runqueue_ns,
            waker: waker
                .map(|it| self.task_context(it.cgroup, &it.task, it.has(Wake::KERNEL_THREAD))),
            waker_stack: wake.and_then(|wake| self.sleeps.stacks.number(wake.stack, &self.namer)),
            ..self.sleep(&woken.sleep, woken.start_ns)
        };
        self.activities.rows.waits.push(row);
        self.activities.rows.count += 1;
    }

    /// The open calls must have been noted.
    pub fn note_open_sleep(&mut self, sleep: &Sleep, ts_ns: i64, now_ns: i64) {
        if !sleep.has(Sleep::UNSETTLED) || self.sleeps.callers.contains(&sleep.task.tid) {
            let row = Wait { open_ns: Some(now_ns - ts_ns), ..self.sleep(sleep, ts_ns) };
            self.activities.rows.waits.push(row);
            self.activities.oldest_sleep_ns =
                Some(self.activities.oldest_sleep_ns.unwrap_or(ts_ns).min(ts_ns));
        }
    }

    /// What a sleep's row says whether or not it has ended.
    fn sleep(&mut self, sleep: &Sleep, ts_ns: i64) -> Wait {
        self.sleeps.count += 1;
        let pid = if sleep.has(Sleep::KERNEL_THREAD) { 0 } else { sleep.task.pid };
        self.contexts.used.add_blocked(sleep.cgroup, pid, sleep.length_ns.max(1) as i64);
        Wait {
            ts_ns,
            context: self.task_context(sleep.cgroup, &sleep.task, sleep.has(Sleep::KERNEL_THREAD)),
            id: self.sleeps.count - 1,
            flags: Sleeps::flags(sleep),
            sampled_ns: (sleep.sampled_ns != 0).then_some(sleep.sampled_ns as i64),
            stack: self.sleeps.stacks.number(sleep.stack, &self.namer),
            ..Wait::default()
        }
    }

    /// Completes the segment's rows.
    pub fn end_sleeps(&mut self) {
        self.give_up_woken();
        let callers = std::mem::take(&mut self.sleeps.callers);
        for (woken, runqueue_ns) in std::mem::take(&mut self.sleeps.unsettled) {
            if callers.contains(&woken.sleep.task.tid) {
                self.add_sleep(&woken, runqueue_ns);
            }
        }
    }

    #[inline(never)]
    pub fn wait_for_cpu(&mut self, record: &records::CpuWait, end_ns: i64) {
        let ts_ns = start_ns(record.start_ns, record.ts_ns, end_ns);
        let rival = Task { tid: record.rival_pid, pid: record.rival_pid, comm: record.rival_comm };
        let row = CpuWait {
            ts_ns,
            dur_ns: end_ns - ts_ns,
            context: self.task_context(record.cgroup, &record.task, false),
            sampled_ns: (record.sampled_us != 0).then_some(i64::from(record.sampled_us) * 1000),
            sleep_ns: i64::from(record.sleep_us) * 1000,
            rival: (rival.pid != 0).then(|| self.task_context(record.rival_cgroup, &rival, false)),
        };
        self.contexts.used.add_blocked(record.cgroup, record.task.pid, row.blocked_ns());
        self.activities.rows.cpu_waits.push(row);
        self.activities.rows.count += 1;
    }

    /// The cells may repeat a key.
    pub fn count_sleeps(&mut self, mut cells: Vec<Totals>, end_ns: i64) {
        let ts_ns = std::mem::replace(&mut self.sleeps.counted_until_ns, end_ns);
        cells.sort_by_key(|cell| cell.key);
        for alike in cells.chunk_by(|one, other| one.key == other.key) {
            let TotalsKey { cgroup, reason } = TotalsKey::unpack(alike[0].key);
            let key =
                ContextKey { cgroup, label: Label::Sleeps { reason }, ..ContextKey::default() };
            let sum = |field: fn(&Totals) -> u64| alike.iter().map(field).sum::<u64>() as i64;
            let row = WaitTotal {
                ts_ns,
                dur_ns: end_ns - ts_ns,
                context: self.activity_context(key),
                short_count: sum(|cell| cell.short_count),
                short_ns: sum(|cell| cell.short_ns),
                long_count: sum(|cell| cell.long_count),
                long_ns: sum(|cell| cell.long_ns),
                runqueue_ns: sum(|cell| cell.runqueue_ns),
            };
            self.contexts.used.add_blocked(cgroup, 0, row.short_ns + row.long_ns + row.runqueue_ns);
            self.activities.rows.wait_totals.push(row);
            self.activities.rows.count += 1;
        }
    }

    fn task_context(&mut self, cgroup: u32, task: &Task, by_kernel: bool) -> i64 {
        self.activity_context(ContextKey {
            by_kernel,
            ..ContextKey::of_task(Label::Task, 0, cgroup, task)
        })
    }
}
