//! Which disk's queue a sleeper found frozen, and who froze it.

use std::sync::Arc;

use super::segment::SegmentData;
use super::stalls::Stall;
use crate::contention::Disk;
use crate::diagnosis::scope::Scope;
use crate::diagnosis::thresholds::{LEAST_HELD_NS, STUCK_NS, WOKEN_TOGETHER_NS};
use crate::model::owner::Owner;
use crate::model::waits::{Kind, Sleep, Task};

/// The periods in which tasks that had frozen a queue waited for it to drain.
#[derive(Default)]
pub struct QueueFreezes(Vec<((i64, i64), Arc<Task>)>);

impl QueueFreezes {
    pub fn of(segment: &SegmentData) -> Self {
        let is_freezing = |sleep: &&Sleep| {
            sleep.site().is_some_and(|site| site.starts_with("blk_mq_freeze_queue"))
        };
        let freezes = segment.sleeps.own().iter().filter(is_freezing);
        Self(freezes.map(|sleep| (sleep.period(), Arc::clone(&sleep.task))).collect())
    }

    /// If a frozen queue held the task, its disk and the process that froze it.
    pub fn behind(&self, stall: &Stall) -> Option<(Scope, Option<Owner>)> {
        let sleep =
            stall.find(|kind| kind == Kind::FrozenQueue).filter(|sleep| !sleep.is_short())?;
        let disk = disk_entered(stall.segment, sleep);
        // A freeze waits for the requests under way. If one of those is stuck, that is the fault.
        let is_stuck = disk.iter().flat_map(|disk| &disk.requests).any(|request| {
            request.end_ns - request.start_ns >= STUCK_NS
                && request.start_ns < sleep.since_ns
                && request.end_ns > sleep.since_ns
        });
        let scope = disk.map(|disk| Scope::Disk(disk.name.clone())).or(stall.scope_of(sleep));
        let releaser = sleep.waker.as_deref().filter(|waker| !waker.is_kernel_thread);
        let freezer = self.woken_with(sleep).or(releaser).map(|task| task.owner.clone());
        (!is_stuck).then(|| (scope.unwrap_or(stall.host_scope()), freezer))
    }

    /// When a queue has drained, its freezer and those it holds are woken together.
    fn woken_with(&self, sleep: &Sleep) -> Option<&Task> {
        let together = self
            .0
            .iter()
            .filter(|((_, until_ns), _)| (until_ns - sleep.until_ns).abs() < WOKEN_TOGETHER_NS);
        let mut freezers = together.map(|(_, task)| &**task);
        let first = freezers.next().filter(|task| !task.is_kernel_thread)?;
        freezers.all(|other| other.owner == first.owner).then_some(first)
    }
}

/// A task waits for a frozen queue just after its bio's Q.
fn disk_entered<'a>(segment: &SegmentData<'a>, sleep: &Sleep) -> Option<&'a Disk> {
    let last_queued = |disk: &'a Disk| {
        let before = &disk.ios[..disk.ios.partition_point(|io| io.queue_ns <= sleep.since_ns)];
        let recent =
            before.iter().rev().take_while(|io| sleep.since_ns - io.queue_ns < LEAST_HELD_NS);
        let mut own = recent
            .filter(|io| segment.traffic.names.context(io.context).row.tid == Some(sleep.task.tid));
        Some((own.find(|io| io.end_ns >= sleep.until_ns)?.queue_ns, disk))
    };
    segment
        .traffic
        .disks
        .iter()
        .filter_map(last_queued)
        .max_by_key(|&(queue_ns, _)| queue_ns)
        .map(|(_, disk)| disk)
}
