//! The steps of a diagnosis, in order.

use iorec_schema::lack;

use super::blind_spots::blind_spots;
use super::cause::Listed;
use super::causes;
use super::describe::describe;
use super::finding::{Finding, RunnerUp};
use super::focus::Focus;
use super::judgement::{Judgement, Question};
use super::note::Note;
use super::pass::Waited;
use super::ranking::runner_up;
use super::thresholds::REACHES_NS;
use super::timeline;
use crate::engine::Engine;
use crate::error::Error;
use crate::model::selection::Selection;
use crate::sql::literal;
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

async fn hidden_flushes(engine: &Engine, selection: &Selection) -> Result<Option<Note>, Error> {
    let hosts = engine.recording.hiding_flushes().into_iter().filter(|it| selection.has_host(it));
    let hosts = Vec::from_iter(hosts.map(literal)).join(", ");
    if hosts.is_empty() {
        return Ok(None);
    }
    let sql =
        format!("SELECT max(d2c_ns) AS ns FROM requests WHERE op = 'flush' AND host IN ({hosts})");
    let longest_ns = engine.answer(&sql).await?.rows()?.pop().and_then(|row| row["ns"].as_i64());
    Ok(Some(Note::MayHideFlushes { longest_ns }))
}

pub async fn diagnose_among(
    causes: &[Listed],
    asked: &Engine,
    selection: &Selection,
    focus: Focus,
    reaches_ns: &[i64],
) -> Result<Diagnosis, Error> {
    asked.recording.require(lack::TIMES, "a diagnosis")?;
    let judgements =
        timeline::judge(&Question::new(causes, asked, selection, focus)?, asked, reaches_ns)?;
    let (recording, mut order) = (&*asked.recording, timeline::in_order(&judgements));
    let needs = causes.iter().flat_map(|listed| (listed.new)().profile().needs);
    let mut notes = Vec::from_iter(recording.may_hide_waits().then_some(Note::MayHideWaits));
    notes.extend(hidden_flushes(asked, selection).await?);
    notes.extend(blind_spots(recording, needs));
    notes.extend(judgements.iter().flat_map(|one| one.observed.followed.notes(&one.stacks)));
    if !judgements.iter().any(|one| one.has_measured_io) {
        notes.push(Note::NoDiskIo);
    }
    if judgements.iter().any(|one| one.engine.recording.is_thinned) {
        notes.push(Note::Thinned);
    }
    if order.len() > MAX_FINDINGS {
        notes.push(Note::FindingsLeftOut(order.len() - MAX_FINDINGS));
        order.truncate(MAX_FINDINGS);
    }
    let mut findings = Vec::new();
    for &(at, own) in &order {
        findings.push(describe(&judgements[at].ranked[own], &judgements[at]).await?);
    }
    for (position, &(at, own)) in order.iter().enumerate() {
        let given = order.iter().filter(|other| other.0 == at).count();
        let Judgement { ranked, observed, .. } = &judgements[at];
        let cause = &observed.causes[ranked[own].incident.cause].0;
        let other = runner_up(&ranked[..given], own, cause.rests_on_load());
        if let Some(other) = other.and_then(|other| order.iter().position(|&it| it == (at, other)))
        {
            let other = &findings[other];
            let other = RunnerUp {
                cause: other.cause,
                culprit: other.culprit_name(),
                in_words: other.culprit_in_words(),
            };
            findings[position].concede(other);
        }
    }
    let warnings = recording.warnings(asked.zone());
    let waited_ns = judgements.into_iter().next().map(|one| one.observed.waited_ns);
    Ok(Diagnosis { findings, warnings, notes, waited_ns: waited_ns.unwrap_or_default() })
}
