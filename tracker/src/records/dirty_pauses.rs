//! Joins a thread's pauses for dirtying pages into one row for each stall.

use iorec_abi::records::throttle::DirtyPause;
use iorec_schema::activity::Throttle;

use super::activity::start_ns;
use crate::contexts::{ContextKey, Label, Namer};
use crate::state::activities::Stall;
use crate::tracker::Tracker;

/// Threads whose last stall is kept back, in case it goes on.
const MAX_STALLS: usize = 1 << 12;

impl<N: Namer> Tracker<N> {
    #[inline(never)]
    pub fn pause(&mut self, record: &DirtyPause, end_ns: i64) {
        let (levels, ts_ns) = (record.levels, start_ns(record.start_ns, record.ts_ns, end_ns));
        let dur_ns = (!record.has(DirtyPause::UNMEASURED)).then_some(end_ns - ts_ns);
        let planned_ns = Some(i64::from(record.planned_jiffies) * self.activities.tick_ns);
        let add = |sum: Option<i64>, more: Option<i64>| Some(sum? + more?);
        if let Some(Stall { start_jiffies, row, .. }) =
            self.activities.stalls.get_mut(&record.task.tid)
            && *start_jiffies == record.stall_jiffies
        {
            (row.dur_ns, row.planned_ns) =
                (add(row.dur_ns, dur_ns), add(row.planned_ns, planned_ns));
            return;
        }
        let row = Throttle {
            ts_ns,
            dur_ns,
            planned_ns,
            dirty_pages: Some(levels.dirty.into()),
            background_pages: Some(levels.background.into()),
            limit_pages: Some(levels.limit.into()),
            device_dirty_pages: Some(levels.device_dirty.into()),
            device_limit_pages: Some(levels.device_limit.into()),
            ..Throttle::default()
        };
        let key = ContextKey::of_task(Label::Dirty, record.device, record.cgroup, &record.task);
        let stall = Stall { start_jiffies: record.stall_jiffies, row, key };
        if let Some(earlier) = self.activities.stalls.insert(record.task.tid, stall) {
            self.add_stall(earlier);
        } else if self.activities.stalls.len() >= MAX_STALLS {
            self.end_stalls();
        }
    }

    fn add_stall(&mut self, Stall { row, key, .. }: Stall) {
        let context = self.activity_context(key);
        self.activities.rows.add_throttle(Throttle { context, ..row });
    }

    pub fn end_stalls(&mut self) {
        std::mem::take(&mut self.activities.stalls)
            .into_values()
            .for_each(|stall| self.add_stall(stall));
    }
}
