//! Decides when a rule has fired.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::time::Duration;

use iorec_schema::rows::Trigger;
use iorec_thin::{Sign, SignKind, WatchLimits};
use iorec_tracker::{Alarm, AlarmKind, AlarmLimits};
use rustc_hash::FxBuildHasher;

use super::error::Error;
use super::options::Options;
use super::rules::{Kind, Rule, TriggerOptions};
use crate::host::clock::nanoseconds;
use crate::host::pressure::Pressure;
use crate::kernel::families::Family;
use crate::store::SnapshotRequest;
use crate::store::severity::{CLEARLY_WORSE, OF_FAULT_NS, STALL_FACTOR};

/// Each try seals a segment.
const REST_AFTER_FAILURE_NS: i64 = 10_000_000_000;

struct Armed {
    limit: i64,
    text: String,
    is_default: bool,
    rests_until_ns: i64,
    /// The signature and severity of what it last fired for.
    last: (i64, i64),
}

/// What a rule may fire for.
struct Seen {
    kind: Kind,
    start_ns: i64,
    severity_ns: i64,
    /// A disk or a cgroup.
    subject: String,
    detail: String,
}

impl Seen {
    fn of_alarm(Alarm { kind, start_ns, device, detail }: Alarm, now_ns: i64) -> Self {
        let of_stall_ns = STALL_FACTOR * (now_ns - start_ns);
        let (kind, severity_ns) = match kind {
            AlarmKind::Latency => (Kind::Latency, of_stall_ns),
            AlarmKind::Call => (Kind::Vfs, of_stall_ns),
            AlarmKind::Throttle => (Kind::Throttle, of_stall_ns),
            AlarmKind::Error => (Kind::Error, OF_FAULT_NS),
            AlarmKind::Stuck => (Kind::Stuck, of_stall_ns),
        };
        Self { kind, start_ns, severity_ns, subject: device, detail }
    }

    fn of_sign(Sign { kind, start_ns, lost_ns, subject, detail }: Sign) -> Self {
        let (kind, severity_ns) = match kind {
            SignKind::Stall => (Kind::Stall, STALL_FACTOR * lost_ns),
            SignKind::Departure => (Kind::Departure, lost_ns),
            SignKind::Full => (Kind::Full, OF_FAULT_NS),
        };
        Self { kind, start_ns, severity_ns, subject, detail }
    }

    fn signature(&self) -> i64 {
        FxBuildHasher.hash_one((self.kind.name(), &self.subject)) as i64
    }
}

impl Armed {
    /// A rule that looks at the whole host must not sleep through something clearly worse, or
    /// at all worse elsewhere.
    fn wakes_for(&self, seen: &Seen) -> bool {
        let factor = if seen.signature() == self.last.0 { CLEARLY_WORSE } else { 1 };
        matches!(seen.kind, Kind::Stall | Kind::Departure | Kind::Full)
            && seen.severity_ns / factor >= self.last.1
    }
}

pub struct Triggers {
    rules: BTreeMap<Kind, Armed>,
    pressure: Option<Pressure>,
    before: Duration,
    after: Duration,
    cooldown: Duration,
}

impl Triggers {
    pub fn new(options: &Options) -> Result<Self, Error> {
        let mut rules = BTreeMap::new();
        let given = options.triggers.rules.iter().map(|rule| (rule.clone(), false));
        for (rule, is_default) in Rule::defaults().map(|rule| (rule, true)).into_iter().chain(given)
        {
            match rule {
                Rule::None => rules.clear(),
                Rule::Off(kind) => drop(rules.remove(&kind)),
                Rule::On { kind, limit, text } => drop(rules.insert(
                    kind,
                    Armed { limit, text, is_default, rests_until_ns: 0, last: (0, 0) },
                )),
            }
        }
        for rule in &options.triggers.rules {
            let Rule::On { kind, limit, text } = rule else { continue };
            let needs = match kind {
                Kind::Vfs | Kind::Full if !options.families.contains(&Family::Vfs) => {
                    "the vfs probes"
                }
                Kind::Vfs if *limit < nanoseconds(options.vfs_min) => {
                    "a --vfs-min that is no longer"
                }
                Kind::Error | Kind::Stuck | Kind::Latency
                    if !options.families.contains(&Family::Block) =>
                {
                    "the block probes"
                }
                _ => continue,
            };
            return Err(Error::RuleCannotFire { rule: text.clone(), needs });
        }
        let pressure =
            rules.contains_key(&Kind::Pressure).then(Pressure::of_this_host).transpose()?;
        let TriggerOptions { before, after, cooldown, .. } = options.triggers;
        Ok(Self { rules, pressure, before, after, cooldown })
    }

