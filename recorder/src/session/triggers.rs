//! Decides when a rule has fired.

use std::collections::BTreeMap;
use std::time::Duration;

use iorec_schema::rows::Trigger;
use iorec_tracker::{Alarm, AlarmKind, AlarmLimits};

use super::error::Error;
use super::options::Options;
use super::rules::{Kind, Rule, TriggerOptions};
use crate::host::clock::nanoseconds;
use crate::host::pressure::Pressure;
use crate::kernel::families::Family;
use crate::store::SnapshotRequest;

/// Each try seals a segment.
const REST_AFTER_FAILURE_NS: i64 = 10_000_000_000;

struct Armed {
    limit: i64,
    text: String,
    rests_until_ns: i64,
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
        for rule in Rule::defaults().into_iter().chain(options.triggers.rules.iter().cloned()) {
            match rule {
                Rule::None => rules.clear(),
                Rule::Off(kind) => drop(rules.remove(&kind)),
                Rule::On { kind, limit, text } => {
                    drop(rules.insert(kind, Armed { limit, text, rests_until_ns: 0 }))
                }
            }
        }
        for rule in &options.triggers.rules {
            let Rule::On { kind, limit, text } = rule else { continue };
            let needs = match kind {
                Kind::Vfs if !options.families.contains(&Family::Vfs) => "the vfs probes",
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
        let limit = |kind| self.rules.get(&kind).map_or(i64::MAX, |rule| rule.limit);
        AlarmLimits {
            latency_ns: limit(Kind::Latency),
            call_ns: limit(Kind::Vfs),
            throttle_ns: limit(Kind::Throttle),
            stuck_ns: limit(Kind::Stuck),
            on_error: self.rules.contains_key(&Kind::Error),
        }
    }

    /// For a rule whose snapshot failed, which must not cost it the next incident too.
    pub fn rest_briefly(&mut self, text: &str, now_ns: i64) {
        for rule in self.rules.values_mut().filter(|rule| rule.text == text) {
            rule.rests_until_ns = rule.rests_until_ns.min(now_ns + REST_AFTER_FAILURE_NS);
        }
    }

    /// The snapshots that are wanted now.
    pub fn fire(&mut self, alarms: Vec<Alarm>, now_ns: i64) -> Vec<SnapshotRequest> {
        let alarms = alarms.into_iter().map(|Alarm { kind, start_ns, detail }| {
            let kind = match kind {
                AlarmKind::Latency => Kind::Latency,
                AlarmKind::Call => Kind::Vfs,
                AlarmKind::Throttle => Kind::Throttle,
                AlarmKind::Error => Kind::Error,
                AlarmKind::Stuck => Kind::Stuck,
            };
            (kind, start_ns, detail)
        });
        let reading = self.pressure.as_mut().and_then(|pressure| pressure.read(now_ns));
        let high = reading.filter(|&(_, percent)| {
            self.rules.get(&Kind::Pressure).is_some_and(|rule| percent > rule.limit)
        });
        let pressure = high.map(|(start_ns, percent)| {
            (Kind::Pressure, start_ns, format!("tasks waited for I/O {percent}% of the time"))
        });
        let request = |(kind, start_ns, detail)| {
            let rule = self.rules.get_mut(&kind).filter(|rule| now_ns >= rule.rests_until_ns)?;
            rule.rests_until_ns = now_ns + nanoseconds(self.cooldown);
            let trigger = Trigger {
                start_ts_ns: start_ns,
                end_ts_ns: now_ns,
                rule: rule.text.clone(),
                detail: Some(detail),
                ..Trigger::default()
            };
            Some(SnapshotRequest {
                trigger,
                since_ns: start_ns - nanoseconds(self.before),
                until_ns: now_ns + nanoseconds(self.after),
            })
        };
        alarms.chain(pressure).filter_map(request).collect()
    }
}
