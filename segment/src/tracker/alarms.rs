//! Notices what a snapshot may be wanted for.

use std::time::Duration;

use iorec_schema::operation;
use iorec_schema::probe::{Record, kind};
use iorec_schema::rows::name_from_bytes;

use super::slots::BioStage;
use super::{Tracker, errno};
use crate::contexts::{Namer, describe_operation};

/// EAGAIN answers a request not to wait, and EOPNOTSUPP a trial of a feature.
const HARMLESS_ERRORS: [i64; 2] = [11, 95];
/// How often the open I/Os are looked through.
const STUCK_CHECK_NS: i64 = 500_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AlarmKind {
    Latency,
    Call,
    Throttle,
    Error,
    Stuck,
}

/// `i64::MAX` is no limit.
#[derive(Clone, Copy)]
pub struct AlarmLimits {
    pub latency_ns: i64,
    pub call_ns: i64,
    pub throttle_ns: i64,
    pub stuck_ns: i64,
    pub on_error: bool,
}

impl Default for AlarmLimits {
    fn default() -> Self {
        let none = i64::MAX;
        Self { latency_ns: none, call_ns: none, throttle_ns: none, stuck_ns: none, on_error: false }
    }
}

#[derive(Debug)]
pub struct Alarm {
    pub kind: AlarmKind,
    /// When what raised it began.
    pub start_ns: i64,
    pub detail: String,
}

#[derive(Default)]
pub struct Alarms {
    pub limits: AlarmLimits,
    raised: Vec<Alarm>,
    /// An I/O that was queued by then has been reported as stuck already, or may have ended unseen.
    settled_until_ns: i64,
    stuck_checked_ns: i64,
}

impl Alarms {
    pub(super) fn doubt(&mut self, until_ns: i64) {
        self.settled_until_ns = until_ns.max(self.settled_until_ns);
    }

    fn has_raised(&self, kind: AlarmKind) -> bool {
        self.raised.iter().any(|alarm| alarm.kind == kind)
    }
}

impl<N: Namer> Tracker<N> {
    #[cold]
    pub(super) fn raise(&mut self, kind: AlarmKind, context: u32, start_ns: i64, end_ns: i64) {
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

    #[cold]
    pub(super) fn complete_with_error(&mut self, record: &Record) {
        let number = errno(record.detail).filter(|number| !HARMLESS_ERRORS.contains(number));
        if let Some(number) = number
            .filter(|_| self.alarms.limits.on_error && !self.alarms.has_raised(AlarmKind::Error))
        {
            // Tools find out what a drive can do by commands that fail.
            let (op, _) = self.namer.operation(record.op_flags);
            if op != operation::PASSTHROUGH {
                let (device, cause) = (
                    self.namer.device(record.disk).device,
                    std::io::Error::from_raw_os_error(number as i32),
                );
                let detail =
                    format!("{op} failed on {device} at sector {}: {cause}", record.sector);
                self.alarms.raised.push(Alarm {
                    kind: AlarmKind::Error,
                    start_ns: self.now_ns,
                    detail,
                });
            }
        }
        if record.kind() == kind::COMPLETE {
            self.complete(record)
        } else {
            self.complete_bio(record)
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
