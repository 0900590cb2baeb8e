//! Finds the call that waited for an I/O.

use std::collections::BTreeSet;

use iorec_schema::activity::FileCall;
use iorec_schema::operation;
use iorec_schema::rows::Context;
use iorec_segment::ReadError;
use rustc_hash::FxHashMap;

use super::call::{end_ns, is_async, is_durable, queue_times, submits_for_others};
use crate::model::pair::rows::IoRow;
use crate::model::recording::WorkUnit;
use crate::model::recording::names::Names;

/// Calls on one file that are looked at for an I/O, which bounds the work when many overlap.
const MAX_OVERLAPPING: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Span {
    start_ns: i64,
    end_ns: i64,
    id: i64,
}

/// The calls that can have waited for a segment's I/Os.
#[derive(Default)]
pub struct Calls {
    /// By thread: its calls, and the times in which it queued bios for its asynchronous ones.
    of_thread: FxHashMap<i64, Vec<Span>>,
    submissions: FxHashMap<i64, Vec<Span>>,
    /// By the time of their first or last Q, asynchronous calls with their threads.
    queued_at: FxHashMap<i64, Vec<(i64, i64)>>,
    /// By file, the calls that waited for its cache to be read, and to be written.
    of_file: FxHashMap<String, [Vec<Span>; 2]>,
}

impl Calls {
    /// A call ends no sooner than its I/O, and one that ends later still is open in the next segment.
    pub fn around(unit: &WorkUnit) -> Result<Self, ReadError> {
        let mut calls = Self::default();
        let names = Names::read(&unit.segment)?;
        calls.add(&unit.activity(&names)?, &names);
        if let Some(next) = &unit.next {
            let names = Names::read(next)?;
            calls.add(&next.files.activity(names.contexts.len())?, &names);
        }
        let by_thread = calls.of_thread.values_mut().chain(calls.submissions.values_mut());
        by_thread
            .chain(calls.of_file.values_mut().flatten())
            .for_each(|spans| spans.sort_unstable());
        Ok(calls)
    }

    fn add(&mut self, calls: &[FileCall], names: &Names) {
        for call in calls {
            let context = names.context(call.context as u32);
            let (tid, id) = (context.row.tid.unwrap_or_default(), names.id_base + call.id);
            let span = Span { start_ns: call.ts_ns, end_ns: end_ns(call), id };
            if let Some((start_ns, end_ns)) = queue_times(call) {
                for ns in BTreeSet::from([start_ns, end_ns]) {
                    self.queued_at.entry(ns).or_default().push((id, tid));
                }
                self.submissions.entry(tid).or_default().push(Span { start_ns, end_ns, id });
            } else if !is_async(context) {
                self.of_thread.entry(tid).or_default().push(span);
            }
            let flushes = is_durable(call, context) || context.row.op == "sync_file_range";
            let reads = matches!(context.row.op.as_str(), "read" | "fault")
                && call.flags & FileCall::DIRECT == 0;
            if let Some(file) = &context.row.file
                && (flushes || reads)
                && call.io_wait_ns != Some(0)
            {
                self.of_file.entry(file.clone()).or_default()[usize::from(flushes)].push(span);
            }
        }
    }

    fn queued_then(&self, queue_ns: i64, submitter: &Context) -> Option<i64> {
        let calls = self.queued_at.get(&queue_ns)?;
        let own = calls.iter().rfind(|&&(_, tid)| Some(tid) == submitter.tid);
        let is_worker = submits_for_others(submitter);
        // One that spans two segments has a row in each.
        let only = calls.first().filter(|first| is_worker && calls.iter().all(|it| it == *first));
        own.or(only).map(|&(id, _)| id)
    }

    pub fn waiting_for(&self, io: &IoRow, names: &Names) -> Option<i64> {
        let context = &names.context(io.extent.context).row;
        if io.parent_id.is_some() {
            return None;
        }
        let (queue_ns, complete_ns) = (io.queue_ns?, io.steps.complete_ns.unwrap_or(i64::MAX));
        let around_queue = |spans: &FxHashMap<i64, Vec<Span>>| {
            begun(spans.get(&context.tid?)?, queue_ns)
                .last()
                .filter(|span| queue_ns <= span.end_ns)
                .copied()
        };
        // Readahead that outlasts its call was not waited for there.
        let own = around_queue(&self.of_thread).filter(|call| complete_ns <= call.end_ns);
        match context.content.as_deref() {
            Some("direct") => {
                let exact = self.queued_then(queue_ns, context);
                exact.or(own.or_else(|| around_queue(&self.submissions)).map(|span| span.id))
            }
            Some("cached") if own.is_none() => {
                let calls = &self.of_file.get(context.file.as_ref()?)?
                    [usize::from(context.op == operation::WRITE)];
                let mut recent = begun(calls, complete_ns).iter().rev().take(MAX_OVERLAPPING);
                recent.find(|call| complete_ns <= call.end_ns).map(|call| call.id)
            }
            _ => own.map(|call| call.id),
        }
    }
}

fn begun(spans: &[Span], by_ns: i64) -> &[Span] {
    &spans[..spans.partition_point(|span| span.start_ns <= by_ns)]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Synthetic: threads 1 and 2 queue in one tick, and thread 1 alone in the next.
    #[test]
    fn a_bio_is_not_given_to_a_stranger_that_queued_in_the_same_tick() {
        let queued_at = [(0, vec![(10, 1), (20, 2)]), (64, vec![(11, 1), (11, 1)])];
        let calls = Calls { queued_at: queued_at.into_iter().collect(), ..Calls::default() };
        let found = |tid, comm: &str| {
            let submitter = Context { tid: Some(tid), comm: Some(comm.into()), ..<_>::default() };
            [0, 64].map(|queue_ns| calls.queued_then(queue_ns, &submitter))
        };
        assert_eq!(found(1, "fio"), [Some(10), Some(11)]);
        assert_eq!(found(2, "fio"), [Some(20), None]);
        assert_eq!(found(3, "fio"), [None, None]);
        assert_eq!(found(4, "iou-wrk-1"), [None, Some(11)]);
    }
}
