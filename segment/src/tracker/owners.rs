//! Decides whose a queued bio is.

use iorec_schema::probe::{Content, OP_MASK, OP_WRITE, Record, flag};

use super::Tracker;
use super::slots::BioStage;
use crate::contexts::{ContextKey, Label, Namer, Owner};

/// What a `QUEUE` or `LIMIT_MET` record says by itself.
#[inline(always)]
pub(super) fn submission(record: &Record) -> ContextKey {
    ContextKey {
        partition: record.partition,
        op_flags: record.op_flags,
        file: record.peer,
        content: record.content(),
        by_kernel: record.has(flag::BY_KERNEL),
        by_kernel_thread: record.has(flag::KERNEL_THREAD),
        ..ContextKey::of_task(record, Label::Io)
    }
}

impl<N: Namer> Tracker<N> {
    #[inline(always)]
    pub(super) fn identify(&mut self, id: u32, record: &Record) -> ContextKey {
        let key = submission(record);
        let is_plain = matches!(key.content, Content::Unknown | Content::Direct)
            && !record.has(flag::BY_KERNEL | flag::RECORDER)
            && !self.waits.has_any;
        if is_plain { key } else { self.identify_fully(id, record, key) }
    }

    #[inline(never)]
    fn identify_fully(&mut self, id: u32, record: &Record, seen: ContextKey) -> ContextKey {
        // A worker queues what a limit held, and knows less about it than its submitter did.
        let mut key = match self.submission_of_held(record) {
            Some(held) => ContextKey { op_flags: seen.op_flags, ..held },
            None => seen,
        };
        if key.content == Content::Cached && key.op_flags & OP_MASK == OP_WRITE {
            let (owner, file) = self.dirtiers.owner_of_write(record.object);
            key.owner = owner;
            if key.file == 0 {
                key.file = file;
            }
        }
        if record.has(flag::RECORDER) {
            key.owner = Owner::RECORDER;
        }
        // A clone may have pages and a cgroup of its own, as beneath dm-crypt.
        let parent = &self.slots[self.slots[id].parent];
        if parent.bio_stage != BioStage::Absent && parent.was_queued {
            let above = self.contexts.get(parent.bio.extent.context);
            let cgroup =
                if above.owner.cgroup == 0 { above.key.cgroup } else { above.owner.cgroup };
            (key.content, key.file) = (above.key.content, above.key.file);
            key.owner = Owner { cgroup, ..above.owner };
        } else {
            self.slots[id].is_commit = key.content == Content::Log;
        }
        key
    }
}
