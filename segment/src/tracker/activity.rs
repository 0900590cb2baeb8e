//! Turns the records from above the block layer into rows.

use std::collections::BTreeMap;

use iorec_schema::activity::{CallCount, Commit, FileCall, Pass, Throttle};
use iorec_schema::probe::calls::{Call, CellKey, bucket_end_ns};
use iorec_schema::probe::pending::Pause;
use iorec_schema::probe::{Record, flag, kind};
use iorec_schema::rows::major_minor;
use rustc_hash::FxHashMap;

use super::Tracker;
use super::slots::Slot;
use crate::contexts::{ContextKey, Label, Namer};

/// Threads whose last stall is kept back, in case it goes on.
const MAX_STALLS: usize = 1 << 12;

/// Rows not yet encoded.
#[derive(Default)]
pub struct ActivityRows {
    pub calls: Vec<FileCall>,
    pub counts: Vec<CallCount>,
    pub throttles: Vec<Throttle>,
    pub passes: Vec<Pass>,
    pub commits: Vec<Commit>,
    /// In all tables.
    pub count: usize,
    /// The calls and the throttles that have been checked for alarms.
    pub checked: (usize, usize),
}

impl ActivityRows {
    pub(super) fn add_throttle(&mut self, row: Throttle) {
        self.throttles.push(row);
        self.count += 1;
    }
}

struct OpenPass {
    start_ns: i64,
    budget: i64,
    key: ContextKey,
}

/// One or more pauses in a row, which the kernel takes within one stall.
struct Stall {
    start_jiffies: u32,
    row: Throttle,
    key: ContextKey,
}

#[derive(Default)]
pub struct Activities {
    pub rows: ActivityRows,
    pub tick_ns: i64,
    pub counted_until_ns: i64,
    counts: BTreeMap<CellKey, u64>,
    /// By thread, as are `stalls`.
    passes: FxHashMap<u32, OpenPass>,
    stalls: FxHashMap<u32, Stall>,
    /// The ids of the calls that were open when the last segment ended, and of those that are at
    /// the end of this one, by thread and start.
    open_calls: [FxHashMap<(u32, i64), i64>; 2],
    calls: i64,
    commits: i64,
}

impl Activities {
    pub fn forget_passes(&mut self) {
        self.passes.clear();
    }
}

/// When the interval that a record ends began.
fn start_ns(record: &Record, end_ns: i64) -> i64 {
    end_ns - record.ts_ns.saturating_sub(record.object) as i64
}

impl<N: Namer> Tracker<N> {
    #[inline(never)]
    pub(super) fn note_activity(&mut self, record: &Record, ts_ns: i64) {
        match record.kind() {
            kind::CALL => {
                let row = self.call(record, ts_ns);
                let (dur_ns, result) = (Some(ts_ns - row.ts_ns), Some(record.sector as i64));
                self.activities.rows.calls.push(FileCall { dur_ns, result, ..row });
                self.activities.rows.count += 1;
            }
            kind::COUNTED_CALL => {
                let (op, bucket) = (record.op_flags as u8, record.bytes as u8);
                let key = CellKey { device: record.disk, cgroup: record.detail, op, bucket };
                *self.activities.counts.entry(key).or_default() += 1;
            }
            kind::PASS_START => {
                let key =
                    ContextKey::of_task(record, Label::Pass { reason: record.op_flags as u8 });
                let pass = OpenPass { start_ns: ts_ns, budget: record.sector as i64, key };
                self.activities.passes.insert(record.tid, pass);
            }
            kind::PASS_END => self.end_pass(record, ts_ns),
            kind::DIRTY_PAUSE => self.pause(record, ts_ns),
            kind::COMMIT => {
                let key = ContextKey { cgroup: 0, ..ContextKey::of_task(record, Label::Journal) };
                self.add_commit(key, start_ns(record, ts_ns), ts_ns, Some(record.detail.into()));
            }
            _ => {}
        }
    }

    fn activity_context(&mut self, key: ContextKey) -> i64 {
        let key = ContextKey { disk: self.namer.backing_device(key.disk), ..key };
        self.contexts.number(&key, &self.namer).into()
    }

    /// All of a call's row but how it ended.
    fn call(&mut self, record: &Record, end_ns: i64) -> FileCall {
        let (call, ts_ns) = (Call(record.op_flags), start_ns(record, end_ns));
        let label = Label::Call { op: call.op(), via: call.via() };
        let context = self.activity_context(ContextKey {
            file: record.peer,
            ..ContextKey::of_task(record, label)
        });
        let Activities { open_calls, calls, .. } = &mut self.activities;
        let known = open_calls[0].get(&(record.tid, ts_ns)).copied();
        let id = known.unwrap_or_else(|| std::mem::replace(calls, *calls + 1));
        let flag = |theirs, ours| if call.has(theirs) { ours } else { 0 };
        let flags = flag(Call::DIRECT, FileCall::DIRECT) | flag(Call::SYNCED, FileCall::SYNCED);
        let row = FileCall { ts_ns, context, id, flags, ..FileCall::default() };
        let times = [record.bytes, record.partition]
            .map(|time| (time != u32::MAX).then_some(i64::from(time)));
        if call.is_async() {
            return FileCall { first_queue_ns: times[0], last_queue_ns: times[1], ..row };
        }
        let [io_wait_ns, other_wait_ns] = times.map(|micros| {
            micros.filter(|_| !call.has(Call::UNTIMED_SLEEP)).map(|micros| micros * 1000)
        });
        FileCall { io_wait_ns, other_wait_ns, ..row }
    }

