//! Blocked time, by kind of wait.

use std::collections::BTreeMap;

use iorec_schema::waits::Wait;
use iorec_thin::Piece;
use iorec_waits::{Clues, Kind, classify};
use rustc_hash::FxHashMap;

use super::page::{Page, seconds};

#[derive(Clone, Default)]
pub struct Sleeps {
    /// By kind, and by whether the sleeper is a kernel thread.
    sums: BTreeMap<(Kind, bool), Blocked>,
}

#[derive(Clone, Copy, Default)]
struct Blocked {
    ended_ns: i128,
    /// These two are as at the end of the last segment.
    open: u64,
    oldest_open_ns: i64,
}

impl Sleeps {
    /// Each row comes with the time that it stands for, and refers to the piece's contexts and stacks.
    pub fn add<'a>(&mut self, piece: &Piece, rows: impl Iterator<Item = (&'a Wait, i64)>) {
        self.sums.values_mut().for_each(|sums| (sums.open, sums.oldest_open_ns) = (0, 0));
        let context = |number: i64| piece.contexts.get(number as usize);
        let mut kinds = FxHashMap::default();
        for (row, blocked_ns) in rows {
            let Some(sleeper) = context(row.context) else { continue };
            let is_woken_by_process = row.waker.and_then(context).is_some_and(|it| !it.by_kernel);
            let kind = Clues::of(row, &piece.stacks, is_woken_by_process)
                .map_or(Kind::Unknown, |it| *kinds.entry(it).or_insert_with(|| classify(it).0));
            let sums = self.sums.entry((kind, sleeper.by_kernel)).or_default();
            match row.open_ns {
                // Its waker may yet show it to be of another kind, and a counter takes nothing back.
                Some(open_ns) => {
                    sums.open += 1;
                    sums.oldest_open_ns = sums.oldest_open_ns.max(open_ns);
                }
                None => sums.ended_ns += i128::from(blocked_ns.max(0)),
            }
        }
    }

    /// Every series is there from the start, or Prometheus would miss its first rise.
    pub fn write(&self, page: &mut Page) {
        let all = Kind::ALL.iter().flat_map(|&kind| {
            [(false, "process"), (true, "kernel")].map(|(is_kernel_thread, task)| {
                let sums = self.sums.get(&(kind, is_kernel_thread)).copied().unwrap_or_default();
                ([("kind", kind.name()), ("task", task)], sums)
            })
        });
        page.begin("blocked_seconds_total", "Time of the sleeps in the kernel that have ended");
        all.clone().for_each(|(labels, sums)| page.add(&labels, seconds(sums.ended_ns)));
        page.begin("blocked_tasks", "Threads in a sleep that has lasted --wait-min or more");
        all.clone().for_each(|(labels, sums)| page.add(&labels, sums.open));
        page.begin("blocked_oldest_open_seconds", "Age of the oldest such sleep");
        all.for_each(|(labels, sums)| page.add(&labels, seconds(sums.oldest_open_ns)));
    }
}
