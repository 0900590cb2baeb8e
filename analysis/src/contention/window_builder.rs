//! Adds up, for each window and party, how long its I/Os waited and why.

use super::baselines::{Baseline, Baselines};
use super::disk::{Disk, Io};
use super::request_kind::Op;
use super::shares::Sharer;
use super::thresholds::FLUSH_SLOWER_THAN_DATA_FACTOR;
use super::window::{IoWaits, SharedWait, Stage, Window};
use crate::time::Period;

struct WindowBuilder<'a> {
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
        let slowdown = self.baseline.slowdown(ended_ns.div_euclid(self.window_ns));
        let of_data = slowdown.of(io.kind.map_or(Op::Other, |kind| kind.op));
        let of_flush = slowdown.of(Op::Flush);
        // A queue moves as slowly as its disk, and what waits for a flush as slowly as flushes.
        let of_queue = if io.flush_ns > 0 { of_flush } else { slowdown.queue };
        let parts = [(queue_ns, of_queue), (io.data_ns, of_data), (io.flush_ns, of_flush)];
        let slow_ns: f64 = parts.iter().map(|&(ns, factor)| ns as f64 * (1.0 - 1.0 / factor)).sum();
        let is_of_sync =
            slowdown.data == 1.0 || of_queue > FLUSH_SLOWER_THAN_DATA_FACTOR * slowdown.data;
        let lost = if is_of_sync { &mut waits.to_slow_flushes } else { &mut waits.to_slow_disk };
        lost.total_ns += slow_ns;
        lost.blocked_ns += slow_ns * io.blocked_ns as f64 / io.latency_ns().max(1) as f64;

        waits.until_ns = waits.until_ns.max(io.end_ns);
        waits.is_slow_for_long |= slowdown.is_lasting;
        waits.ios += 1;
        waits.has_other_threads |= io.thread != waits.first_thread;
        waits.latency_ns += io.latency_ns();
        if io.kind.is_some_and(|kind| kind.op == Op::Read) {
            waits.reads_ns += io.latency_ns();
        }
        waits.blocked_ns += io.blocked_ns;
        waits.request_wait_ns += io.request_wait_ns;

        let mut share = |stage, wait_ns: f64, since_ns, until_ns| {
            if wait_ns > 0.0 && since_ns < until_ns {
                waits.shareable_ns += wait_ns;
                shared_waits.push(SharedWait { position, stage, wait_ns, since_ns, until_ns });
            }
        };
        waits.by_stage_ns[Stage::Queue as usize] += queue_ns;
        let shared_ns = queue_ns as f64 / of_queue;
        // A scheduler that idles, or a disk that has used up its rate, is paying for what came
        // just before.
        let mut starts_ns = [io.queue_ns, io.queue_ns - before_ns].into_iter();
        match starts_ns.find(|&since_ns| self.sharer.is_busy(since_ns, io.dispatch_ns)) {
            Some(since_ns) => share(Stage::Queue, shared_ns, since_ns, io.dispatch_ns),
            None => waits.idle_wait_ns += shared_ns,
        }

        let Some(kind) = io.kind else { return };
        let usual_ns = self.baseline.usual.time_ns(kind).unwrap_or(f64::MAX);
        waits.by_stage_ns[Stage::Device as usize] += (io.data_ns as f64 - usual_ns).max(0.0) as i64;
        let shared_ns = (io.data_ns as f64 / of_data - usual_ns).floor();
        share(Stage::Device, shared_ns, io.dispatch_ns, data_end_ns);
    }
}
