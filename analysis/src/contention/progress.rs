//! Whether a disk kept moving.
//!
//! A segment holds only the requests that ended in it, so by itself it shows an old I/O as having
//! had nothing ahead of it. Progress is therefore followed across the whole recording.

use std::collections::VecDeque;

use super::disk::{Io, Request};
use super::interval_union::IntervalUnion;
use super::thresholds::STUCK_NS;
use crate::model::periods::Periods;
use crate::time::Period;

/// Times closer than this need not be told apart to find a pause of [`STUCK_NS`].
const STEP_NS: i64 = STUCK_NS / 16;
/// They reach back minutes. A request older than that is stuck whatever was ahead of it.
const MAX_STEPS: usize = 4096;

/// A request, from when it became the oldest in the driver.
#[derive(Clone, Copy)]
struct Oldest {
    since_ns: i64,
    request: Request,
}

/// What some consecutive segments show of one disk.
#[derive(Default)]
pub(super) struct ProgressLog {
    /// The periods in which the last dispatch was less than [`STUCK_NS`] ago.
    dispatching: Vec<(i64, i64)>,
    /// Starts and ends of requests that outlasted all before them.
    steps: VecDeque<(i64, i64)>,
    /// Those that were the oldest for [`STUCK_NS`].
    stalls: Vec<Oldest>,
}

impl ProgressLog {
    /// The requests are one segment's, in order of their start.
    pub fn of(requests: &[Request]) -> Self {
        let (mut log, mut earlier, mut last) = (Self::default(), IntervalUnion::default(), None);
        for &request in requests {
            let Request { start_ns, end_ns, .. } = request;
            log.add_dispatching(start_ns, start_ns.saturating_add(STUCK_NS));
            let oldest_ns = earlier.add(start_ns, end_ns);
            if oldest_ns >= STUCK_NS {
                log.stalls.push(Oldest { since_ns: end_ns - oldest_ns, request });
            }
            if oldest_ns > 0 {
                last = Some((start_ns, end_ns));
                if log.steps.back().is_none_or(|&(_, kept_ns)| end_ns - kept_ns >= STEP_NS) {
                    log.steps.extend(last.take());
                }
            }
        }
        log.steps.extend(last);
        log
    }

    pub fn add(&mut self, next: Self) {
        for Oldest { since_ns, request } in next.stalls {
            let ahead = self.steps.iter().filter(|&&(start_ns, _)| start_ns <= request.start_ns);
            let since_ns = ahead.map(|&(_, end_ns)| end_ns).fold(since_ns, i64::max);
            self.stalls.push(Oldest { since_ns, request });
        }
        for (start_ns, end_ns) in next.dispatching {
            self.add_dispatching(start_ns, end_ns);
        }
        self.steps.extend(next.steps);
        self.steps.drain(..self.steps.len().saturating_sub(MAX_STEPS));
    }

    fn add_dispatching(&mut self, start_ns: i64, end_ns: i64) {
        match self.dispatching.last_mut() {
            Some(last) if (last.0..=last.1).contains(&start_ns) => last.1 = last.1.max(end_ns),
            _ => self.dispatching.push((start_ns, end_ns)),
        }
    }

    /// `recorded` are the periods of the host's segments. Outside them, anything may have happened.
    /// A request that `is_at_work` did not stall, nor did those that it kept waiting.
    pub fn finish(
        mut self,
        recorded: &[Period],
        is_at_work: impl Fn(&Request) -> bool,
    ) -> Progress {
        let mut unseen = gaps(recorded);
        let at_work = self.stalls.iter().filter(|one| is_at_work(&one.request));
        unseen.extend(at_work.map(|one| (one.since_ns, one.request.end_ns)));
        let unseen_periods: Periods = unseen.iter().copied().collect();
        self.stalls.retain(|&Oldest { since_ns, request }| {
            request.end_ns - since_ns - unseen_periods.within(since_ns, request.end_ns) >= STUCK_NS
        });
        let excused = unseen.iter().map(|&(start_ns, end_ns)| (start_ns, end_ns + STUCK_NS));
        Progress {
            moving: self.dispatching.into_iter().chain(excused).collect(),
            stalls: self.stalls,
        }
    }
}

