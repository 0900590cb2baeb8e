//! Adds up, for each window and party, how long its I/Os waited and why.

use super::baselines::{Baseline, Baselines};
use super::by_window::ByWindow;
use super::charge::charge;
use super::disk::{Disk, Io};
use super::mean_windows;
use super::parts::{Conditions, Parts};
use super::reused::Reused;
use super::shares::{Sharer, Sharing};
use super::window::{IoWaits, SharedWait, Stage, Window};
use crate::time::Period;

struct WindowBuilder<'a> {
    disk: &'a Disk,
    baseline: &'a Baseline,
    window_ns: i64,
    conditions: ByWindow<Conditions<'a>>,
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
    mut visit: impl FnMut(&Window, &mut dyn Sharing),
) {
    let (window_ns, baseline) = (baselines.window_ns, baselines.disk(&disk.name));
    if baselines.is_thinned {
        return mean_windows::each_window(disk, baseline, period, visit);
    }
    let mut builder = WindowBuilder {
        disk,
        baseline,
        window_ns,
        conditions: ByWindow::new(window_ns),
        sharer: Sharer::new(disk, &baseline.usual),
        window: Window { start_ns: 0, number: 0, waits: Vec::new(), shared_waits: Reused::spare() },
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
        (self.window.start_ns, self.window.number) =
            (start_ns, start_ns.div_euclid(self.window_ns));
        self.window.waits.drain(..).for_each(|waits| self.positions[waits.victim] = None);
        self.window.shared_waits.clear();
    }

    fn add(&mut self, io: &Io) {
        let Window { waits: all, shared_waits, number, .. } = &mut self.window;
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
        let ended_ns = if io.flush_ns == 0 { io.dispatch_ns + io.data_ns } else { io.end_ns };
        let at_end = self.conditions.at(ended_ns, |window| Conditions::of(self.baseline, window));
        let parts = Parts::of(io, self.baseline, *number, at_end);
        charge(waits, io, &parts, self.disk);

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
        let mut starts_ns = [io.queue_ns, io.queue_ns - (io.dispatch_ns - io.queue_ns)].into_iter();
        match starts_ns.find(|&since_ns| self.sharer.is_busy(since_ns, io.dispatch_ns)) {
            Some(since_ns) => {
                share(Stage::Queue, false, parts.queue.shared_ns, since_ns, io.dispatch_ns)
            }
            None => waits.idle_wait_ns += parts.queue.shared_ns,
        }
        share(
            Stage::Device,
            false,
            parts.data.shared_ns,
            io.dispatch_ns,
            io.dispatch_ns + io.data_ns,
        );
        let flushing_ns = if io.kind.is_some() { io.queue_ns } else { io.dispatch_ns };
        share(Stage::Device, true, parts.flush.shared_ns, flushing_ns, io.end_ns);
    }
}
