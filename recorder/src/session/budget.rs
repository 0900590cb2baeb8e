//! Decides from what recording costs when to step down to less detail, and when to step up again.

use std::time::Duration;

use crate::kernel::families::Level;

/// The budget of so long can be saved up, so that a burst, and the start of a storm, keep all detail.
const SAVED_SECONDS: f64 = 20.0;
/// The probes run in other tasks' time, where only counting is cheap. docs/performance.md has what they take.
const PROBE_SECONDS: f64 = 200e-9;
/// What the recorder takes beyond this for each record does not come of the records, so no step helps.
const MOST_SECONDS_FOR_A_RECORD: f64 = 1e-6;
/// Of a core. A record loop that takes more is about to lose events, however large the host.
const MOST_FOR_THE_LOOP: f64 = 0.8;
/// A step up may multiply the cost by this much.
const GROWTH: f64 = 2.0;
/// How long the cost must leave room for a step up. The time doubles whenever one is soon taken back, as
/// a storm of file operations shows only while they are recorded.
const CALM_SECONDS: (f64, f64) = (5.0, 80.0);
const SOON_SECONDS: f64 = 60.0;

/// Since the run began.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub time: Duration,
    pub records: u64,
    /// File operations and sleeps that were only counted.
    pub counted: u64,
    pub cpu: Duration,
    pub loop_cpu: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Stay,
    StepTo(Level),
    /// There is no step left to take.
    Exceeded,
}

pub struct Budget {
    cores: f64,
    /// From the most detail to the least.
    levels: Vec<Level>,
    position: usize,
    last: Usage,
    saved: f64,
    calm_seconds: f64,
    needed_calm_seconds: f64,
    stepped_up: Option<Duration>,
}

impl Budget {
    pub fn new(cores: f64, levels: Vec<Level>, start: Usage) -> Self {
        Self {
            cores,
            levels,
            position: 0,
            last: start,
            saved: cores * SAVED_SECONDS,
            calm_seconds: 0.0,
            needed_calm_seconds: CALM_SECONDS.0,
            stepped_up: None,
        }
    }

    pub fn checked_at(&self) -> Duration {
        self.last.time
    }

    /// It takes the step for done.
    pub fn check(&mut self, now: Usage) -> Verdict {
        let last = std::mem::replace(&mut self.last, now);
        let seconds = (now.time - last.time).as_secs_f64();
        let (records, counted) = (now.records - last.records, now.counted - last.counted);
        let for_records =
            |cpu: Duration| cpu.as_secs_f64().min(records as f64 * MOST_SECONDS_FOR_A_RECORD);
        let cost = (records + counted) as f64 * PROBE_SECONDS + for_records(now.cpu - last.cpu);
        let loop_load = for_records(now.loop_cpu - last.loop_cpu) / (MOST_FOR_THE_LOOP * seconds);
        let allowed = self.cores * seconds;
        let left = self.saved + allowed - cost;
        self.saved = left.clamp(0.0, self.cores * SAVED_SECONDS);
        let is_calm = GROWTH * cost <= allowed && GROWTH * loop_load <= 1.0;
        self.calm_seconds = if is_calm { self.calm_seconds + seconds } else { 0.0 };
        if left < 0.0 || loop_load > 1.0 {
            self.step_down()
        } else if self.position > 0 && self.calm_seconds >= self.needed_calm_seconds {
            (self.position, self.stepped_up) = (self.position - 1, Some(now.time));
            Verdict::StepTo(self.levels[self.position])
        } else {
            Verdict::Stay
        }
    }

    /// Also takes back a step up that has failed.
    pub fn step_down(&mut self) -> Verdict {
        let Some(&level) = self.levels.get(self.position + 1) else { return Verdict::Exceeded };
        (self.position, self.calm_seconds) = (self.position + 1, 0.0);
        if let Some(then) = self.stepped_up.take() {
            let is_soon = (self.last.time - then).as_secs_f64() < SOON_SECONDS;
            let longer = (2.0 * self.needed_calm_seconds).min(CALM_SECONDS.1);
            self.needed_calm_seconds = if is_soon { longer } else { CALM_SECONDS.0 };
        }
        Verdict::StepTo(level)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Synthetic: each second's I/Os and cached reads, with 50 ns of the loop for each record. Returns
    /// each step with its second, and the cost in cores.
    fn steps(cores: f64, load: &[(u32, u64, u64)]) -> (Vec<(u64, Level)>, f64) {
        let (mut usage, mut level, mut steps) = (Usage::default(), Level::Asked, Vec::new());
        let mut budget = Budget::new(cores, vec![Level::Asked, Level::Block, Level::Lite], usage);
        for &(_, ios, reads) in load.iter().flat_map(|it| std::iter::repeat_n(it, it.0 as usize)) {
            usage.time += Duration::from_secs(1);
            usage.records += ios * if level == Level::Lite { 2 } else { 4 };
            usage.counted += if level == Level::Asked { ios + reads } else { 0 };
            usage.cpu = Duration::from_nanos(50 * usage.records);
            usage.loop_cpu = usage.cpu;
            if let Verdict::StepTo(next) = budget.check(usage) {
                steps.push((usage.time.as_secs(), next));
                level = next;
            }
        }
        let cost = (usage.records + usage.counted) as f64 * PROBE_SECONDS + usage.cpu.as_secs_f64();
        (steps, cost / usage.time.as_secs_f64())
    }

    #[test]
    fn a_burst_keeps_all_detail() {
        assert_eq!(steps(0.1, &[(5, 300_000, 0), (60, 1000, 0), (5, 300_000, 0)]).0, []);
    }

    #[test]
    fn a_storm_gets_the_most_detail_that_fits_until_it_is_over() {
        use Level::{Asked, Block, Lite};
        let storm = |ios| steps(0.1, &[(200, ios, 0), (30, 1000, 0)]).0;
        assert_eq!(storm(95_000), [(143, Block), (205, Asked)]);
        assert_eq!(storm(150_000), [(26, Block), (27, Lite), (205, Block), (206, Asked)]);
    }

    #[test]
    fn it_holds_in_a_storm_that_shows_only_with_all_detail() {
        let (steps, cost) = steps(0.1, &[(3600, 100, 10_000_000)]);
        assert!(cost < 0.1 && steps.len() < 100, "{cost} {}", steps.len());
        assert!(steps.iter().all(|&(_, level)| level != Level::Lite));
    }

    #[test]
    fn a_loop_that_cannot_keep_up_steps_down_on_any_host() {
        assert_eq!(steps(12.8, &[(9, 5_000_000, 0)]).0, [(1, Level::Block), (2, Level::Lite)]);
    }
}
