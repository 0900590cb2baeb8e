//! The steps of a diagnosis, in order.

use super::blind_spots::blind_spots;
use super::cause::Listed;
use super::causes;
use super::describe::describe;
use super::finding::{Finding, RunnerUp};
use super::focus::Focus;
use super::judgement::{Judgement, judge};
use super::note::Note;
use super::pass::Waited;
use super::ranking::runner_up;
use super::thresholds::REACHES_NS;
use crate::engine::Engine;
use crate::error::Error;
use crate::model::selection::Selection;
use crate::warning::Warning;

/// Each costs queries, and nobody acts on more.
const MAX_FINDINGS: usize = 12;

pub struct Diagnosis {
    /// The most important first.
    pub findings: Vec<Finding>,
    /// What the recording lost or lacks.
    pub warnings: Vec<Warning>,
    /// What the diagnosis could not find, or leaves out.
    pub notes: Vec<Note>,
    pub waited_ns: Waited,
}

impl Diagnosis {
    /// The warnings and then the notes, in words.
    pub fn caveats(&self) -> Vec<String> {
        let warnings = self.warnings.iter().map(Warning::to_string);
        warnings.chain(self.notes.iter().map(Note::to_string)).collect()
    }
}

/// The selection's cgroups and processes choose the victims. The culprit can be anyone.
pub async fn diagnose(engine: &Engine, selection: &Selection) -> Result<Diagnosis, Error> {
    diagnose_among(causes::ALL, engine, selection, Focus::Within, &REACHES_NS).await
}

/// The same for what was under way in the recording's period, from its start to its end.
pub async fn diagnose_under_way(
    engine: &Engine,
    selection: &Selection,
) -> Result<Diagnosis, Error> {
    diagnose_among(causes::ALL, engine, selection, Focus::UnderWay, &REACHES_NS).await
}

/// The same from the nearest minute alone, for a command whose answer is mostly something else.
pub async fn diagnose_briefly(engine: &Engine, selection: &Selection) -> Result<Diagnosis, Error> {
    diagnose_among(causes::ALL, engine, selection, Focus::UnderWay, &REACHES_NS[..1]).await
}

pub async fn diagnose_among(
    causes: &[Listed],
    asked: &Engine,
    selection: &Selection,
    focus: Focus,
    reaches_ns: &[i64],
) -> Result<Diagnosis, Error> {
    let Judgement { engine, stacks, observed, mut ranked } =
        judge(causes, asked, selection, focus, reaches_ns)?;
    let recording = &*asked.recording;
    let needs = observed.causes.iter().flat_map(|(cause, _)| cause.profile().needs);
    let mut notes = blind_spots(recording, needs);
    notes.extend(observed.followed.notes(&stacks));
    if engine.baselines.get()?.has_measured_nothing() {
        notes.push(Note::NoDiskIo);
    }
    if ranked.len() > MAX_FINDINGS {
        notes.push(Note::FindingsLeftOut(ranked.len() - MAX_FINDINGS));
        ranked.truncate(MAX_FINDINGS);
    }
    let mut findings = Vec::new();
    for incident in ranked.iter().map(|one| &one.incident) {
        let (cause, _) = &observed.causes[incident.cause];
        findings.push(describe(incident, &**cause, &engine, &stacks, &observed.parties).await?);
    }
    for position in 0..findings.len() {
        if let Some(other) = runner_up(&ranked, position).map(|other| &findings[other]) {
            let other = RunnerUp { cause: other.cause, culprit: other.culprit_name() };
            findings[position].concede(other);
        }
    }
    let warnings = recording.warnings(engine.zone());
    Ok(Diagnosis { findings, warnings, notes, waited_ns: observed.waited_ns })
}
