//! Runs an incident's evidence, and has its cause put it into words.

use std::collections::BTreeSet;

use super::advice::pace_program;
use super::case::Case;
use super::cause::Cause;
use super::confidence::Confidence;
use super::evidence::placeholders;
use super::finding::{Culprit, Evidence, Finding};
use super::incident::Incident;
use super::parties::Parties;
use super::profile::Blames;
use super::{doubt, turns};
use crate::engine::Engine;
use crate::error::Error;
use crate::model::recording::stack::Stacks;
use crate::text::for_terminal;

pub async fn describe(
    incident: &Incident,
    cause: &dyn Cause,
    engine: &Engine,
    stacks: &Stacks,
    parties: &Parties,
) -> Result<Finding, Error> {
    let mut case = Case::of(incident, &engine.recording, stacks, parties);
    let values = placeholders(&case, stacks, engine.baselines.get()?.window_ns);
    let mut evidence = Vec::new();
    let common = turns::evidence(&case).into_iter().chain(doubt::evidence(&case, cause));
    for query in cause.evidence(&case).into_iter().chain(common) {
        let sql = query.sql(&values);
        let answer = engine.answer(&sql).await?;
        let rows = answer.rows()?;
        if !rows.is_empty() {
            evidence.push(Evidence { caption: query.caption, sql, answer });
        }
        case.results.insert(query.template, rows);
    }
    // Several ways of finding one thing share a name.
    let mut seen = BTreeSet::from([incident.profile.name]);
    let symptoms =
        Vec::from_iter(incident.symptoms.values().copied().filter(|&name| seen.insert(name)));
    let (summary, mut advice) = (summary(cause, &case, &symptoms), cause.advice(&case));
    advice
        .splice(..0, pace_program(&case).filter(|_| incident.profile.blames == Blames::Aggressor));
    advice.splice(..0, doubt::advice(&case, cause));
    let shown_ns = cause.blocked_ns(&case).unwrap_or(case.in_stretches.blocked_ns);
    let measured_ns = incident.blocked_ns() - case.in_stretches.blocked_ns + shown_ns;
    let estimated_ns = turns::waited_ns(&case, shown_ns).round() as i64;
    let is_in_doubt = doubt::sentence(&case, cause).is_some();
    let confidence = if is_in_doubt { Confidence::Low } else { cause.confidence(&case) };
    let runner_up = cause.runner_up(&case);
    let place = cause.culprit_place(&case).map(Culprit::Place);
    let culprit = match incident.profile.blames {
        Blames::Scope => None,
        Blames::Nobody => Some(Culprit::Unknown),
        Blames::File => case.file.map(Culprit::File),
        Blames::Aggressor | Blames::HeaviestUser | Blames::VictimsCgroup => {
            case.culprit.map(Culprit::Owner)
        }
    };
    let mut finding = Finding {
        cause: incident.profile.name,
        confidence,
        runner_up: None,
        culprit_pids: case.cast.culprit_pids,
        culprits_parent: case.cast.culprits_parent,
        victim_pids: case.cast.victim_pids,
        scope: case.scope.clone(),
        culprit: culprit.or(place).unwrap_or(Culprit::Scope),
        process: case.process.filter(|owner| owner.process().is_some()),
        victim: case.victim.is_known().then_some(case.victim),
        other_victims: case.other_victims,
        episodes: incident.episodes.len(),
        since_ns: case.worst.since_ns,
        until_ns: case.worst.until_ns,
        blocked_ns: measured_ns.round() as i64 + estimated_ns,
        estimated_ns,
        symptoms,
        summary,
        advice,
        evidence,
    };
    runner_up.into_iter().for_each(|other| finding.concede(other));
    Ok(finding)
}

/// The cause's own words, and what is said alike of all causes.
fn summary(cause: &dyn Cause, case: &Case, symptoms: &[&str]) -> String {
    let mut sentences = Vec::from_iter(doubt::sentence(case, cause));
    sentences.push(cause.summary(case));
    sentences.extend(turns::sentence(case));
    match symptoms {
        [] => {}
        [only] => sentences.push(format!("It also showed as {only}.")),
        [most @ .., last] => {
            sentences.push(format!("It also showed as {} and {last}.", most.join(", ")))
        }
    }
    if case.other_victims > 0 {
        sentences.push("Others waited too.".into());
    }
    if case.incident.episodes.len() > 1 {
        sentences.push("It happened more than once, and this was the worst time.".into());
    }
    for_terminal(&sentences.join(" ")).into_owned()
}
