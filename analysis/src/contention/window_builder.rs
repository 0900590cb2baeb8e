//! Adds up, for each window and party, how long its I/Os waited and why.

use super::baselines::{Baseline, Baselines};
use super::disk::{Disk, Io};
use super::request_kind::{Op, RequestKind};
use super::shares::Sharer;
use super::thresholds::FLUSH_SLOWER_THAN_DATA_FACTOR;
use super::window::{IoWaits, SharedWait, Stage, Window};
use crate::time::Period;

struct WindowBuilder<'a> {
    disk: &'a Disk,
    baseline: &'a Baseline,
    window_ns: i64,
    sharer: Sharer<'a>,
    window: Window,
    /// By party, its position among the window's waits.
    positions: Vec<Option<usize>>,
}

/// Visits each window in which I/O was queued during the period.
pub fn each_window(
    disk: &Disk,
    baselines: &Baselines,
    period: Period,
    mut visit: impl FnMut(&Window, &mut Sharer),
) {
    let (window_ns, baseline) = (baselines.window_ns, baselines.disk(&disk.name));
    let mut builder = WindowBuilder {
        disk,
        baseline,
        window_ns,
        sharer: Sharer::new(disk, &baseline.usual),
        window: Window { start_ns: 0, waits: Vec::new(), shared_waits: Vec::new() },
        positions: vec![None; disk.parties.all.len()],
    };
    let from = &disk.ios[disk.ios.partition_point(|io| io.queue_ns < period.start_ns)..];
    let mut rest = &from[..from.partition_point(|io| io.queue_ns < period.end_ns)];
    while let Some(first) = rest.first() {
        let start_ns = first.queue_ns.div_euclid(window_ns) * window_ns;
        let is_within = |io: &Io| io.queue_ns.abs_diff(start_ns) < window_ns as u64;
        let ios;
        (ios, rest) = rest.split_at(rest.partition_point(is_within));
        builder.begin(start_ns.max(period.start_ns));
        ios.iter().for_each(|io| builder.add(io));
        visit(&builder.window, &mut builder.sharer);
    }
}

