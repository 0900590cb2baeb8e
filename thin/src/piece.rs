//! A stretch of one run's past, in memory.

use std::cmp::Reverse;

use iorec_schema::activity::{Activity, CallCount, Commit, FileCall, Pass, Throttle};
use iorec_schema::readings::{DeviceState, LogLine, Pressure, cgroups_in};
use iorec_schema::rows::{Context, Device, Loss, NamedCgroup, Segment, words};
use iorec_schema::thinned::{IoCount, IoTotal, SlowIo, Window};
use iorec_schema::waits::{CpuWait, Stack, Wait, WaitTotal};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::kept::{Kept, Timed};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Piece {
    /// That of its last segment, with the start and the sequence of its first.
    pub marker: Segment,
    pub windows: Vec<Window>,
    pub contexts: Vec<Context>,
    pub devices: Vec<Device>,
    pub cgroups: Vec<NamedCgroup>,
    pub stacks: Vec<Stack>,
    pub losses: Vec<Loss>,
    pub states: Vec<DeviceState>,
    pub log: Vec<LogLine>,

    pub io_totals: Vec<IoTotal>,
    pub io_counts: Vec<IoCount>,
    pub call_counts: Vec<CallCount>,
    pub wait_totals: Vec<WaitTotal>,
    pub pressure: Vec<Pressure>,

    pub slow_ios: Vec<Kept<SlowIo>>,
    pub calls: Vec<Kept<FileCall>>,
    pub throttles: Vec<Kept<Throttle>>,
    pub passes: Vec<Kept<Pass>>,
    pub commits: Vec<Kept<Commit>>,
    pub waits: Vec<Kept<Wait>>,
    pub cpu_waits: Vec<Kept<CpuWait>>,
}

/// Does the same for each table of [`Kept`] rows, and gives an array of the results.
macro_rules! each_kept {
    ($(let $rows:pat = $piece:expr;)+ => $action:expr) => {
        $crate::piece::each_kept!(
            @ [slow_ios calls throttles passes commits waits cpu_waits] ($($piece => $rows),+) $action
        )
    };
    (@ [$($table:ident)*] $pieces:tt $action:expr) => {
        [$($crate::piece::each_kept!(@@ $table $pieces $action)),*]
    };
    (@@ $table:ident ($($piece:expr => $rows:pat),+) $action:expr) => {{
        $(
            #[allow(clippy::toplevel_ref_arg, reason = "the caller's pattern says how to borrow")]
            let $rows = $piece.$table;
        )+
        $action
    }};
}
pub(crate) use each_kept;

impl Piece {
    /// The position of the window that holds the moment, or else of the nearest.
    pub fn window_at(&self, ts_ns: i64) -> usize {
        window_at(&self.windows, ts_ns)
    }

    /// Rows in the tables in which only some are kept.
    pub fn kept_rows(&self) -> usize {
        each_kept!(let ref rows = self; => rows.len()).iter().sum()
    }

    /// Within a piece, a number means one device, and one drift leads to the wall clock.
    pub fn can_be_followed_by(&self, next: &Self) -> bool {
        let (own, other) = (&self.marker, &next.marker);
        let is_replaced = |new: &Device| {
            self.devices
                .iter()
                .any(|old| old.number == new.number && old.identity() != new.identity())
        };
        (&own.run, own.end_ts_ns, own.wall_drift_ns)
            == (&other.run, other.start_ts_ns, other.wall_drift_ns)
            && !next.devices.iter().any(is_replaced)
    }

