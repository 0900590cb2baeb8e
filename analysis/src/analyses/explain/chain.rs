//! Follows a sleep in the kernel to the one at its root.

use std::collections::BTreeSet;
use std::iter::successors;

use iorec_schema::subject;
use rustc_hash::FxHashMap;

use super::lookup::{Call, Span, Who, during};
use super::sleep_lookup::{self, CpuWait, Link, Wait};
use super::steps::{MAX_LISTED, Steps};
use super::surroundings::LEAD_NS;
use super::{root, words};
use crate::error::Error;
use crate::sql::literal;
use crate::text::duration;

/// Waits for a CPU are told if they took this part of the call or the sleep.
const CPU_SHARE: i64 = 10;

/// The longest sleep of each kind in the call. That of the kind that took most is followed.
pub async fn of_call(steps: &mut Steps<'_>, call: &Call) -> Result<(), Error> {
    if !steps.has(subject::WAITS) {
        return root::without_sleep(steps, &call.span).await;
    }
    let inside = format!("{} AND vfs_id = {}", during(&call.span, 0), call.vfs_id);
    let mut waits: Vec<Wait> =
        steps.query(sleep_lookup::longest_of_each_kind(&inside, MAX_LISTED)).await?;
    if waits.is_empty() {
        root::without_sleep(steps, &call.span).await?;
    }
    let main = waits.first().map(|wait| wait.wait_id);
    waits.sort_by_key(|wait| wait.span.ts_ns);
    for wait in waits {
        match Some(wait.wait_id) == main {
            true => follow(steps, 1, wait).await?,
            false => add(steps, 1, &wait, None),
        }
    }
    for_cpu(steps, &call.span, call.tid, &call.who).await
}

pub async fn of_wait(steps: &mut Steps<'_>, wait: Wait) -> Result<(), Error> {
    let (span, tid, who) = (wait.span.clone(), wait.tid, wait.who.clone());
    let length_ns = span.length_ns.map(|ns| ns + wait.runqueue_ns.unwrap_or(0));
    follow(steps, 0, wait).await?;
    for_cpu(steps, &Span { length_ns, ..span }, tid, &who).await
}

async fn follow(steps: &mut Steps<'_>, first_depth: usize, first: Wait) -> Result<(), Error> {
    let chain = read(steps, first).await?;
    let is_queue = |one: &Wait, next: &Wait| one.kind().is_lock() && one.kind() == next.kind();
    let mut depth = first_depth;
    for queue in chain.chunk_by(is_queue) {
        let threads: BTreeSet<_> = queue.iter().map(|wait| wait.tid).collect();
        let is_first = depth == first_depth;
        add(steps, depth, &queue[0], Some(words::link(&queue[0], threads.len() - 1, is_first)));
        depth += 1;
    }
    root::describe(steps, depth, &chain).await
}

/// The sleep, the one that it waited behind, and so on. A deadlock's circle is gone round once.
async fn read(steps: &mut Steps<'_>, first: Wait) -> Result<Vec<Wait>, Error> {
    let Some(second) = first.behind_id else { return Ok(vec![first]) };
    let links: Vec<Link> = steps.query(sleep_lookup::links(&first.span, LEAD_NS)).await?;
    let behind = FxHashMap::from_iter(links.iter().map(|link| (link.wait_id, link.behind_id)));
    let mut seen = BTreeSet::from([first.wait_id]);
    let ids = successors(Some(second), |id| behind.get(id).copied());
    let ids: Vec<_> = ids.take_while(|&id| seen.insert(id)).collect();
    let listed = Vec::from_iter(seen.iter().map(i64::to_string)).join(", ");
    let among = format!("host = {} AND wait_id IN ({listed})", literal(&first.span.host));
    let found: Vec<Wait> = steps.query(sleep_lookup::waits(&among)).await?;
    let mut found = FxHashMap::from_iter(found.into_iter().map(|wait| (wait.wait_id, wait)));
    Ok([first].into_iter().chain(ids.iter().map_while(|id| found.remove(id))).collect())
}

fn add(steps: &mut Steps, depth: usize, wait: &Wait, sentence: Option<String>) {
    let several = wait.matches.zip(wait.matched_ns).filter(|&(matches, _)| matches > 1);
    let details = [
        wait.site.clone(),
        wait.is_short.then(|| "a sample of the short sleeps".to_owned()),
        several.map(|(matches, ns)| match wait.is_short {
            true => format!("which took about {}", duration(ns as f64)),
            false => format!("the longest of {matches} that took {}", duration(ns as f64)),
        }),
    ];
    let step = steps.add(depth, &format!("{} wait", wait.span.what), &wait.span);
    step.pid = wait.who.pid;
    (step.owner, step.wait_id, step.vfs_id) = (wait.who.name(), Some(wait.wait_id), wait.vfs_id);
    (step.waker, step.holder, step.stack) = (wait.waker(), wait.holder(), wait.stack.clone());
    step.detail = Some(Vec::from_iter(details.into_iter().flatten()).join(", "));
    step.sentence = sentence;
}

async fn for_cpu(
    steps: &mut Steps<'_>,
    span: &Span,
    tid: Option<i64>,
    who: &Who,
) -> Result<(), Error> {
    let Some(tid) = tid else { return Ok(()) };
    let sql = sleep_lookup::longest_cpu_wait(&format!("{} AND tid = {tid}", during(span, 0)));
    let matters = |wait: &CpuWait| Some(wait.matched_ns * CPU_SHARE) >= span.length_ns;
    let Some(wait) = steps.query(sql).await?.pop().filter(matters) else { return Ok(()) };
    let step = steps.add(1, "CPU wait", &wait.span);
    step.detail = (wait.matches > 1).then(|| format!("the longest of {}", wait.matches));
    (step.owner, step.sentence) = (who.name(), Some(words::cpu_wait(who, &wait)));
    root::quota(steps, 2, &wait.span, who).await
}
