//! Takes the budget's steps. Each begins a segment, whose marker says what is recorded from then on.
//!
//! No I/O goes uncounted or is counted twice. While some bios have had a Q and others not, a request
//! both links its bios and says whose it is, and the tracker goes by whichever it knows.

use std::time::Duration;

use iorec_abi::reach;
use iorec_schema::rows::Segment;

use super::Session;
use super::budget::{Usage, Verdict};
use super::notice::Notice;
use super::start::with_coverage;
use super::steps::{Steps, cpu_usage};
use crate::kernel::families::{Detail, Level};

const CHECK_EVERY: Duration = Duration::from_millis(900);

impl Session {
    /// It looks just after the calls have been counted, about once a second.
    pub(super) fn keep_to_budget(&mut self) {
        let (output, time) = (&self.output, Duration::from_nanos(self.output.counted_ns));
        let is_due = |steps: &mut Steps| time >= steps.budget.checked_at() + CHECK_EVERY;
        let Some(mut steps) = self.steps.take_if(is_due) else { return };
        let usage = Usage { time, records: output.events, counted: output.counted, ..cpu_usage() };
        self.end_mixing(&mut steps);
        match steps.budget.check(usage) {
            Verdict::StepTo(level) if level > self.output.probes.programs.level => {
                self.step_down(level, &mut steps)
            }
            Verdict::StepTo(level) => self.step_up(level, &mut steps),
            Verdict::Exceeded if !std::mem::replace(&mut steps.has_warned, true) => {
                self.output.notifier.notify(Notice::OverBudget)
            }
            Verdict::Exceeded | Verdict::Stay => {}
        }
        self.steps = Some(steps);
    }

    fn step_down(&mut self, level: Level, steps: &mut Steps) {
        // This segment is the last to have what is under way.
        self.seal_now();
        let probes = &mut self.output.probes;
        steps.is_mixed = level == Level::Lite;
        probes.set_reach(if steps.is_mixed { reach::SOME_BIOS } else { reach::BIOS });
        probes.programs.detach_to(level);
        self.begin_level(level, steps);
    }

    fn step_up(&mut self, level: Level, steps: &mut Steps) {
        let lower = self.output.probes.programs.level;
        steps.is_mixed = lower == Level::Lite;
        if steps.is_mixed {
            self.output.probes.set_reach(reach::SOME_BIOS);
        } else {
            self.output.probes.forget_what_is_under_way();
        }
        if let Err(error) = self.output.probes.programs.attach_to(level) {
            steps.budget.step_down();
            self.output.probes.programs.detach_to(lower);
            return self.output.notifier.notify(Notice::CannotStepUp(error));
        }
        if level == Level::Asked && !steps.is_mixed {
            self.output.probes.set_reach(reach::FILES);
        }
        self.seal_now();
        self.begin_level(level, steps);
        if self.output.writer.marker().wait_min_ns.is_some() {
            // One that is missed is timed from its next sleep.
            let _ = self.output.probes.programs.list_sleepers();
        }
    }

    /// After a step up, a bio that has had no Q by now shows as at the start of a run.
    fn end_mixing(&mut self, steps: &mut Steps) {
        let (probes, writer) = (&mut self.output.probes, &self.output.writer);
        match probes.programs.level {
            _ if !steps.is_mixed => return,
            Level::Lite if writer.has_open_bios() => return,
            Level::Lite => {
                probes.set_reach(reach::REQUESTS);
                probes.programs.detach_ends_of_bios();
            }
            Level::Block => probes.set_reach(reach::BIOS),
            Level::Asked => probes.set_reach(reach::FILES),
        }
        steps.is_mixed = false;
    }

    fn begin_level(&mut self, level: Level, Steps { asked, .. }: &Steps) {
        // What the probes sent before they were detached must not be left under way.
        self.drain(self.output.clock.monotonic_ns());
        let (output, is_whole) = (&mut self.output, level == Level::Asked);
        let marker = Segment {
            reduced: level.name().map(str::to_owned),
            detail: if level == Level::Lite { Detail::Lite.name() } else { &asked.detail }
                .to_owned(),
            vfs_min_ns: asked.vfs_min_ns.filter(|_| is_whole),
            wait_min_ns: asked.wait_min_ns.filter(|_| is_whole),
            ..output.writer.marker().clone()
        };
        output.writer.change_coverage(with_coverage(
            marker,
            &output.probes,
            output.sampler.as_ref(),
        ));
        output.notifier.notify(Notice::Stepped(level));
    }
}