    pub fn append(&mut self, mut next: Self) {
        let (contexts, stacks) = (self.contexts.len() as i64, self.stacks.len() as i64);
        next.each_context(|context| *context += contexts);
        next.each_stack(|stack| *stack += stacks);
        // What was under way has a newer row.
        each_kept!(let ref mut rows = self; let ref mut later = next; => {
            rows.retain(|kept| !kept.row.is_open());
            rows.append(later);
        });
        self.states.retain(|state| state.open_ns.is_none());
        self.devices.retain(|old| next.devices.iter().all(|new| new.number != old.number));
        let renamed = FxHashSet::from_iter(next.cgroups.iter().map(|row| &row.cgroup));
        self.cgroups.retain(|old| !renamed.contains(&old.cgroup));

        let Segment { start_ts_ns, sequence, first_row, oldest_open_ts_ns, .. } = self.marker;
        // It tells of all that any part of it has.
        let lacks = |it: &Segment| (it.is_lite(), Reverse(words(&it.recorded).count()));
        if lacks(&self.marker) < lacks(&next.marker) {
            let Segment { detail, probes, recorded, vfs_min_ns, wait_min_ns, .. } =
                self.marker.clone();
            next.marker =
                Segment { detail, probes, recorded, vfs_min_ns, wait_min_ns, ..next.marker };
        }
        self.marker = Segment {
            start_ts_ns,
            sequence,
            first_row,
            oldest_open_ts_ns,
            lost_events: self.marker.lost_events + next.marker.lost_events,
            reduced: self.marker.reduced.clone().max(next.marker.reduced.clone()),
            ..next.marker
        };
        self.windows.extend(next.windows);
        self.contexts.extend(next.contexts);
        self.devices.extend(next.devices);
        self.cgroups.extend(next.cgroups);
        self.stacks.extend(next.stacks);
        self.losses.extend(next.losses);
        self.states.extend(next.states);
        self.log.extend(next.log);
        self.io_totals.extend(next.io_totals);
        self.io_counts.extend(next.io_counts);
        self.call_counts.extend(next.call_counts);
        self.wait_totals.extend(next.wait_totals);
        self.pressure.extend(next.pressure);
    }

    /// Leaves one of each context and stack, and none of them, nor any name, that no row refers to.
    pub fn renumber(&mut self) {
        let old = std::mem::take(&mut self.contexts);
        let old = Vec::from_iter(old.into_iter().map(|row| Context { context: 0, ..row }));
        let used = numbered(&old, |visit| self.each_context(visit));
        self.contexts = (0..).zip(used).map(|(context, row)| Context { context, ..row }).collect();

        let old = Vec::from_iter(self.stacks.drain(..).map(|stack| stack.functions));
        let used = (0..).zip(numbered(&old, |visit| self.each_stack(visit)));
        self.stacks = used.map(|(stack, functions)| Stack { stack, functions }).collect();

        if !self.cgroups.is_empty() {
            let used = cgroups_in(&self.contexts, &self.pressure, &self.states);
            self.cgroups.retain(|row| used.contains(&*row.cgroup));
        }
    }

    fn each_context(&mut self, mut visit: impl FnMut(&mut i64)) {
        self.io_totals.iter_mut().for_each(|row| visit(&mut row.context));
        self.io_counts.iter_mut().for_each(|row| visit(&mut row.context));
        self.call_counts.iter_mut().for_each(|row| visit(&mut row.context));
        self.wait_totals.iter_mut().for_each(|row| visit(&mut row.context));
        each_kept!(let ref mut rows = self; => for Kept { row, .. } in rows {
            visit(row.context_mut());
            row.other_mut().into_iter().for_each(&mut visit);
        });
    }

    fn each_stack(&mut self, visit: impl FnMut(&mut i64)) {
        let waits = self.waits.iter_mut().map(|kept| &mut kept.row);
        waits.flat_map(|row| row.stack.iter_mut().chain(&mut row.waker_stack)).for_each(visit);
    }

    /// Whether every number that a row has for another's context or a stack leads somewhere.
    pub(crate) fn is_whole(&mut self) -> bool {
        let (contexts, stacks, mut is_whole) = (self.contexts.len(), self.stacks.len(), true);
        self.each_context(|context| is_whole &= (*context as usize) < contexts);
        self.each_stack(|stack| is_whole &= (*stack as usize) < stacks);
        is_whole && !self.windows.is_empty()
    }
}

pub fn window_at(windows: &[Window], ts_ns: i64) -> usize {
    windows.partition_point(|window| window.ts_ns <= ts_ns).saturating_sub(1)
}

/// The distinct items whose positions `each_use` shows, which it changes to their new ones.
fn numbered<T: Clone + Eq + std::hash::Hash>(
    old: &[T],
    each_use: impl FnOnce(&mut dyn FnMut(&mut i64)),
) -> Vec<T> {
    let (mut new, mut by_item, mut by_old) =
        (Vec::new(), FxHashMap::default(), vec![None; old.len()]);
    each_use(&mut |position| {
        let item = &old[*position as usize];
        *position = *by_old[*position as usize].get_or_insert_with(|| {
            *by_item.entry(item).or_insert_with(|| {
                new.push(item.clone());
                new.len() as i64 - 1
            })
        });
    });
    new
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_cloud_volume_begins_another_piece() {
        let with = |volume: &str| Piece {
            devices: vec![Device { cloud_volume: Some(volume.into()), ..Device::unnamed(1) }],
            ..Piece::default()
        };
        assert!(with("orders").can_be_followed_by(&with("orders")));
        assert!(!with("orders").can_be_followed_by(&with("logs")));
    }
}
