//! `--snapshot-on`: the rules, and when each has fired.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use iorec_schema::rows::Trigger;
use iorec_segment::{Alarm, AlarmKind, AlarmLimits};

use crate::cli::values::{nanoseconds, threshold};
use crate::cli::{Family, RecordOptions};
use crate::error::Error;
use crate::host::pressure::Pressure;
use crate::store::Wish;

const DEFAULTS: [&str; 3] = ["error", "latency=1s", "stuck=5s"];
const FORMS: &str = "expected latency=T, vfs=T, throttle=T, stuck=T, pressure=N%, error, KIND=off or none, such as latency=200ms";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Error,
    Stuck,
    Latency,
    Vfs,
    Throttle,
    Pressure,
}

impl Kind {
    const ALL: [Self; 6] =
        [Self::Error, Self::Stuck, Self::Latency, Self::Vfs, Self::Throttle, Self::Pressure];

    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    None,
    Off(Kind),
    /// The limit is in nanoseconds, or for pressure in percent.
    On {
        kind: Kind,
        limit: i64,
        text: String,
    },
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        let (name, value) = text
            .split_once(['=', '>', ':'])
            .map_or((&*text, ""), |(name, value)| (name.trim(), value.trim()));
        let kind = Kind::ALL.into_iter().find(|kind| kind.name() == name);
        let (kind, limit) = match (kind, value) {
            (None, "") if name == "none" => return Ok(Self::None),
            (Some(kind), "off") => return Ok(Self::Off(kind)),
            (Some(Kind::Error), "") => return Ok(Self::On { kind: Kind::Error, limit: 0, text }),
            (Some(Kind::Pressure), _) => (
                Kind::Pressure,
                value
                    .trim_end_matches('%')
                    .parse()
                    .ok()
                    .filter(|percent| (1..100).contains(percent)),
            ),
            (Some(Kind::Error) | None, _) => return Err(FORMS.into()),
            (Some(kind), _) => {
                (kind, threshold(value).ok().filter(|limit| !limit.is_zero()).map(nanoseconds))
            }
        };
        Ok(Self::On { kind, limit: limit.ok_or(FORMS)?, text: format!("{name}={value}") })
    }
}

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
    pub fn new(options: &RecordOptions) -> Result<Self, Error> {
        let mut rules = BTreeMap::new();
        let defaults = DEFAULTS.iter().filter_map(|text| text.parse().ok());
        for rule in defaults.chain(options.snapshot_on.iter().cloned()) {
            match rule {
                Rule::None => rules.clear(),
                Rule::Off(kind) => drop(rules.remove(&kind)),
                Rule::On { kind, limit, text } => {
                    drop(rules.insert(kind, Armed { limit, text, rests_until_ns: 0 }))
                }
            }
        }
        for rule in &options.snapshot_on {
            let Rule::On { kind, limit, text } = rule else { continue };
            let needs = match kind {
                Kind::Vfs if !options.probes.contains(&Family::Vfs) => "the vfs probes",
                Kind::Vfs if *limit < nanoseconds(options.vfs_min) => {
                    "a --vfs-min that is no longer"
                }
                Kind::Error | Kind::Stuck | Kind::Latency
                    if !options.probes.contains(&Family::Block) =>
                {
                    "the block probes"
                }
                _ => continue,
            };
            return Err(Error::Other(format!(
                "--snapshot-on {text} could never fire: it needs {needs}"
            )));
        }
        let pressure =
            rules.contains_key(&Kind::Pressure).then(Pressure::of_this_host).transpose()?;
        let (before, after, cooldown) =
            (options.snapshot_before, options.snapshot_after, options.snapshot_cooldown);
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

    /// The snapshots that are wanted now.
    pub fn fire(&mut self, alarms: Vec<Alarm>, now_ns: i64) -> Vec<Wish> {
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
        let wish = |(kind, start_ns, detail)| {
            let rule = self.rules.get_mut(&kind).filter(|rule| now_ns >= rule.rests_until_ns)?;
            rule.rests_until_ns = now_ns + nanoseconds(self.cooldown);
            let trigger = Trigger {
                start_ts_ns: start_ns,
                end_ts_ns: now_ns,
                rule: rule.text.clone(),
                detail: Some(detail),
                ..Trigger::default()
            };
            Some(Wish {
                trigger,
                since_ns: start_ns - nanoseconds(self.before),
                until_ns: now_ns + nanoseconds(self.after),
            })
        };
        alarms.chain(pressure).filter_map(wish).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_as_people_type_them() {
        for text in ["latency=200ms", "Latency > 200ms", " latency:200ms"] {
            let rule =
                Rule::On { kind: Kind::Latency, limit: 200_000_000, text: "latency=200ms".into() };
            assert_eq!(text.parse(), Ok(rule));
        }
        assert_eq!("stuck=off".parse(), Ok(Rule::Off(Kind::Stuck)));
        for text in [
            "",
            "latency",
            "latency=5",
            "latency=0",
            "error=1s",
            "pressure=100%",
            "disk=1s",
            "none=1s",
        ] {
            assert!(text.parse::<Rule>().is_err(), "{text}");
        }
    }
}
