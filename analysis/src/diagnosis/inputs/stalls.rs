//! Each sleep of a process that has a row, with the chain of sleeps behind it.

use iorec_schema::waits::TITLE_READER;

use super::calls::usual_io_ns;
use super::segment::SegmentData;
use crate::diagnosis::harm::Harm;
use crate::diagnosis::scope::Scope;
use crate::diagnosis::thresholds::IOS_IN_A_LONG_WAIT;
use crate::model::recording::DiskName;
use crate::model::waits::{Kind, Sleep, Task};

pub struct Stall<'a> {
    pub segment: &'a SegmentData<'a>,
    pub sleep: &'a Sleep,
    position: usize,
}

impl<'a> Stall<'a> {
    /// The sleep itself, and then each that the one before waited behind.
    pub fn chain(&self) -> impl Iterator<Item = &'a Sleep> + Clone {
        let sleeps = &self.segment.sleeps;
        sleeps.chain(self.position).map(|position| sleeps.get(position))
    }

    /// The first along the chain that is of such a kind.
    pub fn find(&self, is_wanted: impl Fn(Kind) -> bool) -> Option<&'a Sleep> {
        self.chain().find(|sleep| is_wanted(sleep.kind()))
    }

    pub fn holder(&self) -> Option<&'a Task> {
        self.segment.sleeps.holder(self.position)
    }

    pub fn host(&self) -> &'a str {
        &self.segment.traffic.names.host
    }

    pub fn disk(&self, device: &str) -> DiskName {
        DiskName { host: self.host().to_owned(), device: device.to_owned() }
    }

    /// The disk or file system of the call that a sleep is part of.
    pub fn scope_of(&self, sleep: &Sleep) -> Option<Scope> {
        let call = sleep.call.as_ref()?;
        let name = self.disk(call.device.as_ref()?);
        Some(if call.has_disk { Scope::Disk(name) } else { Scope::FileSystem(name) })
    }

    pub fn host_scope(&self) -> Scope {
        Scope::Host(self.host().to_owned())
    }

    /// Whether the sleep is well beyond what a few I/Os take there, and at least `least_ns`.
    pub fn is_long(&self, scope: &Scope, least_ns: f64) -> bool {
        let SegmentData { baselines, stacks, .. } = self.segment;
        let length_ns = self.sleep.row.length_ns() as f64;
        let usual_ns = || scope.device().map_or(0.0, |disk| usual_io_ns(disk, baselines, stacks));
        length_ns >= least_ns && length_ns >= IOS_IN_A_LONG_WAIT * usual_ns()
    }

    /// All the time that its row stands for.
    pub fn harm(&self) -> Harm {
        let Sleep { row, since_ns, until_ns, task, call, sample, .. } = self.sleep;
        let file = call.as_ref().and_then(|call| call.file.clone());
        if sample.is_some() {
            let own = Harm::of_wait(task.owner.clone(), *since_ns, row.length_ns());
            return Harm { file, ..own }.standing_for(sample.as_deref());
        }
        let blocked_ns = row.blocked_ns();
        // A sample of short sleeps stands for those that came before it.
        let length_ns =
            if self.sleep.is_short() { blocked_ns.min(SHORT_SAMPLE_NS) } else { row.length_ns() };
        Harm {
            file,
            blocked_ns: blocked_ns as f64,
            count: blocked_ns as f64 / row.length_ns().max(1) as f64,
            total_ns: blocked_ns as f64,
            excess_ns: blocked_ns as f64,
            ..Harm::of_wait(task.owner.clone(), until_ns.saturating_sub(length_ns), length_ns)
        }
    }
}

/// The time of one thread's short sleeps that the recorder takes a sample for.
pub const SHORT_SAMPLE_NS: i64 = 100_000_000;

/// Those that touch the period. A kernel thread is nobody's victim, and nor is a task that asked to
/// wait for everyone, or the recorder as it reads a title.
pub fn stalls<'a>(segment: &'a SegmentData<'a>) -> impl Iterator<Item = Stall<'a>> + Clone {
    let all = segment.sleeps.own().iter().enumerate();
    let counted = all.filter(|(_, sleep)| {
        !sleep.task.is_kernel_thread
            && sleep.task.owner.comm.as_deref() != Some(TITLE_READER)
            && !matches!(sleep.kind(), Kind::Sync | Kind::Other)
            && sleep.call.as_ref().is_none_or(|call| !call.waits_for_everyone)
            && segment.period.touches(sleep.since_ns, sleep.until_ns)
    });
    counted.map(move |(position, sleep)| Stall { segment, sleep, position })
}
