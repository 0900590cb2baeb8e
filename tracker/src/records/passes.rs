//! The flushers' passes.

use iorec_abi::records::writeback;
use iorec_schema::activity::Pass;
use iorec_schema::rows::major_minor;

use crate::contexts::{ContextKey, Label, Namer};
use crate::state::activities::OpenPass;
use crate::tracker::Tracker;

impl<N: Namer> Tracker<N> {
    #[inline(never)]
    pub fn begin_pass(&mut self, record: &writeback::Pass, start_ns: i64) {
        let label = Label::Pass { reason: record.reason as u8 };
        let key = ContextKey::of_task(label, record.device, record.cgroup, &record.task);
        self.activities
            .passes
            .insert(record.task.tid, OpenPass { start_ns, budget: record.budget, key });
    }

    /// A pass whose start was not seen has no row: its pages cannot be known.
    #[inline(never)]
    pub fn end_pass(&mut self, record: &writeback::Pass, end_ns: i64) {
        let Some(pass) = self.activities.passes.remove(&record.task.tid) else { return };
        // btrfs, which is among those whose flusher has no disk, sets the budget as it pleases:
        // https://github.com/gregkh/linux/blob/v6.12.122/fs/btrfs/extent_io.c#L1412-L1424
        let is_counted = major_minor(record.device).0 != 0;
        let row = Pass {
            ts_ns: pass.start_ns,
            dur_ns: Some(end_ns - pass.start_ns),
            open_ns: None,
            context: self.activity_context(pass.key),
            pages: pass.budget.checked_sub(record.budget).filter(|&pages| pages >= 0 && is_counted),
        };
        self.activities.rows.passes.push(row);
        self.activities.rows.count += 1;
    }

    /// Writes down the passes that are under way, and returns when the oldest began.
    pub fn note_open_passes(&mut self) -> Option<i64> {
        let passes = std::mem::take(&mut self.activities.passes);
        for pass in passes.values() {
            let (ts_ns, context) = (pass.start_ns, self.activity_context(pass.key));
            let open_ns = Some(self.now_ns - ts_ns);
            self.activities.rows.passes.push(Pass { ts_ns, open_ns, context, ..Pass::default() });
        }
        self.activities.passes = passes;
        self.activities.passes.values().map(|pass| pass.start_ns).min()
    }
}
