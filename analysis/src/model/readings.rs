//! What the recorder read from the host in and around a segment. Times are on the wall clock.

use std::collections::BTreeSet;
use std::path::Path;

use iorec_schema::readings::{DeviceState, LogLine, Pressure};
use iorec_schema::rows::words;
use iorec_segment::ReadError;
use rustc_hash::FxHashMap;

use super::owner::Owner;
use super::recording::{Segment, WorkUnit};

#[derive(Default)]
pub struct Readings {
    /// Each is in order of time.
    pub pressure: Vec<Pressure>,
    /// A value that outlasts the segments read has its `open_ns`.
    pub states: Vec<DeviceState>,
    pub log: Vec<LogLine>,
    /// Positions in `pressure`, with the host's under the empty path.
    by_cgroup: FxHashMap<String, Vec<usize>>,
    /// Under cgroup v1, a process's paths for memory and CPU need not be that for I/O.
    cgroups_of_pid: FxHashMap<i64, BTreeSet<String>>,
}

impl Readings {
    /// From `since_ns`, or at least from the segment before, to the segment after. A sample tells of a
    /// moment only once its second is over.
    pub fn around(unit: &WorkUnit, since_ns: i64) -> Result<Self, ReadError> {
        let earlier = unit.earlier().enumerate();
        let earlier =
            earlier.take_while(|(count, one)| *count == 0 || one.period().end_ns > since_ns);
        let mut segments = Vec::from_iter(earlier.map(|(_, segment)| segment));
        segments.reverse();
        segments.extend([&*unit.segment].into_iter().chain(unit.next.as_deref()));
        let mut all = Self::default();
        for (position, segment) in segments.iter().enumerate() {
            all.add(segment, position + 1 == segments.len())?;
        }
        all.index_pressure();
        all.states.sort_by_key(|row| row.ts_ns);
        Ok(all)
    }

    fn add(&mut self, segment: &Segment, is_last: bool) -> Result<(), ReadError> {
        let (files, drift_ns) = (&segment.files, segment.files.marker.wall_drift_ns);
        let wall = |ts_ns: i64| ts_ns.saturating_add(drift_ns);
        let pressure = files.rows::<Pressure>()?.into_iter();
        self.pressure.extend(pressure.map(|row| Pressure { ts_ns: wall(row.ts_ns), ..row }));
        let states = files.rows::<DeviceState>()?.into_iter();
        let states = states.filter(|row| row.open_ns.is_none() || is_last);
        self.states.extend(states.map(|row| DeviceState { ts_ns: wall(row.ts_ns), ..row }));
        let log = files.rows::<LogLine>()?.into_iter();
        self.log.extend(log.map(|row| LogLine { ts_ns: wall(row.ts_ns), ..row }));
        Ok(())
    }

    /// The values of that name, of any device, that held at some moment of the period.
    pub fn states_during(
        &self,
        name: &str,
        (since_ns, until_ns): (i64, i64),
    ) -> impl Iterator<Item = &DeviceState> {
        let begun = &self.states[..self.states.partition_point(|row| row.ts_ns <= until_ns)];
        begun.iter().filter(move |row| row.name == name && row.end_ns() >= since_ns)
    }

    /// The samples that cover some moment of the period, of the host and of each cgroup that the task
    /// is in or below. Those of one cgroup are together, and in order.
    pub fn pressure_on<'a>(
        &'a self,
        task: &Owner,
        (since_ns, until_ns): (i64, i64),
    ) -> impl Iterator<Item = &'a Pressure> + use<'a> {
        let listed = task.pid.and_then(|pid| self.cgroups_of_pid.get(&pid)).into_iter().flatten();
        let own = listed.chain(&task.cgroup).flat_map(|path| Path::new(path).ancestors());
        let paths = BTreeSet::from_iter(own.filter_map(Path::to_str).chain([""]));
        let series = Vec::from_iter(paths.into_iter().filter_map(|path| self.by_cgroup.get(path)));
        series.into_iter().flat_map(move |positions| {
            let is_over = |&position: &usize| {
                let row = &self.pressure[position];
                row.ts_ns.saturating_add(row.dur_ns) < since_ns
            };
            let later = positions[positions.partition_point(is_over)..].iter();
            later
                .map(|&position| &self.pressure[position])
                .take_while(move |row| row.ts_ns <= until_ns)
        })
    }

    fn index_pressure(&mut self) {
        self.pressure.sort_by_key(|row| (row.ts_ns, row.dur_ns));
        for (position, row) in self.pressure.iter().enumerate() {
            let path = row.cgroup.clone().unwrap_or_default();
            for pid in words(&row.pids).filter_map(|word| word.parse().ok()) {
                self.cgroups_of_pid.entry(pid).or_default().insert(path.clone());
            }
            self.by_cgroup.entry(path).or_default().push(position);
        }
    }
}

/// Who set the value, if that was seen.
pub fn setter(state: &DeviceState) -> Option<Owner> {
    Some(Owner { cgroup: state.cgroup.clone(), comm: state.comm.clone(), pid: Some(state.pid?) })
}
