//! Follows each sleep to what the task that ended it was itself waiting for.

use std::collections::BTreeMap;
use std::iter::successors;
use std::sync::Arc;

use iorec_segment::ReadError;
use iorec_waits::Kind;
use rustc_hash::FxHashMap;

use super::read::read;
use super::sleep::{Call, Sleep, Task};
use crate::model::recording::WorkUnit;
use crate::model::recording::names::Names;

/// A longer sleep is explained by its last part, so that it does not bring all earlier segments
/// into memory.
const LOOK_BACK_NS: i64 = 60_000_000_000;
/// And by no more of its waker's sleeps than this.
const MOST_SLEEPS_COMPARED: usize = 512;
/// A queue for a lock has a link for each task in it. This also ends a deadlock's circle.
const LONGEST_CHAIN: usize = 64;

/// Those of a segment, with the earlier ones that they can have waited behind.
#[derive(Default)]
pub struct Sleeps {
    all: Vec<Sleep>,
    /// The segment's own come first.
    own: usize,
    /// For each, the task that it depended on, and the position of that task's sleep.
    blockers: Vec<Option<Arc<Task>>>,
    behind: Vec<Option<usize>>,
}

impl Sleeps {
    pub fn read(unit: &WorkUnit, names: &Names) -> Result<Self, ReadError> {
        let (mut all, open_calls) = read(&unit.segment, names, unit.next.is_none())?;
        let (own, start_ns) = (all.len(), unit.segment.period().start_ns);
        let followed = all.iter().filter(|sleep| sleep.kind().depends_on_waker());
        let oldest_ns = followed.map(|sleep| sleep.since_ns).min().unwrap_or(i64::MAX);
        let known_from_ns = start_ns.saturating_sub(LOOK_BACK_NS);
        let is_needed = |end_ns| end_ns > oldest_ns.max(known_from_ns);
        for segment in unit.earlier().take_while(|segment| is_needed(segment.period().end_ns)) {
            all.extend(read(segment, &Names::read(segment)?, false)?.0);
        }
        Ok(Self::link(all, own, &open_calls, known_from_ns))
    }

    pub(super) fn link(
        all: Vec<Sleep>,
        own: usize,
        open_calls: &[Arc<Call>],
        known_from_ns: i64,
    ) -> Self {
        let mut by_thread = FxHashMap::<i64, Vec<usize>>::default();
        for (position, sleep) in all.iter().enumerate() {
            by_thread.entry(sleep.task.tid).or_default().push(position);
        }
        by_thread.values_mut().for_each(|own| own.sort_by_key(|&position| all[position].since_ns));
        let holders = likely_holders(&all, open_calls);
        let blocker = |sleep: &Sleep| match sleep.row.open_ns {
            _ if !sleep.kind().depends_on_waker() => None,
            None => sleep.waker.clone(),
            Some(_) if sleep.kind() != Kind::FileLock => None,
            Some(_) => {
                let holder = holders.get(sleep.call.as_ref()?.file.as_deref()?)?;
                (holder.ts_ns <= sleep.row.ts_ns).then(|| Arc::clone(&holder.task))
            }
        };
        let blockers = Vec::from_iter(all.iter().map(blocker));
        let behind = all.iter().zip(&blockers).map(|(sleep, blocker)| {
            let theirs = by_thread.get(&blocker.as_ref()?.tid)?;
            main_sleep(&all, theirs, (sleep.since_ns.max(known_from_ns), sleep.until_ns))
        });
        Self { behind: behind.collect(), all, own, blockers }
    }

    /// Those that the segment reports, each at its position.
    pub fn own(&self) -> &[Sleep] {
        &self.all[..self.own]
    }

    pub fn get(&self, position: usize) -> &Sleep {
        &self.all[position]
    }

    /// The positions of the sleep, of the one that it waited behind, and so on to the root.
    pub fn chain(&self, position: usize) -> impl Iterator<Item = usize> + Clone {
        successors(Some(position), |&position| self.behind[position]).take(LONGEST_CHAIN)
    }

    /// For a sleep on a lock, who had it: the first along the chain that was not waiting for it too.
    pub fn holder(&self, position: usize) -> Option<&Task> {
        let kind = Some(self.all[position].kind()).filter(|kind| kind.is_lock())?;
        let queue = self.chain(position).take_while(|&next| self.all[next].kind() == kind);
        let sleeper = &self.all[position].task;
        let blockers = queue.filter_map(|next| self.blockers[next].as_deref());
        blockers.filter(|task| task.tid != sleeper.tid).last()
    }
}

/// No task has woken a sleep that is still open. So for each file, the oldest call that is under way
/// and is not waiting for a lock is taken to hold it.
fn likely_holders<'a>(all: &[Sleep], open_calls: &'a [Arc<Call>]) -> FxHashMap<&'a str, &'a Call> {
    let waiting =
        all.iter().filter(|one| one.row.open_ns.is_some() && one.kind() == Kind::FileLock);
    let waiting = rustc_hash::FxHashSet::from_iter(waiting.map(|sleep| sleep.task.tid));
    let mut holders = FxHashMap::<&str, &Call>::default();
    for call in open_calls.iter().filter(|call| !waiting.contains(&call.task.tid)) {
        if let Some(file) = &call.file {
            let oldest = holders.entry(file).or_insert(call);
            if call.ts_ns < oldest.ts_ns {
                *oldest = call;
            }
        }
    }
    holders
}

/// Of one thread's sleeps, the longest of the kind that took most of the period, if they took half.
fn main_sleep(all: &[Sleep], thread: &[usize], (since_ns, until_ns): (i64, i64)) -> Option<usize> {
    let begun = &thread[..thread.partition_point(|&position| all[position].since_ns < until_ns)];
    let during = &begun[begun.partition_point(|&position| all[position].until_ns <= since_ns)..];
    let cut = during.len().saturating_sub(MOST_SLEEPS_COMPARED);
    let since_ns = if cut > 0 { all[during[cut]].since_ns } else { since_ns };
    // By kind, the whole time, and the longest with its position.
    let mut kinds = BTreeMap::<Kind, (i64, (i64, usize))>::new();
    for &position in &during[cut..] {
        let sleep = &all[position];
        let start_ns = sleep.until_ns.saturating_sub(sleep.row.blocked_ns());
        let overlap_ns = sleep.until_ns.min(until_ns).saturating_sub(start_ns.max(since_ns));
        let (sum_ns, longest) = kinds.entry(sleep.kind()).or_default();
        (*sum_ns, *longest) =
            (sum_ns.saturating_add(overlap_ns), (overlap_ns, position).max(*longest));
    }
    let asleep_ns =
        kinds.values().fold(0, |all_ns: i64, (sum_ns, _)| all_ns.saturating_add(*sum_ns));
    let (_, (_, position)) = kinds.into_values().max()?;
    (asleep_ns >= until_ns.saturating_sub(since_ns) / 2).then_some(position)
}
