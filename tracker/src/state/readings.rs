//! What the recorder has read from the host for the open segment, and the state that each device is in.

use std::collections::BTreeMap;

use iorec_schema::readings::{DeviceState, LogLine, Pressure};

#[derive(Default)]
pub struct Readings {
    pub pressure: Vec<Pressure>,
    pub log: Vec<LogLine>,
    ended: Vec<DeviceState>,
    /// By device and name.
    current: BTreeMap<(String, String), DeviceState>,
}

impl Readings {
    /// Makes the value current from the row's `ts_ns` on. A probe and a sample can both report one
    /// change, so a value that is current already only gains what was not known of it.
    pub fn set_state(&mut self, state: DeviceState) {
        let key = (state.device.clone(), state.name.clone());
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

    /// For a device or mount that has gone.
    pub fn end_state(&mut self, device: &str, name: &str, ts_ns: i64) {
        if let Some(old) = self.current.remove(&(device.to_owned(), name.to_owned())) {
            self.ended.push(DeviceState { dur_ns: Some((ts_ns - old.ts_ns).max(0)), ..old });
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
        let open = |state: &DeviceState| DeviceState {
            open_ns: Some((end_ns - state.ts_ns).max(0)),
            ..state.clone()
        };
        std::mem::take(&mut self.ended).into_iter().chain(self.current.values().map(open)).collect()
    }
}
