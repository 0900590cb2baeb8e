//! Puts on record who froze, suspended or began to check a device, as the state that it is then in.

use iorec_abi::calls::{Call, op};
use iorec_abi::records::vfs::SlowCall;
use iorec_schema::readings::{DeviceState, state};
use iorec_schema::rows::name_from_bytes;

use crate::contexts::Namer;
use crate::tracker::Tracker;

const ON: &str = "1";
const OFF: &str = "0";

impl<N: Namer> Tracker<N> {
    /// The call, with the number of a volume that it only named. `None` if that is not recorded.
    pub(super) fn with_volume(&self, record: &SlowCall) -> Option<SlowCall> {
        if record.device != 0 || !record.call.has(Call::OF_MAPPER) {
            return Some(*record);
        }
        Some(SlowCall { device: self.namer.volume(record.file)?, ..*record })
    }

    /// Others are held from the moment that a freeze or a suspend begins to wait.
    pub(super) fn note_open_action(&mut self, record: &SlowCall, start_ns: i64) {
        for state in self.stoppages(record, start_ns) {
            self.readings.set_state_by_call(state, None);
        }
    }

    pub(super) fn end_action(&mut self, record: &SlowCall, start_ns: i64, end_ns: i64) {
        let mut states = self.stoppages(record, start_ns);
        if record.result < 0 {
            return states.iter().for_each(|state| self.readings.withdraw_state(state, end_ns));
        }
        match record.call.op() {
            op::THAW => states.push(self.state(record, state::FROZEN, OFF, end_ns)),
            op::RESUME => {
                let resumed = self.state(record, state::SUSPENDED, OFF, end_ns);
                // A suspend that froze the file system set both states at once.
                let since = |name| {
                    let current = self.readings.state(&resumed.device, name);
                    current.filter(|it| it.value == ON).map(|it| it.ts_ns)
                };
                if since(state::FROZEN).is_some_and(|ns| Some(ns) == since(state::SUSPENDED)) {
                    states.push(self.state(record, state::FROZEN, OFF, end_ns));
                }
                states.push(resumed);
            }
            op::CHECK if record.call.has(Call::OF_ARRAY) => {
                let action = if record.call.has(Call::REPAIRS) { "repair" } else { "check" };
                states.push(self.state(record, state::SYNC_ACTION, action, start_ns));
            }
            _ => {}
        }
        for state in states {
            self.readings.set_state_by_call(state, Some(end_ns));
        }
    }

    /// The states that a freeze or a suspend brings about.
    fn stoppages(&mut self, record: &SlowCall, start_ns: i64) -> Vec<DeviceState> {
        let names: &[&str] = match record.call.op() {
            op::FREEZE => &[state::FROZEN],
            op::SUSPEND if self.freezes_too(record, start_ns) => &[state::SUSPENDED, state::FROZEN],
            op::SUSPEND => &[state::SUSPENDED],
            _ => &[],
        };
        names.iter().map(|name| self.state(record, name, ON, start_ns)).collect()
    }

    fn freezes_too(&mut self, record: &SlowCall, start_ns: i64) -> bool {
        let device = self.namer.device(record.device).device;
        let was_suspended = (self.readings.state(&device, state::SUSPENDED))
            .is_some_and(|it| it.value == ON && it.ts_ns < start_ns);
        record.call.has(Call::FREEZES)
            && !was_suspended
            && self.namer.mount_point(record.device).is_some()
    }

    fn state(&mut self, record: &SlowCall, name: &str, value: &str, ts_ns: i64) -> DeviceState {
        let mount_point = || {
            let opened =
                || self.namer.file(record.file).filter(|_| !record.call.has(Call::OF_MAPPER));
            self.namer.mount_point(record.device).or_else(opened)
        };
        DeviceState {
            ts_ns,
            mount_point: (name == state::FROZEN).then(mount_point).flatten(),
            device: self.namer.device(self.namer.backing_device(record.device)).device,
            name: name.to_owned(),
            value: value.to_owned(),
            pid: Some(record.task.pid.into()),
            comm: Some(name_from_bytes(record.task.comm.map(u64::to_ne_bytes).as_flattened())),
            cgroup: self.namer.cgroup(record.cgroup),
            ..DeviceState::default()
        }
    }
}
