//! What is known of an incident, for its cause to put into words.

use std::collections::BTreeMap;

use iorec_schema::rows::Device;
use serde_json::Value;

use super::harm::{Harm, heaviest, total};
use super::incident::Incident;
use super::profile::Blames;
use super::scope::Scope;
use crate::model::owner::{Owner, Relation};
use crate::model::recording::Recording;
use crate::model::recording::stack::Stacks;
use crate::text::duration;

pub struct Case<'a> {
    pub incident: &'a Incident,
    pub recording: &'a Recording,
    pub scope: &'a Scope,
    /// Empty if the scope has none, or the recording does not describe it.
    pub device: Device,
    pub culprit: Option<Owner>,
    /// The culprit's heaviest process.
    pub process: Option<Owner>,
    /// The one on which most time was lost.
    pub file: Option<String>,
    /// The one that was blocked longest.
    pub victim: Owner,
    pub other_victims: usize,
    /// The total of that victim's part of the worst episode.
    pub suffered: Harm,
    /// The total of the worst episode.
    pub worst: Harm,
    /// The total of all episodes.
    pub all: Harm,
    /// The rows of the evidence that has been run, by its SQL template.
    pub results: BTreeMap<&'static str, Vec<Value>>,
}

impl<'a> Case<'a> {
    pub fn of(incident: &'a Incident, recording: &'a Recording, stacks: &Stacks) -> Self {
        let (suspect, worst) = (&incident.suspect, incident.worst_episode());
        let process = heaviest(incident.own_harms(), |harm| harm.process.clone());
        let (process, mut culprit) = (process.map(|(owner, _)| owner), suspect.culprit.clone());
        // A victim in the culprit's cgroup, or in none, needs its process to be told apart.
        let name = |harm: &Harm| {
            let relation = process.as_ref().map(|process| harm.victim.relation_to(process));
            let needs_process = matches!(relation, Some(Relation::Name | Relation::Process))
                && incident.profile.blames != Blames::VictimsCgroup;
            Some(if needs_process { harm.victim.clone() } else { harm.victim.group() })
        };
        let victim = heaviest(incident.harms(), name).map(|(owner, _)| owner).unwrap_or_default();
        let mut victims: Vec<_> =
            incident.harms().filter(|harm| harm.blocked_ns > 0.0).filter_map(name).collect();
        victims.sort();
        victims.dedup();
        let names_a_process = victims.iter().any(|victim| victim.pid.is_some());
        if culprit.as_ref().is_some_and(|owner| owner.comm.is_some() || names_a_process) {
            culprit = process.clone().or(culprit);
        }
        let own = total(worst.iter().filter(|harm| name(harm).as_ref() == Some(&victim)));
        let device = suspect.scope.device().and_then(|name| stacks.device(name));
        Self {
            incident,
            recording,
            scope: &suspect.scope,
            device: device.cloned().unwrap_or_default(),
            file: heaviest(incident.harms(), |harm| harm.file.clone()).map(|(file, _)| file),
            other_victims: victims.len().saturating_sub(1),
            suffered: if own.count > 0.0 { own } else { total(worst) },
            worst: total(worst),
            all: total(incident.own_harms()),
            results: BTreeMap::new(),
            culprit,
            process,
            victim,
        }
    }

    /// The result of the evidence that was made from that template.
    pub fn rows(&self, template: &str) -> &[Value] {
        self.results.get(template).map_or(&[], Vec::as_slice)
    }

    /// A figure from the first of those rows.
    pub fn figure(&self, template: &str, column: &str) -> Option<f64> {
        self.rows(template).first()?[column].as_f64()
    }

    pub fn phrases(&self) -> Phrases {
        let (scope, suffered) = (self.scope, &self.suffered);
        let victim =
            if self.victim.is_known() { self.victim.to_string() } else { "the kernel".into() };
        let mean = duration(suffered.total_ns / suffered.count);
        Phrases {
            place: match &self.device.mapper_name {
                Some(name) => format!("{scope} ({name})"),
                None => scope.to_string(),
            },
            culprit: match (&self.culprit, &self.process) {
                (_, Some(process)) if process.is_known() => process.to_string(),
                (Some(culprit), _) if culprit.is_known() => culprit.to_string(),
                _ => "an unknown writer".into(),
            },
            file: self.file.as_deref().unwrap_or("a file").to_owned(),
            count: suffered.count,
            excess: duration(suffered.excess_ns / suffered.count),
            ios_took: format!("The I/Os of {victim} took {mean} on average"),
            victim,
            mean,
        }
    }
}

/// The parts of a summary, so that all causes word them alike.
pub struct Phrases {
    /// The scope.
    pub place: String,
    pub victim: String,
    pub culprit: String,
    pub file: String,
    /// The victim's I/Os or calls in the worst episode.
    pub count: f64,
    /// Their mean time.
    pub mean: String,
    /// The part of that which is due to the cause.
    pub excess: String,
    /// A clause that gives the victim and the mean.
    pub ios_took: String,
}
