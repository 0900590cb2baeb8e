//! File operations: a row for each slow one, and the histogram of all.

use iorec_abi::calls::{Call, CellKey, bucket_end_ns};
use iorec_abi::records::vfs::{CountedCall, SlowCall};
use iorec_schema::activity::{CallCount, FileCall};

use super::activity::start_ns;
use crate::contexts::{ContextKey, Label, Namer};
use crate::state::activities::Activities;
use crate::tracker::Tracker;

impl<N: Namer> Tracker<N> {
    #[inline(never)]
    pub fn end_call(&mut self, record: &SlowCall, end_ns: i64) {
        let Some(record) = &self.with_volume(record) else { return };
        let row = self.call(record, end_ns);
        if record.call.is_action() {
            self.end_action(record, row.ts_ns, end_ns);
        }
        let [io_wait_ns, other_wait_ns] = record.sleeps_ns();
        let (dur_ns, result) = (Some(end_ns - row.ts_ns), Some(record.result));
        self.activities.rows.calls.push(FileCall {
            dur_ns,
            result,
            io_wait_ns,
            other_wait_ns,
            ..row
        });
        self.activities.rows.count += 1;
    }

    pub fn note_open_call(&mut self, record: &SlowCall, now_ns: i64) {
        let Some(record) = &self.with_volume(record) else { return };
        let row = self.call(record, now_ns);
        if record.call.is_action() {
            self.note_open_action(record, row.ts_ns);
        }
        self.activities.open_calls[1].insert((record.task.tid, row.ts_ns), row.id);
        self.activities.rows.calls.push(FileCall { open_ns: Some(now_ns - row.ts_ns), ..row });
    }

    /// What a call's row says whether or not it has ended.
    fn call(&mut self, record: &SlowCall, now_ns: i64) -> FileCall {
        let (call, ts_ns) = (record.call, start_ns(record.start_ns, record.ts_ns, now_ns));
        let label = Label::Call { op: call.op(), via: call.via() };
        let key = ContextKey::of_task(label, record.device, record.cgroup, &record.task);
        let context = self.activity_context(ContextKey { file: record.file, ..key });
        if !self.sleeps.unsettled.is_empty() || now_ns - ts_ns >= self.sleeps.long_ns {
            self.sleeps.callers.insert(record.task.tid);
        }
        let Activities { open_calls, calls, .. } = &mut self.activities;
        let known = open_calls[0].get(&(record.task.tid, ts_ns)).copied();
        let id = known.unwrap_or_else(|| std::mem::replace(calls, *calls + 1));
        let flag = |theirs, ours| if call.has(theirs) { ours } else { 0 };
        let flags = flag(Call::DIRECT, FileCall::DIRECT) | flag(Call::SYNCED, FileCall::SYNCED);
        let [first_queue_ns, last_queue_ns] = record.queue_delays_ns();
        FileCall { ts_ns, context, id, flags, first_queue_ns, last_queue_ns, ..FileCall::default() }
    }

    #[inline(never)]
    pub fn count_call(&mut self, record: &CountedCall) {
        let &CountedCall { device, cgroup, op, bucket, .. } = record;
        *self.activities.counts.entry(CellKey { device, cgroup, op, bucket }).or_default() += 1;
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

    /// Keeps the ids of the open calls for the next segment, and returns when the oldest began.
    pub fn carry_open_calls(&mut self) -> Option<i64> {
        let open_calls = &mut self.activities.open_calls;
        open_calls[0] = std::mem::take(&mut open_calls[1]);
        open_calls[0].keys().map(|&(_, ts_ns)| ts_ns).min()
    }
}
