//! Decides whose a queued bio is.

use iorec_abi::records::block::{Content, OP_MASK, OP_WRITE, Queue};

use crate::contexts::{ContextKey, Label, Namer, Owner};
use crate::state::slots::BioStage;
use crate::tracker::Tracker;

/// What a `QUEUE` or `LIMIT_MET` record says by itself.
#[inline(always)]
pub fn submission(record: &Queue) -> ContextKey {
    ContextKey {
        partition: record.bio.partition,
        op_flags: record.bio.op_flags,
        file: record.file,
        content: record.content(),
        by_kernel: record.has(Queue::BY_KERNEL),
        by_kernel_thread: record.has(Queue::KERNEL_THREAD),
        ..ContextKey::of_task(Label::Io, record.bio.disk, record.cgroup, &record.task)
    }
}

/// Whether no other record can add to its [`submission`], unless a limit has held the bio or it is a
/// clone.
#[inline(always)]
pub fn tells_all(record: &Queue) -> bool {
    matches!(record.content(), Content::Unknown | Content::Direct)
        && !record.has(Queue::BY_KERNEL | Queue::RECORDER)
}

impl<N: Namer> Tracker<N> {
    #[inline(always)]
    pub fn identify(&mut self, id: u32, record: &Queue) -> ContextKey {
        let key = submission(record);
        if tells_all(record) && !self.waits.has_any && self.slots[id].parent == 0 {
            key
        } else {
            self.identify_fully(id, record, key)
        }
    }

    #[inline(never)]
    fn identify_fully(&mut self, id: u32, record: &Queue, seen: ContextKey) -> ContextKey {
        // A worker queues what a limit held, and knows less about it than its submitter did:
        // https://github.com/gregkh/linux/blob/v6.12.122/block/blk-throttle.c#L1097-L1122
        let mut key = match self.submission_of_held(record) {
            Some(held) => ContextKey { op_flags: seen.op_flags, ..held },
            None => seen,
        };
        if key.content == Content::Cached && key.op_flags & OP_MASK == OP_WRITE {
            let (owner, file) = self.dirtiers.owner_of_write(record.bio.address);
            key.owner = owner;
            if key.file == 0 {
                key.file = file;
            }
        }
        if record.has(Queue::RECORDER) {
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