impl WindowBuilder<'_> {
    fn begin(&mut self, start_ns: i64) {
        self.window.start_ns = start_ns;
        self.window.waits.drain(..).for_each(|waits| self.positions[waits.victim] = None);
        self.window.shared_waits.clear();
    }

    fn add(&mut self, io: &Io) {
        let Window { waits: all, shared_waits, .. } = &mut self.window;
        let position = *self.positions[io.party as usize].get_or_insert_with(|| {
            all.push(IoWaits {
                victim: io.party as usize,
                first_thread: io.thread,
                since_ns: io.queue_ns,
                until_ns: io.queue_ns,
                ..IoWaits::default()
            });
            all.len() - 1
        });
        let waits = &mut all[position];
        let before_ns = io.dispatch_ns - io.queue_ns;
        let queue_ns = match io.flush_ns {
            0 => before_ns,
            flush_ns => (io.latency_ns() - flush_ns - io.data_ns).max(0),
        };
        let data_end_ns = io.dispatch_ns + io.data_ns;
        let ended_ns = if io.flush_ns > 0 { io.end_ns } else { data_end_ns };
        let [first, last] = [io.queue_ns, ended_ns].map(|ns| ns.div_euclid(self.window_ns));
        let (slowdown, op) = (self.baseline.slowdown(last), io.kind.map_or(Op::Other, |it| it.op));
        let (of_data, of_flush) = (slowdown.of(op), slowdown.of(Op::Flush));
        // A queue moves as slowly as its disk, and what waits for a flush as slowly as flushes.
        let of_queue = if io.flush_ns > 0 { of_flush } else { slowdown.queue };
        let slow_part = |ns: i64, factor: f64| ns as f64 * (1.0 - 1.0 / factor);
        let slow_ns = slow_part(queue_ns, of_queue)
            + slow_part(io.data_ns, of_data)
            + slow_part(io.flush_ns, of_flush);

        waits.until_ns = waits.until_ns.max(io.end_ns);
        waits.ios += 1;
        waits.has_other_threads |= io.thread != waits.first_thread;
        waits.latency_ns += io.latency_ns();
        if op == Op::Read {
            waits.reads_ns += io.latency_ns();
        }
        waits.blocked_ns += io.blocked_ns;
        waits.request_wait_ns += io.request_wait_ns;

        // At a good time, and at one like this.
        let usual_ns = |kind: Option<RequestKind>| {
            let ns = kind.and_then(|kind| self.baseline.usual.time_ns(kind)).unwrap_or(f64::MAX);
            (ns, ns * slowdown.wander.of(kind.map_or(Op::Other, |kind| kind.op)))
        };
        let (best_data_ns, usual_data_ns) = usual_ns(io.kind);
        let (mut best_flush_ns, mut usual_flush_ns) = usual_ns(Some(RequestKind::FLUSH));
        if io.kind.is_some() {
            // Data may have a flush on either side.
            (best_flush_ns, usual_flush_ns) = (2.0 * best_flush_ns, 2.0 * usual_flush_ns);
        }
        let beyond = |ns: i64, usual_ns: f64| (ns as f64 - usual_ns).max(0.0);
        waits.by_stage_ns[Stage::Queue as usize] += queue_ns;
        waits.by_stage_ns[Stage::Device as usize] +=
            (beyond(io.data_ns, best_data_ns) + beyond(io.flush_ns, best_flush_ns)) as i64;
        let mut in_queue_ns = queue_ns as f64 / of_queue;
        let mut in_data_ns = (io.data_ns as f64 / of_data - usual_data_ns).floor().max(0.0);
        let mut in_flush_ns = (io.flush_ns as f64 / of_flush - usual_flush_ns).floor().max(0.0);

        // A flush that began in a burst may end long after it.
        let is_flush = io.flush_ns > 0 || op == Op::Flush;
        let begun_in = self.baseline.burst(first).filter(|_| is_flush);
        if let Some(burst) = begun_in.or(self.baseline.burst(last)) {
            // A flush writes out what the disk has taken, whatever is in its way just then.
            if is_flush {
                (in_queue_ns, in_flush_ns) = (0.0, 0.0);
            }
            if op == Op::Flush {
                in_data_ns = 0.0;
            }
            let in_device_ns = beyond(io.data_ns, usual_data_ns) - in_data_ns
                + (beyond(io.flush_ns, usual_flush_ns) - in_flush_ns);
            let charged_ns = [queue_ns as f64 - in_queue_ns, in_device_ns.floor()];
            let all_ns = charged_ns[0] + charged_ns[1];
            (0..2).for_each(|stage| waits.to_burst_ns[stage] += charged_ns[stage]);
            waits.shareable_ns += all_ns;
            waits.slow_in_burst_ns += slow_ns.min(all_ns);
            waits.after_burst_ns += if burst.is_over { all_ns } else { 0.0 };
            if waits.writers.is_empty() {
                let number = |(party, share): &_| Some((self.disk.parties.find(party)?, *share));
                waits.writers.extend(burst.writers.iter().filter_map(number));
            }
        } else {
            let is_of_sync =
                slowdown.data == 1.0 || of_queue > FLUSH_SLOWER_THAN_DATA_FACTOR * slowdown.data;
            let lost =
                if is_of_sync { &mut waits.to_slow_flushes } else { &mut waits.to_slow_disk };
            lost.total_ns += slow_ns;
            lost.blocked_ns += slow_ns * io.blocked_ns as f64 / io.latency_ns().max(1) as f64;
            waits.is_slow_for_long |= slowdown.is_lasting;
        }

        let mut share = |stage, is_for_flushes, wait_ns: f64, since_ns, until_ns| {
            if wait_ns > 0.0 && since_ns < until_ns {
                waits.shareable_ns += wait_ns;
                shared_waits.push(SharedWait {
                    position,
                    stage,
                    wait_ns,
                    is_for_flushes,
                    since_ns,
                    until_ns,
                });
            }
        };
        // A scheduler that idles, or a disk that has used up its rate, is paying for what came
        // just before.
        let mut starts_ns = [io.queue_ns, io.queue_ns - before_ns].into_iter();
        match starts_ns.find(|&since_ns| self.sharer.is_busy(since_ns, io.dispatch_ns)) {
            Some(since_ns) => share(Stage::Queue, false, in_queue_ns, since_ns, io.dispatch_ns),
            None => waits.idle_wait_ns += in_queue_ns,
        }
        share(Stage::Device, false, in_data_ns, io.dispatch_ns, data_end_ns);
        let flush_ns = if io.kind.is_some() { io.queue_ns } else { io.dispatch_ns };
        share(Stage::Device, true, in_flush_ns, flush_ns, io.end_ns);
    }
}
