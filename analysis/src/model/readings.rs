//! What the recorder read from the host in and around a segment. Times are on the wall clock.

use iorec_schema::readings::{DeviceState, LogLine, Pressure};
use iorec_schema::rows::words;
use iorec_segment::ReadError;

use super::owner::Owner;
use super::recording::{Segment, WorkUnit};

#[derive(Default)]
pub struct Readings {
    /// Each is in order of time.
    pub pressure: Vec<Pressure>,
    /// A value that outlasts the segments read has its `open_ns`.
    pub states: Vec<DeviceState>,
    pub log: Vec<LogLine>,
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
        all.pressure.sort_by_key(|row| row.ts_ns);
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

    /// The samples that cover some moment of the period.
    pub fn pressure_during(
        &self,
        (since_ns, until_ns): (i64, i64),
    ) -> impl Iterator<Item = &Pressure> + Clone {
        /// No sample is longer, unless the recorder was held up.
        const LONGEST_NS: i64 = 12_000_000_000;
        let position = |ns: i64| self.pressure.partition_point(|row| row.ts_ns <= ns);
        let near = &self.pressure
            [position(since_ns.saturating_sub(LONGEST_NS))..position(until_ns.max(since_ns))];
        near.iter().filter(move |row| row.ts_ns.saturating_add(row.dur_ns) >= since_ns)
    }

    /// Those of them that are of the host, and of the cgroups that the task is in or below.
    pub fn pressure_on(&self, task: &Owner, period: (i64, i64)) -> impl Iterator<Item = &Pressure> {
        let (rows, pid) = (self.pressure_during(period), task.pid.map(|pid| pid.to_string()));
        // Under cgroup v1, its paths for memory and CPU need not be that for I/O.
        let listing =
            rows.clone().filter(|row| words(&row.pids).any(|word| Some(word) == pid.as_deref()));
        let paths = listing.map(|row| &row.cgroup).chain([&task.cgroup]);
        let own =
            Vec::from_iter(paths.map(|path| Owner { cgroup: path.clone(), ..Owner::default() }));
        rows.filter(move |row| {
            row.cgroup.as_ref().is_none_or(|path| own.iter().any(|it| it.is_in_cgroup(path)))
        })
    }
}

/// Who set the value, if that was seen.
pub fn setter(state: &DeviceState) -> Option<Owner> {
    Some(Owner { cgroup: state.cgroup.clone(), comm: state.comm.clone(), pid: Some(state.pid?) })
}
