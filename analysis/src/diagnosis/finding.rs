//! An incident as a caller gets it.

use std::sync::Arc;

use super::advice::Advice;
use super::confidence::Confidence;
use super::place::Place;
use super::scope::Scope;
use crate::engine::Answer;
use crate::model::owner::Owner;
use crate::model::recording::Directory;

pub struct Finding {
    /// One of the names in docs/diagnosis.md.
    pub cause: &'static str,
    pub confidence: Confidence,
    /// What else could be to blame, if it is a close call.
    pub runner_up: Option<RunnerUp>,
    pub scope: Scope,
    pub place: Place,
    /// The names of the cgroups in it.
    pub directory: Arc<Directory>,
    pub culprit: Culprit,
    /// The culprit's heaviest process.
    pub process: Option<Owner>,
    /// The culprit's processes, in order.
    pub culprit_pids: Vec<i64>,
    /// Who started them, if they are several and have one parent.
    pub culprits_parent: Option<Owner>,
    /// Who was blocked longest, if that is known.
    pub victim: Option<Owner>,
    /// The victim's processes that waited much, in order. Empty if only its cgroup is known.
    pub victim_pids: Vec<i64>,
    pub other_victims: usize,
    pub episodes: usize,
    /// It rests on the thinned past, and not on events.
    pub is_thinned: bool,
    /// The worst episode, on the wall clock.
    pub since_ns: i64,
    pub until_ns: i64,
    /// Summed over threads and episodes.
    pub blocked_ns: i64,
    /// The part of that in which processes are taken to have waited for each other's syncs, or that
    /// lies beyond the events.
    pub estimated_ns: i64,
    /// Causes that this one produced.
    pub symptoms: Vec<&'static str>,
    /// Control characters in names are spelled out.
    pub summary: String,
    pub advice: Vec<Advice>,
    pub evidence: Vec<Evidence>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Culprit {
    /// A cgroup or, where cgroups do not tell it from the victim, a process.
    Owner(Owner),
    File(String),
    /// A mount or a pool, with what else names it.
    Place(String),
    /// The finding's disk, file system, cgroup or host itself.
    Scope,
    Unknown,
}

impl Culprit {
    pub(super) fn name(&self, scope: &Scope) -> String {
        match self {
            Self::Owner(owner) => owner.to_string(),
            Self::File(name) | Self::Place(name) => name.clone(),
            Self::Scope => scope.to_string(),
            Self::Unknown => "unknown".into(),
        }
    }

    pub(super) fn cgroup<'a>(&'a self, scope: &'a Scope) -> Option<&'a str> {
        match (self, scope) {
            (Self::Owner(owner), _) => owner.cgroup.as_deref(),
            (Self::Scope, Scope::Cgroup { path, .. }) => Some(path),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunnerUp {
    pub cause: &'static str,
    pub culprit: String,
    /// The same as people know it.
    pub in_words: String,
}

pub struct Evidence {
    pub caption: &'static str,
    pub sql: String,
    /// The result of that SQL, which has at least one row.
    pub answer: Answer,
}

impl Finding {
    /// A close call is no sure thing.
    pub(super) fn concede(&mut self, runner_up: RunnerUp) {
        self.confidence = self.confidence.min(Confidence::Medium);
        self.runner_up = Some(runner_up);
    }

    pub fn culprit_name(&self) -> String {
        self.culprit.name(&self.scope)
    }

    /// The same as people know it.
    pub fn culprit_in_words(&self) -> String {
        match &self.culprit {
            Culprit::Owner(owner) => owner.name(&self.directory),
            Culprit::Scope => self.place.brief(),
            _ => self.culprit_name(),
        }
    }

    pub fn victim_in_words(&self) -> Option<String> {
        Some(self.victim.as_ref()?.name(&self.directory))
    }

    /// As the column `workload`, like the next.
    pub fn culprit_workload(&self) -> Option<String> {
        self.directory.workload_name(self.culprit.cgroup(&self.scope)?)
    }

    pub fn victim_workload(&self) -> Option<String> {
        self.directory.workload_name(self.victim.as_ref()?.cgroup.as_deref()?)
    }

    /// Whether cgroups do not tell the culprit from the victim.
    pub fn culprit_is_a_process(&self) -> bool {
        matches!(&self.culprit, Culprit::Owner(owner) if owner.comm.is_some())
    }
}
