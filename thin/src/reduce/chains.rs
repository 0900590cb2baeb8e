//! Keeps what explains a row that is kept: its call, its throttle or commit, and its waker's sleep.

use rustc_hash::FxHashMap;

use super::labels::Label;
use crate::kept::{Kept, Timed};
use crate::piece::Piece;

/// A chain is followed through this many sleeps.
const LONGEST_CHAIN: usize = 8;
/// And so many of a thread's or a disk's latest rows are looked at for each.
const MOST_COMPARED: usize = 64;

/// Whether each row of these tables is kept.
pub struct Marks<'a> {
    pub calls: &'a mut Vec<bool>,
    pub throttles: &'a mut Vec<bool>,
    pub commits: &'a mut Vec<bool>,
    pub waits: &'a mut Vec<bool>,
}

pub fn complete(piece: &Piece, labels: &[Label], marks: Marks) {
    let (thread, disk) = (|label: Label| label.thread, |label: Label| label.disk);
    let label = |context: i64| labels[context as usize];
    let waits = Index::new(&piece.waits, labels, thread);
    let calls = Index::new(&piece.calls, labels, thread);
    let marked = |marks: &[bool]| Vec::from_iter((0..marks.len()).filter(|&row| marks[row]));

    for call in marked(marks.calls).into_iter().map(|row| &piece.calls[row].row) {
        waits.mark(label(call.context).thread, call, marks.waits);
    }
    let mut pending = marked(marks.waits);
    for _ in 0..LONGEST_CHAIN {
        let sleeps = pending.into_iter().map(|row| &piece.waits[row].row);
        let behind = sleeps.filter_map(|sleep| {
            calls.mark(label(sleep.context).thread, sleep, marks.calls);
            let waker = label(sleep.waker?).thread;
            calls.mark(waker, sleep, marks.calls);
            waits.mark(waker, sleep, marks.waits)
        });
        pending = behind.collect();
    }
    let throttles = Index::new(&piece.throttles, labels, thread);
    let commits = Index::new(&piece.commits, labels, disk);
    for call in marked(marks.calls).into_iter().map(|row| &piece.calls[row].row) {
        throttles.mark(label(call.context).thread, call, marks.throttles);
        if call.other_wait_ns > Some(0) {
            commits.mark(label(call.context).disk, call, marks.commits);
        }
    }
}

/// By thread or disk, the start, end and position of each row, in order.
struct Index(FxHashMap<i64, Vec<(i64, i64, usize)>>);

impl Index {
    fn new<R: Timed>(rows: &[Kept<R>], labels: &[Label], key: fn(Label) -> i64) -> Self {
        let mut all = FxHashMap::<_, Vec<_>>::default();
        for (position, Kept { row, .. }) in rows.iter().enumerate() {
            let own = all.entry(key(labels[row.context() as usize])).or_default();
            own.push((row.ts_ns(), row.end_ns(), position));
        }
        all.values_mut().for_each(|rows| rows.sort_unstable());
        Self(all)
    }

    /// Marks the row that covers most of `during`. Gives its position, unless it was marked already.
    fn mark(&self, key: i64, during: &impl Timed, marks: &mut [bool]) -> Option<usize> {
        let (rows, since_ns, until_ns) = (self.0.get(&key)?, during.ts_ns(), during.end_ns());
        let begun = rows[..rows.partition_point(|row| row.0 < until_ns)].iter().rev();
        let overlaps = begun.take(MOST_COMPARED).map(|&(start_ns, end_ns, position)| {
            (end_ns.min(until_ns) - start_ns.max(since_ns), position)
        });
        let (_, position) = overlaps.max().filter(|&(ns, _)| ns > 0)?;
        (!std::mem::replace(&mut marks[position], true)).then_some(position)
    }
}
