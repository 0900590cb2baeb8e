//! What an alert says. The fields' names are the keys of its JSON.

use std::path::Path;

use iorec_schema::rows::Trigger;
use jiff::Timestamp;
use serde::Serialize;

use crate::store::severity::severity_ns;

#[derive(Clone, Serialize)]
pub struct Alert {
    pub host: String,
    pub snapshot: String,
    pub path: String,
    /// The most severe of `triggers`.
    #[serde(flatten)]
    pub worst: Reason,
    pub triggers: Vec<Reason>,
}

#[derive(Clone, Serialize)]
pub struct Reason {
    pub rule: String,
    pub reason: String,
    pub start: String,
    pub fired: String,
    pub repeats: i64,
}

impl Alert {
    /// `None` if the snapshot has lost its triggers.
    pub fn new(folder: &Path, triggers: &[Trigger]) -> Option<Self> {
        let worst = triggers.iter().rev().max_by_key(|trigger| severity_ns(trigger))?;
        Some(Self {
            host: worst.host.clone(),
            snapshot: worst.snapshot.clone(),
            path: std::path::absolute(folder).ok()?.to_string_lossy().into_owned(),
            worst: Reason::of(worst),
            triggers: triggers.iter().map(Reason::of).collect(),
        })
    }
}

impl Reason {
    fn of(trigger: &Trigger) -> Self {
        let [start, fired] = [trigger.start_ts_ns, trigger.end_ts_ns].map(|ts_ns| {
            let time = Timestamp::from_nanosecond((ts_ns + trigger.wall_drift_ns).into());
            format!("{:.3}", time.unwrap_or_default())
        });
        Self {
            rule: trigger.rule.clone(),
            reason: trigger.detail.clone().unwrap_or_default(),
            start,
            fired,
            repeats: trigger.repeats.unwrap_or(0),
        }
    }
}
