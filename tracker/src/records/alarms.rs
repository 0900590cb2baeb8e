//! Notices what a snapshot may be wanted for.

use std::time::Duration;

use iorec_schema::errno::is_failure;
use iorec_schema::operation;
use iorec_schema::rows::name_from_bytes;

use crate::contexts::{Namer, describe_operation};
use crate::state::alarms::{Alarm, AlarmKind, Alarms};
use crate::state::slots::BioStage;
use crate::status::errno;
use crate::target::Target;
use crate::tracker::Tracker;

/// How often the open I/Os are looked through.
const STUCK_CHECK_NS: i64 = 500_000_000;

impl<N: Namer> Tracker<N> {
    #[cold]
    pub fn raise(&mut self, kind: AlarmKind, context: u32, start_ns: i64, end_ns: i64) {
        if self.alarms.has_raised(kind) {
            return;
        }
        let key = self.contexts.get(context).key;
        let (op, _) = describe_operation(&key, &self.namer);
        let (device, length) =
            (self.namer.device(key.disk).device, Duration::from_nanos((end_ns - start_ns) as u64));
        let comm = name_from_bytes(key.comm.map(u64::to_ne_bytes).as_flattened());
        let how = match kind {
            AlarmKind::Stuck => "has been outstanding for",
            AlarmKind::Throttle => "throttling lasted",
            _ => "took",
        };
        let file =
            self.namer.file(key.file).map(|file| format!(", for {file}")).unwrap_or_default();
        let detail =
            format!("{op} {how} {length:.1?} on {device}, by {comm} (pid {}){file}", key.pid);
        self.alarms.raised.push(Alarm { kind, start_ns, detail });
    }

    /// For a completion whose status is not success.
    #[cold]
    pub fn check_error(&mut self, target: Target, status: u32) {
        let is_wanted = self.alarms.limits.on_error && !self.alarms.has_raised(AlarmKind::Error);
        let Some(number) = errno(status).filter(|&number| is_wanted && is_failure(number)) else {
            return;
        };
        // Tools find out what a drive can do by commands that fail.
        let (op, _) = self.namer.operation(target.op_flags);
        if op != operation::PASSTHROUGH {
            let (device, sector) = (self.namer.device(target.disk).device, target.sector as u64);
            let cause = std::io::Error::from_raw_os_error(number as i32);
            let detail = format!("{op} failed on {device} at sector {sector}: {cause}");
            self.alarms.raised.push(Alarm {
                kind: AlarmKind::Error,
                start_ns: self.now_ns,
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
        let call = rows.calls[calls..].iter().find_map(|row| {
            passed(limits.call_ns, row.context, row.ts_ns, row.dur_ns, row.open_ns)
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
        let Alarms { limits, settled_until_ns, stuck_checked_ns, .. } = self.alarms;
        if limits.stuck_ns != i64::MAX && now_ns - stuck_checked_ns >= STUCK_CHECK_NS {
            let newly_stuck = settled_until_ns + 1..=now_ns - limits.stuck_ns;
            let open = self
                .slots
                .live()
                .map(|(_, slot)| slot)
                .filter(|slot| slot.bio_stage != BioStage::Absent);
            let stuck = open.filter(|slot| newly_stuck.contains(&slot.queued_ns));
            if let Some((queued_ns, context)) =
                stuck.map(|slot| (slot.queued_ns, slot.bio.extent.context)).min()
            {
                self.raise(AlarmKind::Stuck, context, queued_ns, now_ns);
            }
            self.alarms.doubt(*newly_stuck.end());
            self.alarms.stuck_checked_ns = now_ns;
        }
        std::mem::take(&mut self.alarms.raised)
    }
}
