//! Adds up each party's waits in the thinned past, taking all of a sum's I/Os to be like their mean.

mod sharing;

use iorec_schema::thinned::IoTotal;

use self::sharing::{MeanSharer, MeanWait};
use crate::contention::baselines::Baseline;
use crate::contention::charge::charge;
use crate::contention::disk::{Disk, Io, Sum};
use crate::contention::parts::{Conditions, Parts};
use crate::contention::reused::Reused;
use crate::contention::shares::Sharing;
use crate::contention::thinned::is_volume;
use crate::contention::thresholds::SHORTEST_WINDOW_NS;
use crate::contention::window::{IoWaits, Stage, Window};
use crate::time::Period;

pub fn each_window(
    disk: &Disk,
    baseline: &Baseline,
    period: Period,
    mut visit: impl FnMut(&Window, &mut dyn Sharing),
) {
    let all = disk.sums.chunk_by(|one, other| one.window == other.window);
    for sums in all.filter(|sums| period.touches(sums[0].window.start_ns, sums[0].window.end_ns)) {
        let (span, parties) = (sums[0].window, disk.parties.all.len());
        let number = baseline.window_at(span.start_ns.midpoint(span.end_ns), SHORTEST_WINDOW_NS);
        let mut window = Window {
            start_ns: span.start_ns,
            number,
            waits: Vec::new(),
            shared_waits: Reused::EMPTY,
        };
        let (mut sharer, mut positions) =
            (MeanSharer::new(sums, &baseline.usual, parties), vec![None; parties]);
        for sum in sums.iter().filter(|sum| sum.total.count > sum.total.failed) {
            let (victim, all) = (sum.waiter as usize, &mut window.waits);
            let position = *positions[victim].get_or_insert_with(|| {
                let (since_ns, until_ns) = (span.start_ns, span.end_ns);
                all.push(IoWaits {
                    victim,
                    since_ns,
                    until_ns,
                    is_spread: true,
                    ..IoWaits::default()
                });
                all.len() - 1
            });
            add(sum, disk, baseline, (position, &mut all[position]), &mut sharer);
        }
        visit(&window, &mut sharer);
    }
}

fn add(
    sum: &Sum,
    disk: &Disk,
    baseline: &Baseline,
    (position, waits): (usize, &mut IoWaits),
    sharer: &mut MeanSharer,
) {
    let (Sum { total, window, .. }, io) = (sum, mean_io(sum, disk));
    let steps = [io.queue_ns, io.end_ns].map(|ns| baseline.window_at(ns, SHORTEST_WINDOW_NS));
    let at_end = Conditions::of(baseline, steps[1]);
    let parts = Parts::of(&io, baseline, steps[0], &at_end).times(total.count);
    charge(waits, &io, &parts, disk);
    // One that ended here may have begun long before.
    waits.since_ns = waits.since_ns.min(io.end_ns.saturating_sub(total.max_ns));
    waits.has_other_threads |= total.blocked_ns > window.length_ns().max(total.max_ns);

    let (latency_ns, count) = (total.total_ns.max(1) as f64, total.count as f64);
    let one_at_a_time_ns = match total.blocked_ns {
        0 => 0,
        blocked_ns => blocked_ns.min(window.length_ns().max(total.max_ns)),
    };
    let own_share = (1.0 - one_at_a_time_ns as f64 / latency_ns).max(0.0);
    let in_driver_ns = parts.data.shared_ns + parts.flush.shared_ns;
    for (stage, all_ns) in [(Stage::Queue, parts.queue.shared_ns), (Stage::Device, in_driver_ns)] {
        let mut wait = MeanWait { position, stage, all_ns, each_ns: all_ns / count, own_share };
        if all_ns > 0.0 {
            if stage == Stage::Queue {
                // The last part of an I/O that was split queues behind the others.
                wait.own_share = own_share.max(sharer.split_share(waits.victim));
                wait.all_ns *= sharer.busy_share(&wait, waits.victim);
                waits.idle_wait_ns += all_ns - wait.all_ns;
            }
            waits.shareable_ns += wait.all_ns;
            sharer.add(wait);
        }
    }
}

/// It ends in the middle of its window.
fn mean_io(Sum { total, window, kind, waiter, .. }: &Sum, disk: &Disk) -> Io {
    let mean = |ns: i64| ns / total.count;
    let end_ns = window.start_ns.midpoint(window.end_ns);
    let (queue_ns, below_ns) =
        (end_ns - mean(total.total_ns), mean(total.total_ns - total.queue_ns));
    let request_ns = (total.driver_ns / total.requests.max(1)).min(below_ns);
    let is_empty = total.has(IoTotal::EMPTY_FLUSH);
    let (kind, data_ns, flush_ns) = match () {
        () if is_volume(&disk.device) => (Some(*kind), request_ns, 0),
        () if is_empty => (None, 0, below_ns),
        () if kind.op.is_for_sync() => (Some(*kind), request_ns, below_ns - request_ns),
        () => (Some(*kind), below_ns, 0),
    };
    Io {
        id: -1,
        queue_ns,
        dispatch_ns: queue_ns + mean(total.queue_ns),
        end_ns,
        request_wait_ns: mean(total.request_wait_ns),
        flush_ns,
        data_ns,
        blocked_ns: mean(total.blocked_ns),
        sector: 0,
        bytes: mean(total.bytes) as u32,
        context: total.context as u32,
        party: *waiter,
        thread: 0,
        kind,
        error: 0,
        was_given_up: false,
    }
}
