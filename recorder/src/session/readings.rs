//! Tells the sampler what is in use, and takes what it reads into the open segment.

use iorec_schema::rows::{Loss, loss_source};
use iorec_tracker::Readings;

use super::output::Output;
use crate::sampler::{Active, Dropped, Known, Sampler};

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
        self.collect_readings();
        if self.sampler.as_ref().is_some_and(Sampler::is_due) {
            self.note_use();
            self.with_sampler(Sampler::begin_round);
        }
    }

    pub fn take_last_sample(&mut self) {
        if self.sampler.is_some() {
            self.note_use();
            self.with_sampler(Sampler::finish);
            self.collect_readings();
        }
    }

    pub fn collect_readings(&mut self) {
        if let Some(Dropped { during, lines }) = self.with_sampler(Sampler::collect).flatten() {
            self.writer.count_loss(loss_source::MAP_FAILURE, Loss::OF_LOG_LINES, during, lines);
        }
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
