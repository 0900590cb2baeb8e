//! The steps of a diagnosis, in order.

use super::blind_spots::blind_spots;
use super::cause::Listed;
use super::describe::describe;
use super::finding::Finding;
use super::note::Note;
use super::pass::{Pass, Waited};
use super::{causes, merge, ranking, rivals};
use crate::engine::Engine;
use crate::error::Error;
use crate::model::filter::Level;
use crate::model::recording::stack::Stacks;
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
    diagnose_among(causes::ALL, engine, selection).await
}

pub async fn diagnose_among(
    causes: &[Listed],
    engine: &Engine,
    selection: &Selection,
) -> Result<Diagnosis, Error> {
    let filter = engine.filter(selection, Level::Above)?;
    let (recording, baselines) = (&*engine.recording, engine.baselines.get()?);
    let stacks = &Stacks::of(recording);
    let mut observed = Pass { causes, recording, baselines, stacks, selection }.run()?;

    // The filter comes last, so that it changes neither what explains what nor the order.
    let incidents = merge::incidents(&mut observed, stacks, baselines.window_ns);
    let mut incidents = rivals::join(incidents, stacks);
    incidents.retain_mut(|incident| incident.narrow_to(selection));
    let mut incidents = ranking::rank(incidents);
    incidents.retain(|(_, incident)| incident.is_within(selection, &filter));

    let needs = observed.causes.iter().flat_map(|(cause, _)| cause.profile().needs);
    let mut notes = blind_spots(recording, needs);
    notes.extend(observed.followed.notes(stacks));
    if baselines.has_measured_nothing() {
        notes.push(Note::NoDiskIo);
    }
    if incidents.len() > MAX_FINDINGS {
        notes.push(Note::FindingsLeftOut(incidents.len() - MAX_FINDINGS));
        incidents.truncate(MAX_FINDINGS);
    }
    let mut findings = Vec::new();
    for (rank, incident) in &incidents {
        let (cause, _) = &observed.causes[incident.cause];
        let finding = describe(incident, &**cause, engine, stacks).await?;
        findings.push((rank.corrected(finding.blocked_ns - incident.blocked_ns() as i64), finding));
    }
    findings.sort_by_key(|&(rank, _)| rank);
    let findings = findings.into_iter().map(|(_, finding)| finding).collect();
    let warnings = recording.warnings(engine.zone());
    Ok(Diagnosis { findings, warnings, notes, waited_ns: observed.waited_ns })
}
