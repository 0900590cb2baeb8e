//! Notices what a snapshot may be wanted for.

use std::time::Duration;

use iorec_abi::calls::op;
use iorec_schema::activity::FileCall;
use iorec_schema::errno::is_failure;
use iorec_schema::operation::{self, flag};
use iorec_schema::rows::name_from_bytes;

use crate::contexts::{Label, Namer, describe_operation};
use crate::state::alarms::{Alarm, AlarmKind};
use crate::state::slots::Slot;
use crate::status::errno;
use crate::target::Target;
use crate::tracker::Tracker;

impl<N: Namer> Tracker<N> {
    #[cold]
    pub fn raise(&mut self, kind: AlarmKind, context: u32, start_ns: i64, end_ns: i64) {
        if !self.alarms.has_raised(kind) {
            let (op, _) = describe_operation(&self.contexts.get(context).key, &self.namer);
            self.raise_for(kind, &op, context, start_ns, end_ns);
        }
    }

    /// For the bio in the slot, from its Q.
    #[cold]
    pub fn raise_for_bio(&mut self, kind: AlarmKind, id: u32, now_ns: i64) {
        let Slot { bio, queued_ns, .. } = self.slots[id];
        match self.is_empty_flush(&self.slots[id]) {
            true => self.raise_for(kind, operation::FLUSH, bio.extent.context, queued_ns, now_ns),
            false => self.raise(kind, bio.extent.context, queued_ns, now_ns),
        }
    }

    fn raise_for(&mut self, kind: AlarmKind, op: &str, context: u32, start_ns: i64, end_ns: i64) {
        if self.alarms.has_raised(kind) {
            return;
        }
        let key = self.contexts.get(context).key;
        let device = match key.disk {
            0 => "an unknown device".to_owned(),
            number => self.namer.device(number).device,
        };
        let length = Duration::from_nanos((end_ns - start_ns) as u64);
        let comm = name_from_bytes(key.comm.map(u64::to_ne_bytes).as_flattened());
        let how = match kind {
            AlarmKind::Stuck => "has had no completion for",
            AlarmKind::Throttle => "throttling lasted",
            _ => "took",
        };
        let file =
            self.namer.file(key.file).map(|file| format!(", for {file}")).unwrap_or_default();
        let detail =
            format!("{op} {how} {length:.1?} on {device}, by {comm} (pid {}){file}", key.pid);
        self.alarms.raised.push(Alarm { kind, start_ns, device, detail });
    }

    /// For a completion whose status is not success.
    #[cold]
    pub fn check_error(&mut self, target: Target, status: u32) {
        let is_wanted = self.alarms.limits.on_error && !self.alarms.has_raised(AlarmKind::Error);
        let Some(number) = errno(status).filter(|_| is_wanted) else { return };
        let (op, flags) = self.namer.operation(target.op_flags);
        // Tools find out what a drive can do by commands that fail.
        if op != operation::PASSTHROUGH && is_failure(number, flags & flag::READAHEAD != 0) {
            let (device, sector) = (self.namer.device(target.disk).device, target.sector as u64);
            let cause = std::io::Error::from_raw_os_error(number as i32);
            let detail = format!("{op} failed on {device} at sector {sector}: {cause}");
            self.alarms.raised.push(Alarm {
                kind: AlarmKind::Error,
                start_ns: self.now_ns,
                device,
                detail,
            });
        }
    }

    /// Looks at the new rows. One that passed its limit before `since_ns` was seen then, while open.
    pub fn check_activities(&mut self, since_ns: i64) {
        let (rows, limits) = (&mut self.activities.rows, self.alarms.limits);
        let (calls, throttles) =
            std::mem::replace(&mut rows.checked, (rows.calls.len(), rows.throttles.len()));
        let passed = |limit_ns: i64,
                      context: i64,
                      start_ns: i64,
                      dur_ns: Option<i64>,
                      open_ns: Option<i64>| {
            let length_ns =
                dur_ns.or(open_ns.filter(|_| start_ns.saturating_add(limit_ns) >= since_ns))?;
            (length_ns > limit_ns).then_some((context as u32, start_ns, start_ns + length_ns))
        };
        let is_patient = |context| match self.contexts.get(context).key.label {
            Label::Call { op, .. } => FileCall::is_patient(op::name(op)),
            _ => false,
        };
        let call = rows.calls[calls..].iter().find_map(|row| {
            passed(limits.call_ns, row.context, row.ts_ns, row.dur_ns, row.open_ns)
                .filter(|&(context, ..)| !is_patient(context))
        });
        let throttle = rows.throttles[throttles..].iter().find_map(|row| {
            passed(
                limits.throttle_ns,
                row.context,
                row.ts_ns,
                row.dur_ns.or(row.planned_ns),
                row.open_ns,
            )
        });
        for (kind, found) in [(AlarmKind::Call, call), (AlarmKind::Throttle, throttle)] {
            if let Some((context, start_ns, end_ns)) = found {
                self.raise(kind, context, start_ns, end_ns);
            }
        }
    }

    pub fn take_alarms(&mut self, now_ns: i64, segment_start_ns: i64) -> Vec<Alarm> {
        self.check_activities(segment_start_ns);
        self.check_open_ios(now_ns);
        std::mem::take(&mut self.alarms.raised)
    }
}