    pub fn limits(&self) -> AlarmLimits {
        let is_default = |kind| self.rules.get(&kind).is_some_and(|rule| rule.is_default);
        AlarmLimits {
            latency_ns: self.limit(Kind::Latency),
            call_ns: self.limit(Kind::Vfs),
            throttle_ns: self.limit(Kind::Throttle),
            stuck_ns: self.limit(Kind::Stuck),
            on_error: self.rules.contains_key(&Kind::Error),
            spares_latency: is_default(Kind::Latency),
            spares_stuck: is_default(Kind::Stuck),
        }
    }

    pub fn watch_limits(&self) -> WatchLimits {
        WatchLimits {
            stall_ns: self.limit(Kind::Stall),
            on_full: self.rules.contains_key(&Kind::Full),
            on_departure: self.rules.contains_key(&Kind::Departure),
        }
    }

    fn limit(&self, kind: Kind) -> i64 {
        self.rules.get(&kind).map_or(i64::MAX, |rule| rule.limit)
    }

    /// For a rule whose snapshot failed, which must not cost it the next incident too.
    pub fn rest_briefly(&mut self, text: &str, now_ns: i64) {
        for rule in self.rules.values_mut().filter(|rule| rule.text == text) {
            rule.rests_until_ns = rule.rests_until_ns.min(now_ns + REST_AFTER_FAILURE_NS);
        }
    }

    /// The snapshots that are wanted now.
    pub fn fire(
        &mut self,
        alarms: Vec<Alarm>,
        signs: Vec<Sign>,
        now_ns: i64,
    ) -> Vec<SnapshotRequest> {
        let reading = self.pressure.as_mut().and_then(|pressure| pressure.read(now_ns));
        let high = reading.filter(|&(_, percent)| percent > self.limit(Kind::Pressure));
        let pressure = high.map(|(start_ns, percent)| Seen {
            kind: Kind::Pressure,
            start_ns,
            severity_ns: (now_ns - start_ns) / 100 * percent,
            subject: String::new(),
            detail: format!("tasks waited for I/O {percent}% of the time"),
        });
        let alarms = alarms.into_iter().map(|alarm| Seen::of_alarm(alarm, now_ns));
        let all = alarms.chain(signs.into_iter().map(Seen::of_sign)).chain(pressure);
        all.filter_map(|seen| self.request(seen, now_ns)).collect()
    }

    fn request(&mut self, seen: Seen, now_ns: i64) -> Option<SnapshotRequest> {
        let rule = self.rules.get_mut(&seen.kind);
        let rule = rule.filter(|rule| now_ns >= rule.rests_until_ns || rule.wakes_for(&seen))?;
        rule.rests_until_ns = now_ns.saturating_add(nanoseconds(self.cooldown));
        // What is only as bad does not wake it, or two full disks would take turns.
        rule.last = (seen.signature(), seen.severity_ns + 1);
        let trigger = Trigger {
            start_ts_ns: seen.start_ns,
            end_ts_ns: now_ns,
            rule: rule.text.clone(),
            severity_ns: Some(seen.severity_ns),
            signature: Some(seen.signature()),
            detail: Some(seen.detail),
            ..Trigger::default()
        };
        Some(SnapshotRequest {
            trigger,
            since_ns: seen.start_ns - nanoseconds(self.before),
            until_ns: now_ns + nanoseconds(self.after),
        })
    }
}

#[cfg(test)]
mod tests;
