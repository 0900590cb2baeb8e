//! What the recorder has read from the host for the open segment, and the state that each device is in.

use std::collections::BTreeMap;

use iorec_schema::readings::{DeviceState, LogLine, Pressure};

/// How long after it was read a sample may still come.
const MAX_SAMPLE_AGE_NS: i64 = 10_000_000_000;

#[derive(Default)]
pub struct Readings {
    pub pressure: Vec<Pressure>,
    pub log: Vec<LogLine>,
    ended: Vec<DeviceState>,
    /// By device and name.
    current: BTreeMap<(String, String), DeviceState>,
    /// The values that calls have set, by device and name.
    calls: BTreeMap<(String, String), Setter>,
}

/// A call that sets a value. What is sampled before it returns may still be the old one.
enum Setter {
    /// It had not returned at the end of this segment, or of the one before.
    Open {
        is_confirmed: bool,
    },
    Returned {
        end_ns: i64,
    },
}

impl Readings {
    /// Makes the value current from the row's `ts_ns` on. A probe and a sample can both report one
    /// change, so a value that is current already only gains what was not known of it.
    pub fn set_state(&mut self, state: DeviceState) {
        let key = (state.device.clone(), state.name.clone());
        let is_premature = |setter: &Setter| match *setter {
            Setter::Open { .. } => true,
            Setter::Returned { end_ns } => state.ts_ns < end_ns,
        };
        if state.pid.is_none() && self.calls.get(&key).is_some_and(is_premature) {
            return;
        }
        match self.current.get_mut(&key) {
            Some(known) if known.value == state.value && known.source == state.source => {
                known.mount_point = state.mount_point.or(known.mount_point.take());
                if known.pid.is_none() && state.pid.is_some() && state.ts_ns <= known.ts_ns {
                    (known.ts_ns, known.pid) = (state.ts_ns, state.pid);
                    (known.comm, known.cgroup) = (state.comm, state.cgroup);
                }
            }
            // It was read before the last change.
            Some(known) if state.ts_ns < known.ts_ns && state.pid.is_none() => {}
            _ => {
                self.end_state(&state.device, &state.name, state.ts_ns);
                self.current.insert(key, state);
            }
        }
    }

    /// For a value that a call has set by `end_ns`, or is still setting.
    pub(crate) fn set_state_by_call(&mut self, state: DeviceState, end_ns: Option<i64>) {
        let setter = end_ns
            .map_or(Setter::Open { is_confirmed: true }, |end_ns| Setter::Returned { end_ns });
        self.calls.insert((state.device.clone(), state.name.clone()), setter);
        self.set_state(state);
    }

    /// For a call that has failed, whose value was made current while it lasted.
    pub(crate) fn withdraw_state(&mut self, state: &DeviceState, end_ns: i64) {
        if self.state(&state.device, &state.name).is_some_and(|it| it.ts_ns == state.ts_ns) {
            self.calls.remove(&(state.device.clone(), state.name.clone()));
            self.end_state(&state.device, &state.name, end_ns);
        }
    }

    pub(crate) fn state(&self, device: &str, name: &str) -> Option<&DeviceState> {
        self.current.get(&(device.to_owned(), name.to_owned()))
    }

    /// For a device or mount that has gone.
    pub fn end_state(&mut self, device: &str, name: &str, ts_ns: i64) {
        if let Some(old) = self.current.remove(&(device.to_owned(), name.to_owned())) {
            self.ended.push(DeviceState { dur_ns: Some((ts_ns - old.ts_ns).max(0)), ..old });
        }
    }

    /// For one that only calls show, once they are not recorded.
    pub(crate) fn end_states_named(&mut self, name: &str, ts_ns: i64) {
        let named = self.current.keys().filter(|(_, own)| own == name);
        for device in Vec::from_iter(named.map(|(device, _)| device.clone())) {
            self.end_state(&device, name, ts_ns);
        }
    }

    pub fn states(&self) -> impl Iterator<Item = &DeviceState> {
        self.current.values()
    }

    /// The rows that the open segment would get, by table.
    pub(crate) fn rows(&self) -> [usize; 3] {
        [self.pressure.len(), self.log.len(), self.ended.len() + self.current.len()]
    }

    /// Those that have ended in the segment, and those that hold at its end.
    pub(crate) fn take_states(&mut self, end_ns: i64) -> Vec<DeviceState> {
        // The return of one that is no longer open may have been lost.
        self.calls.retain(|_, setter| match setter {
            Setter::Open { is_confirmed } => std::mem::take(is_confirmed),
            Setter::Returned { end_ns: returned_ns } => end_ns - *returned_ns < MAX_SAMPLE_AGE_NS,
        });
        let open = |state: &DeviceState| DeviceState {
            open_ns: Some((end_ns - state.ts_ns).max(0)),
            ..state.clone()
        };
        std::mem::take(&mut self.ended).into_iter().chain(self.current.values().map(open)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Synthetic. One with a process is a call's, and one without is a sample.
    fn suspended(ts_ns: i64, value: &str, pid: Option<i64>) -> DeviceState {
        let [device, name, value] = ["dm-0", "suspended", value].map(str::to_owned);
        DeviceState { ts_ns, device, name, value, pid, ..DeviceState::default() }
    }

    fn sealed(readings: &mut Readings, end_ns: i64) -> Vec<(i64, String, Option<i64>)> {
        readings.take_states(end_ns).into_iter().map(|it| (it.ts_ns, it.value, it.dur_ns)).collect()
    }

    #[test]
    fn a_sample_from_during_a_call_does_not_undo_it() {
        let mut readings = Readings::default();
        readings.set_state_by_call(suspended(10, "1", Some(7)), None);
        assert_eq!(sealed(&mut readings, 20), [(10, "1".into(), None)]);
        readings.set_state(suspended(25, "0", None));
        readings.set_state_by_call(suspended(10, "1", Some(7)), Some(30));
        readings.set_state(suspended(29, "0", None));
        readings.set_state(suspended(35, "0", None));
        assert_eq!(sealed(&mut readings, 40), [(10, "1".into(), Some(25)), (35, "0".into(), None)]);
    }

    #[test]
    fn samples_count_again_once_a_call_has_failed_or_vanished() {
        let mut readings = Readings::default();
        readings.set_state_by_call(suspended(10, "1", Some(7)), None);
        readings.withdraw_state(&suspended(12, "1", Some(8)), 13);
        readings.withdraw_state(&suspended(10, "1", Some(7)), 15);
        assert_eq!(sealed(&mut readings, 20), [(10, "1".into(), Some(5))]);

        readings.set_state_by_call(suspended(21, "1", Some(7)), None);
        sealed(&mut readings, 30);
        sealed(&mut readings, 40);
        readings.set_state(suspended(45, "0", None));
        assert_eq!(sealed(&mut readings, 50), [(21, "1".into(), Some(24)), (45, "0".into(), None)]);
    }
}
