//! Runs an incident's evidence, and has its cause put it into words.

use super::case::Case;
use super::cause::Cause;
use super::evidence::placeholders;
use super::finding::{Culprit, Evidence, Finding};
use super::incident::Incident;
use super::profile::Blames;
use crate::engine::Engine;
use crate::error::Error;
use crate::model::recording::stack::Stacks;
use crate::text::for_terminal;

pub async fn describe(
    incident: &Incident,
    cause: &dyn Cause,
    engine: &Engine,
    stacks: &Stacks,
) -> Result<Finding, Error> {
    let mut case = Case::of(incident, &engine.recording, stacks);
    let values = placeholders(&case, stacks, engine.baselines.get()?.window_ns);
    let mut evidence = Vec::new();
    for query in cause.evidence(&case) {
        let sql = query.sql(&values);
        let answer = engine.answer(&sql).await?;
        let rows = answer.rows()?;
        if !rows.is_empty() {
            evidence.push(Evidence { caption: query.caption, sql, answer });
        }
        case.results.insert(query.template, rows);
    }
    let symptoms: Vec<_> = incident.symptoms.values().copied().collect();
    let (summary, advice) = (summary(cause, &case, &symptoms), cause.advice(&case));
    let culprit = match incident.profile.blames {
        Blames::Scope => None,
        Blames::File => case.file.map(Culprit::File),
        Blames::Aggressor | Blames::HeaviestUser | Blames::VictimsCgroup => {
            case.culprit.map(Culprit::Owner)
        }
    };
    Ok(Finding {
        cause: incident.profile.name,
        scope: case.scope.clone(),
        culprit: culprit.unwrap_or(Culprit::Scope),
        process: case.process.filter(|owner| owner.process().is_some()),
        victim: case.victim.is_known().then_some(case.victim),
        since_ns: case.worst.since_ns,
        until_ns: case.worst.until_ns,
        blocked_ns: incident.blocked_ns() as i64,
        symptoms,
        summary,
        advice,
        evidence,
    })
}

/// The cause's own words, and what is said alike of all causes.
fn summary(cause: &dyn Cause, case: &Case, symptoms: &[&str]) -> String {
    let mut sentences = vec![cause.summary(case)];
    if !symptoms.is_empty() {
        sentences.push(format!("It also showed as {}.", symptoms.join(" and ")));
    }
    match case.other_victims {
        0 => {}
        1 => sentences.push("One other victim waited too.".into()),
        others => sentences.push(format!("{others} other victims waited too.")),
    }
    if let episodes @ 2.. = case.incident.episodes.len() {
        sentences.push(format!("This is the worst of {episodes} episodes."));
    }
    for_terminal(&sentences.join(" ")).into_owned()
}