/// What lies before and between the periods, which are in order of their start.
fn gaps(recorded: &[Period]) -> Vec<(i64, i64)> {
    let (mut gaps, mut until_ns) = (Vec::new(), i64::MIN / 2);
    for period in recorded {
        if period.start_ns.saturating_sub(until_ns) > STEP_NS {
            gaps.push((until_ns, period.start_ns));
        }
        until_ns = until_ns.max(period.end_ns);
    }
    gaps
}

#[derive(Default)]
pub struct Progress {
    moving: Periods,
    stalls: Vec<Oldest>,
}

impl Progress {
    /// Whether it, or a piece of it, sat in the driver for [`STUCK_NS`] while the oldest request
    /// there did not end.
    pub fn is_stuck_in_driver(&self, io: &Io) -> bool {
        self.stalls.iter().any(|&Oldest { since_ns, request }| {
            let until_ns = request.end_ns.min(io.dispatch_ns + io.data_ns);
            let is_piece = request.bytes > 0
                && (0..i64::from(io.bytes >> 9)).contains(&request.sector.wrapping_sub(io.sector))
                && (io.queue_ns..=io.end_ns).contains(&request.start_ns)
                && request.end_ns <= io.end_ns;
            is_piece || until_ns - since_ns.max(io.dispatch_ns) >= STUCK_NS
        })
    }

    /// Whether the driver was given nothing for [`STUCK_NS`] of its life.
    pub fn sat_through_a_pause(&self, io: &Io) -> bool {
        let since_ns = io.queue_ns.saturating_add(STUCK_NS);
        self.moving.within(since_ns, io.end_ns.max(since_ns)) < io.end_ns - since_ns
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::serial_disk;
    use super::*;

    const MS: i64 = 1_000_000;

    /// Which of 100 synthetic I/Os, queued at once, are stuck. Each takes 100 ms but the 60th.
    fn stuck(in_driver: usize, sixtieth_ms: i64, segment_ms: i64, first: usize) -> Vec<usize> {
        let work_ms = |index| if index == 60 { sixtieth_ms } else { 100 };
        let requests = (0..100).map(|index| (0, index, 0, work_ms(index) * MS));
        let disk = serial_disk(1, requests.collect(), in_driver);
        let (mut log, mut recorded) = (ProgressLog::default(), Vec::new());
        for start_ns in (0..20_000 * MS).step_by((segment_ms * MS) as usize).skip(first) {
            let period = Period { start_ns, end_ns: start_ns + segment_ms * MS };
            let ended = disk.requests.iter().filter(|request| period.contains(request.end_ns));
            log.add(ProgressLog::of(&Vec::from_iter(ended.copied())));
            recorded.push(period);
        }
        let progress = log.finish(&recorded, |_| false);
        let is_stuck = |io: &Io| {
            progress.is_stuck_in_driver(io) || (in_driver == 1 && progress.sat_through_a_pause(io))
        };
        (0..100).filter(|&index| is_stuck(&disk.ios[index])).collect()
    }

    #[test]
    fn where_segments_begin_changes_nothing() {
        for in_driver in [1, 100] {
            for (segment_ms, first) in [(20_000, 0), (3000, 0), (3000, 1), (700, 0), (700, 5)] {
                let case =
                    format!("{in_driver} in the driver, from segment {first} of {segment_ms}");
                assert_eq!(stuck(in_driver, 1800, segment_ms, first), [0; 0], "{case}");
                let all_behind = Vec::from_iter(60..100);
                assert_eq!(stuck(in_driver, 2200, segment_ms, first), all_behind, "{case}");
            }
        }
    }
}
