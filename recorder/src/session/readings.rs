//! Tells the sampler what is in use, and takes what it reads into the open segment.

use std::time::{Duration, Instant};

use iorec_schema::rows::{Loss, loss_source};
use iorec_tracker::Readings;

use super::output::Output;
use crate::sampler::{Active, Dropped, Known, Sampler};

/// How long a seal waits for the names of what is newest, and how long the last one does.
const NAMES_WAIT: Duration = Duration::from_millis(5);
const LAST_NAMES_WAIT: Duration = Duration::from_millis(300);

impl Output {
    /// Does nothing in a run without readings.
    pub fn with_sampler<T>(
        &mut self,
        act: impl FnOnce(&mut Sampler, Known<'_>, &mut Readings) -> T,
    ) -> Option<T> {
        let (names, readings) = self.writer.namer_and_readings();
        let known = Known { selection: &names.devices.selection, mounts: &names.mounts };
        Some(act(self.sampler.as_mut()?, known, readings))
    }

    /// Never waits.
    pub fn sample(&mut self) {
        self.take_in_answers(None);
        if self.sampler.as_ref().is_some_and(Sampler::is_due) {
            self.note_use();
            self.with_sampler(Sampler::begin_round);
        }
    }

    pub fn take_last_sample(&mut self) {
        if self.sampler.is_some() {
            self.note_use();
            self.with_sampler(Sampler::finish);
            self.take_in_answers(None);
        }
    }

    /// For a seal.
    pub fn collect_readings(&mut self) {
        let wait = if self.writer.marker().is_last { LAST_NAMES_WAIT } else { NAMES_WAIT };
        self.take_in_answers(Some(Instant::now() + wait));
    }

    /// The deadline is for names alone.
    fn take_in_answers(&mut self, deadline: Option<Instant>) {
        let known = self.writer.readings().pressure.len();
        if let Some(Dropped { during, lines }) = self.with_sampler(Sampler::collect).flatten() {
            self.writer.count_loss(loss_source::MAP_FAILURE, Loss::OF_LOG_LINES, during, lines);
        }
        // A cgroup that only takes memory or CPU time is in no probe's notes.
        let measured = self.writer.readings().pressure[known..].iter();
        for path in Vec::from_iter(measured.filter_map(|row| row.cgroup.clone())) {
            self.writer.namer().cgroups.workloads.meet(&path);
        }
        self.writer.namer().look_around(deadline);
    }

    pub fn mention_notable_devices(&mut self) {
        let notable = self.with_sampler(|sampler, _, readings| sampler.notable_devices(readings));
        notable.into_iter().flatten().for_each(|number| self.writer.mention_device(number));
    }

    fn note_use(&mut self) {
        let Some(sampler) = &mut self.sampler else { return };
        let (used, names) = (self.writer.take_use(), self.writer.namer());
        let active = used.tasks.into_iter().filter_map(|((cgroup, pid), blocked_ns)| {
            let pid = (pid != 0).then_some(pid);
            Some(Active { cgroup: names.cgroups.path(cgroup)?, pid, blocked_ns })
        });
        sampler.note_use(active.collect(), used.devices);
    }
}
