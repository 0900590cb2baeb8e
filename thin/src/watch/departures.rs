//! Finds a signal that has left its own normal for long enough to matter.

use std::time::Duration;

use iorec_schema::thinned::Window;
use rustc_hash::FxHashMap;

use super::normal::Normal;
use super::sign::{Sign, SignKind};
use super::signals::{Reading, Readings, Signal, device_name};
use crate::piece::Piece;

const SECOND_NS: i64 = 1_000_000_000;
/// A departure is this many times the median, as a healthy disk varies by less.
const FACTOR: f64 = 2.0;
/// It is also this far beyond what nine in ten windows kept within, once there are so many.
const BEYOND_SPREAD: (f64, f32) = (1.25, 30.0);
/// It goes on while it is this many times what was normal when it began.
const GOES_ON_FACTOR: f64 = 1.5;
/// And over a gap of this long.
const GAP_NS: i64 = 3 * SECOND_NS / 2;
/// It must cost this much by the clock. The diagnosis finds nothing under 300 ms.
const LEAST_LOST_NS: f64 = 400e6;
/// One window alone is no lasting departure, unless it is this many times the normal.
const AT_ONCE_FACTOR: f64 = 4.0;
/// It is reported again each time that it has cost this many times more, in its first minute. By
/// then it has had its snapshot.
const REPORTED_AGAIN: (f64, i64) = (4.0, 60 * SECOND_NS);
/// It must cost this many times more than the signal's recent ones, which count for half after an
/// hour. So a checkpoint every few minutes is pinned once.
const BEYOND_RECENT: (f64, f64) = (2.0, 3600e9);
/// A signal has a normal after this many windows.
const ENOUGH_WINDOWS: f32 = 5.0;
/// A recorder may be started as trouble begins. So for this long, a signal's best window will do, even
/// a later one, if it has so many I/Os or calls.
const EARLY: (i64, f64) = (30 * SECOND_NS, 8.0);
/// So will its first, taken as this many times slower, as a program that starts may do lighter work.
const FIRST_WINDOW_FACTOR: f64 = 16.0;
/// A signal is forgotten when it has been silent for this long, or sooner if there are more than so many.
const FORGOTTEN: (i64, usize) = (6 * 3600 * SECOND_NS, 8192);

#[derive(Default)]
pub struct Departures {
    series: FxHashMap<Signal, Series>,
    began_ns: Option<i64>,
}

#[derive(Default)]
struct Series {
    normal: Normal,
    /// The end of its last window with a reading.
    seen_ns: Option<i64>,
    run: Option<Run>,
    /// What the worst of its recent runs cost, and when that ended.
    recent: (f64, i64),
}

#[derive(Clone, Copy)]
struct Run {
    start_ns: i64,
    end_ns: i64,
    normal_ns: f64,
    worst_ns: f64,
    lost_ns: f64,
    windows: u32,
    /// It is reported when it has cost this much.
    due_ns: f64,
}

impl Departures {
    pub fn worst_in(&mut self, piece: &Piece) -> Option<Sign> {
        let began_ns = *self.began_ns.get_or_insert(piece.marker.start_ts_ns);
        let is_early = piece.marker.start_ts_ns - began_ns < EARLY.0;
        let found = Readings::of(piece).all.into_iter().filter_map(|(signal, readings)| {
            let series = self.series.entry(signal.clone()).or_default();
            Some((
                series.follow(&piece.windows, &readings, signal.least_rise_ns(), is_early)?,
                signal,
            ))
        });
        let worst = found.max_by(|one, other| {
            one.0.lost_ns.total_cmp(&other.0.lost_ns).then(other.1.cmp(&one.1))
        });
        self.forget(piece.marker.end_ts_ns);

        let (run, signal) = worst?;
        let [now, normal] = [run.worst_ns, run.normal_ns]
            .map(|ns| format!("{:.1?}", Duration::from_nanos(ns as u64)));
        Some(Sign {
            kind: SignKind::Departure,
            start_ns: run.start_ns,
            lost_ns: run.lost_ns as i64,
            subject: (self.departed_disk(&signal, run.start_ns, piece))
                .map_or_else(|| signal.subject(piece), |disk| device_name(piece, disk)),
            detail: signal.describe(piece, &now, &normal),
        })
    }

    /// A disk of the signal's that has had a departure of its own since then. Which of its users fares
    /// worst is chance, and would make each repeat look like something new.
    fn departed_disk(&self, signal: &Signal, since_ns: i64, piece: &Piece) -> Option<i64> {
        let disks = signal.disks(piece);
        let departed = self.series.iter().filter_map(|(other, series)| match other {
            Signal::Disk { disk, .. } if disks.contains(disk) => {
                let mut runs =
                    series.run.iter().map(|run| (run.lost_ns, run.end_ns)).chain([series.recent]);
                runs.any(|(lost_ns, end_ns)| lost_ns >= LEAST_LOST_NS && end_ns > since_ns)
                    .then_some(*disk)
            }
            _ => None,
        });
        departed.min()
    }

