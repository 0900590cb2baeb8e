//! A disk's load in each window of a piece, as its steps have it.

use iorec_schema::thinned::IoTotal;
use rustc_hash::FxHashMap;

use super::axis::Axis;
use super::disks::is_volume;
use crate::contention::disk::{Disk, Sum};
use crate::contention::load::{History, Load, OfKind, Tally};
use crate::contention::pacing;
use crate::contention::party::Role;
use crate::contention::request_kind::{Op, RequestKind};
use crate::contention::thresholds::{LARGEST_PIECE_BYTES, LEAST_DELAY_NS, SHORTEST_WINDOW_NS};
use crate::contention::written::Written;
use crate::time::Period;

pub struct Loads(Vec<(Period, Load, Written)>);

impl Loads {
    pub fn of(disk: &Disk) -> Self {
        let windows = disk.sums.chunk_by(|one, other| one.window == other.window);
        let loads = windows.map(|sums| {
            let part = SHORTEST_WINDOW_NS as f64
                / sums[0].window.length_ns().max(SHORTEST_WINDOW_NS) as f64;
            (sums[0].window, load(disk, sums, part), written(disk, sums, part))
        });
        Self(loads.filter(|(_, load, _)| !load.kinds.is_empty()).collect())
    }

    pub fn add_to(self, history: &mut History, axis: &mut Axis) {
        for (window, load, written) in self.0 {
            for step in axis.add(window) {
                history.windows.insert(step, load.clone());
                history.written.insert(step, written.clone());
            }
        }
    }
}

/// Those that mostly failed say nothing of the disk's speed.
fn measured(sums: &[Sum]) -> impl Iterator<Item = &Sum> {
    sums.iter().filter(|Sum { total, .. }| total.requests > 0 && 2 * total.failed <= total.count)
}

/// `part` is one step's share of the window.
fn load(disk: &Disk, sums: &[Sum], part: f64) -> Load {
    let mut load = Load::default();
    let is_in_pieces = |total: &IoTotal| {
        is_volume(&disk.device) && total.bytes / total.requests > LARGEST_PIECE_BYTES.into()
    };
    let in_pieces = measured(sums).map(|sum| &sum.total).filter(|total| is_in_pieces(total));
    let pieces_ns = in_pieces.map(|total| total.max_ns).max().unwrap_or(0);
    for Sum { total, kind, .. } in measured(sums) {
        let tally =
            |count: i64, ns: i64| Tally { count: count as f64 * part, total_ns: ns as f64 * part };
        // As with events, though here it is only known that they ended in one window.
        let is_behind_pieces = kind.op.is_for_sync() && pieces_ns > total.max_ns / 2;
        let op = if is_in_pieces(total) || is_behind_pieces { Op::Other } else { kind.op };
        load.add_kind(OfKind {
            kind: RequestKind { op, ..*kind },
            all: tally(total.requests, total.driver_ns),
            unloaded: tally(total.alone, total.alone_ns),
            quick: (total.requests - total.slow) as f64 * part,
        });
        load.bytes += if kind.op == Op::Other { 0.0 } else { total.bytes as f64 * part };
        load.busy_ns += total.busy_ns as f64 * part;
        load.pacing.ready_ns += (total.queue_ns - total.request_wait_ns).max(0) as f64 * part;
        load.pacing.even_gaps += total.even as f64 * part;
    }
    // Someone had a request ready for at least this long, and the driver had one for no longer than it was busy.
    let ready_ns = |Sum { total, .. }: &Sum| {
        let ready_ns = (total.queue_ns - total.request_wait_ns) as f64;
        let is_long =
            ready_ns >= LEAST_DELAY_NS * total.count as f64 && !total.has(IoTotal::EMPTY_FLUSH);
        if is_long {
            total.blocked_ns as f64 * ready_ns / total.total_ns.max(1) as f64
        } else {
            0.0
        }
    };
    if !pacing::idles_by_design(&disk.device) {
        let longest_ns =
            measured(sums).map(ready_ns).fold(0.0, f64::max).min(sums[0].window.length_ns() as f64);
        load.pacing.withheld_ns = (longest_ns * part - load.busy_ns).max(0.0);
    }
    load
}

fn written(disk: &Disk, sums: &[Sum], part: f64) -> Written {
    let (mut in_driver_ns, mut by_party) = (0.0, FxHashMap::<u32, f64>::default());
    for Sum { total, kind, party, .. } in measured(sums) {
        let role = disk.parties.all[*party as usize].role;
        if matches!(kind.op, Op::Write | Op::DurableWrite)
            && !matches!(role, Role::Array | Role::Background)
        {
            in_driver_ns += total.driver_ns as f64 * part;
            *by_party.entry(*party).or_default() += total.bytes as f64 * part;
        }
    }
    Written::new(disk, in_driver_ns, by_party, SHORTEST_WINDOW_NS)
}