    pub fn note_open_call(&mut self, record: &Record, ts_ns: i64) {
        let row = self.call(record, ts_ns);
        self.activities.open_calls[1].insert((record.tid, row.ts_ns), row.id);
        let open_ns = Some(ts_ns - row.ts_ns);
        self.activities.rows.calls.push(FileCall {
            open_ns,
            io_wait_ns: None,
            other_wait_ns: None,
            ..row
        });
    }

    pub fn count_calls(&mut self, cells: impl IntoIterator<Item = (CellKey, u64)>, end_ns: i64) {
        let mut counts = std::mem::take(&mut self.activities.counts);
        for (key, count) in cells {
            *counts.entry(key).or_default() += count;
        }
        let ts_ns = std::mem::replace(&mut self.activities.counted_until_ns, end_ns);
        for (CellKey { device, cgroup, op, bucket }, count) in counts {
            let key = ContextKey {
                disk: device,
                cgroup,
                label: Label::Calls { op },
                ..ContextKey::default()
            };
            let row = CallCount {
                ts_ns,
                dur_ns: end_ns - ts_ns,
                context: self.activity_context(key),
                gt_ns: bucket.checked_sub(1).map_or(0, bucket_end_ns) as i64,
                le_ns: bucket_end_ns(bucket) as i64,
                count: count as i64,
            };
            self.activities.rows.counts.push(row);
            self.activities.rows.count += 1;
        }
    }

    /// A pass whose start was not seen has no row: its pages cannot be known.
    fn end_pass(&mut self, record: &Record, end_ns: i64) {
        let Some(pass) = self.activities.passes.remove(&record.tid) else { return };
        // btrfs, which is among those whose flusher has no disk, sets the budget as it pleases.
        let is_counted = major_minor(record.disk).0 != 0;
        let row = Pass {
            ts_ns: pass.start_ns,
            dur_ns: Some(end_ns - pass.start_ns),
            open_ns: None,
            context: self.activity_context(pass.key),
            pages: pass
                .budget
                .checked_sub(record.sector as i64)
                .filter(|&pages| pages >= 0 && is_counted),
        };
        self.activities.rows.passes.push(row);
        self.activities.rows.count += 1;
    }

    fn pause(&mut self, record: &Record, end_ns: i64) {
        let (pause, ts_ns) = (Pause::from_record(record), start_ns(record, end_ns));
        let dur_ns = (!record.has(flag::UNMEASURED)).then_some(end_ns - ts_ns);
        let planned_ns = Some(i64::from(pause.planned_jiffies) * self.activities.tick_ns);
        let add = |sum: Option<i64>, more: Option<i64>| Some(sum? + more?);
        if let Some(Stall { start_jiffies, row, .. }) = self.activities.stalls.get_mut(&record.tid)
            && *start_jiffies == pause.stall_jiffies
        {
            (row.dur_ns, row.planned_ns) =
                (add(row.dur_ns, dur_ns), add(row.planned_ns, planned_ns));
            return;
        }
        let row = Throttle {
            ts_ns,
            dur_ns,
            planned_ns,
            dirty_pages: Some(pause.dirty.into()),
            background_pages: Some(pause.background.into()),
            limit_pages: Some(pause.limit.into()),
            device_dirty_pages: Some(pause.device_dirty.into()),
            device_limit_pages: Some(pause.device_limit.into()),
            ..Throttle::default()
        };
        let key = ContextKey::of_task(record, Label::Dirty);
        let stall = Stall { start_jiffies: pause.stall_jiffies, row, key };
        if let Some(earlier) = self.activities.stalls.insert(record.tid, stall) {
            self.add_stall(earlier);
        } else if self.activities.stalls.len() >= MAX_STALLS {
            self.end_stalls();
        }
    }

    fn add_stall(&mut self, Stall { row, key, .. }: Stall) {
        let context = self.activity_context(key);
        self.activities.rows.add_throttle(Throttle { context, ..row });
    }

    fn end_stalls(&mut self) {
        std::mem::take(&mut self.activities.stalls)
            .into_values()
            .for_each(|stall| self.add_stall(stall));
    }

    pub(super) fn note_log_write(&mut self, slot: &Slot) {
        let ContextKey { disk, partition, .. } = self.contexts.get(slot.bio.extent.context).key;
        let key = ContextKey { disk, partition, label: Label::Log, ..ContextKey::default() };
        self.add_commit(key, slot.queued_ns, self.now_ns, None);
    }

    fn add_commit(&mut self, key: ContextKey, ts_ns: i64, end_ns: i64, transaction: Option<i64>) {
        let context = self.activity_context(key);
        let Activities { rows, commits, .. } = &mut self.activities;
        rows.commits.push(Commit {
            ts_ns,
            dur_ns: end_ns - ts_ns,
            context,
            id: *commits,
            transaction,
        });
        (*commits, rows.count) = (*commits + 1, rows.count + 1);
    }

    /// Completes a segment's rows. Returns when the oldest of what is still open began.
    pub fn end_activities(&mut self) -> Option<i64> {
        self.end_stalls();
        let passes = std::mem::take(&mut self.activities.passes);
        for pass in passes.values() {
            let (ts_ns, context) = (pass.start_ns, self.activity_context(pass.key));
            let open_ns = Some(self.now_ns - ts_ns);
            self.activities.rows.passes.push(Pass { ts_ns, open_ns, context, ..Pass::default() });
        }
        let oldest_pass_ns = passes.values().map(|pass| pass.start_ns).min();
        let Activities { open_calls, passes: kept, .. } = &mut self.activities;
        (*kept, open_calls[0]) = (passes, std::mem::take(&mut open_calls[1]));
        let oldest_call_ns = open_calls[0].keys().map(|&(_, ts_ns)| ts_ns).min();
        [oldest_pass_ns, oldest_call_ns, self.note_open_waits()].into_iter().flatten().min()
    }
}
