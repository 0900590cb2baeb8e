//! Journal commits: jbd2 reports its own, and in XFS each write to the log is one.

use iorec_abi::records::journal;
use iorec_schema::activity::Commit;

use super::activity::start_ns;
use crate::contexts::{ContextKey, Label, Namer};
use crate::state::activities::Activities;
use crate::state::slots::Slot;
use crate::tracker::Tracker;

impl<N: Namer> Tracker<N> {
    #[inline(never)]
    pub fn commit(&mut self, record: &journal::Commit, end_ns: i64) {
        let key = ContextKey::of_task(Label::Journal, record.device, 0, &record.task);
        let ts_ns = start_ns(record.start_ns, record.ts_ns, end_ns);
        self.add_commit(key, ts_ns, end_ns, Some(record.transaction.into()));
    }

    pub fn note_log_write(&mut self, slot: &Slot) {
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
}