    fn forget(&mut self, now_ns: i64) {
        self.series.retain(|_, series| series.seen_ns > Some(now_ns - FORGOTTEN.0));
        if self.series.len() > FORGOTTEN.1 {
            let mut ranked = Vec::from_iter(self.series.drain());
            ranked.sort_by_key(|(_, series)| {
                std::cmp::Reverse((series.seen_ns, series.normal.windows as u32))
            });
            self.series.extend(ranked.into_iter().take(FORGOTTEN.1 * 3 / 4));
        }
    }
}

impl Series {
    /// Takes in a reading for each window. Gives the worst run that has come due.
    fn follow(
        &mut self,
        windows: &[Window],
        readings: &[Reading],
        least_rise_ns: f64,
        is_early: bool,
    ) -> Option<Run> {
        let mut all = Vec::from_iter(windows.iter().zip(readings).filter(|(_, it)| it.count > 0.0));
        // A program that is starting does other things than it will.
        let first = (self.seen_ns.is_none() && !all.is_empty()).then(|| all.remove(0));
        self.seen_ns = self.seen_ns.or(first.map(|(window, _)| window.end_ns()));
        let if_full = |&(window, it): &(&Window, &Reading)| {
            (it.count >= EARLY.1 && window.dur_ns > SECOND_NS / 2).then(|| it.mean_ns())
        };
        let first_ns = first.as_ref().and_then(if_full).map(|ns| ns * FIRST_WINDOW_FACTOR);
        let means_ns = all.iter().filter_map(if_full).chain(first_ns);
        let best_ns = means_ns.reduce(f64::min).filter(|_| is_early);
        let mut worst = None::<Run>;
        for (window, &reading) in all {
            let due = self.step(window, reading, least_rise_ns, best_ns, is_early);
            worst = worst.into_iter().chain(due).max_by(|a, b| a.lost_ns.total_cmp(&b.lost_ns));
            self.normal.learn(reading.mean_ns());
            self.seen_ns = Some(window.end_ns());
        }
        worst
    }

    fn step(
        &mut self,
        window: &Window,
        reading: Reading,
        least_rise_ns: f64,
        best_ns: Option<f64>,
        is_early: bool,
    ) -> Option<Run> {
        let recent_ns =
            self.recent.0 * (-((window.ts_ns - self.recent.1) as f64) / BEYOND_RECENT.1).exp2();
        let is_over = |run: &mut Run| window.ts_ns - run.end_ns > GAP_NS;
        if let Some(run) = self.run.take_if(is_over).filter(|run| run.lost_ns > recent_ns) {
            self.recent = (run.lost_ns, run.end_ns);
            return self.step(window, reading, least_rise_ns, best_ns, is_early);
        }
        let mean_ns = reading.mean_ns();
        if self.run.is_none() {
            let median_ns = self.normal.quantile_ns(0.5);
            let normal_ns = match self.normal.windows >= ENOUGH_WINDOWS {
                true => median_ns,
                false => median_ns.into_iter().chain(best_ns).reduce(f64::min).filter(|_| is_early),
            }?;
            let high_ns =
                self.normal.quantile_ns(0.9).filter(|_| self.normal.windows >= BEYOND_SPREAD.1);
            let least_ns = (FACTOR * normal_ns).max(BEYOND_SPREAD.0 * high_ns.unwrap_or(0.0));
            self.run = (mean_ns >= least_ns.max(normal_ns + least_rise_ns)).then_some(Run {
                start_ns: window.ts_ns.min(window.end_ns() - mean_ns as i64),
                end_ns: window.ts_ns,
                normal_ns,
                worst_ns: 0.0,
                lost_ns: 0.0,
                windows: 0,
                due_ns: LEAST_LOST_NS.max(BEYOND_RECENT.0 * recent_ns),
            });
        }
        let run = self.run.as_mut()?;
        // What has become the median is the new normal.
        let normal_ns =
            self.normal.quantile_ns(0.5).filter(|_| self.normal.windows >= BEYOND_SPREAD.1);
        if mean_ns
            < (GOES_ON_FACTOR * normal_ns.unwrap_or(run.normal_ns))
                .max(run.normal_ns + least_rise_ns)
        {
            return None;
        }
        let by_the_clock_ns = (window.dur_ns as f64).max(mean_ns);
        run.lost_ns += (1.0 - run.normal_ns / mean_ns) * reading.total_ns.min(by_the_clock_ns);
        (run.end_ns, run.worst_ns) = (window.end_ns(), run.worst_ns.max(mean_ns));
        run.windows += 1;
        let is_clear = run.windows > 1 || run.worst_ns >= AT_ONCE_FACTOR * run.normal_ns;
        (is_clear && run.lost_ns >= run.due_ns).then(|| {
            let is_young = run.end_ns - run.start_ns < REPORTED_AGAIN.1 / REPORTED_AGAIN.0 as i64;
            run.due_ns = if is_young { REPORTED_AGAIN.0 * run.lost_ns } else { f64::MAX };
            *run
        })
    }
}
