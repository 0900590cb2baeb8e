//! Runs an incident's evidence, and has its cause put it into words.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::advice::pace_program;
use super::case::Case;
use super::cause::Cause;
use super::confidence::Confidence;
use super::evidence::placeholders;
use super::finding::{Culprit, Evidence, Finding};
use super::harm::{Harm, total};
use super::judgement::Judgement;
use super::profile::{Blames, Class};
use super::ranking::Ranked;
use super::thresholds::STRETCHES_APART_NS;
use super::{doubt, turns};
use crate::error::Error;
use crate::text::for_terminal;

pub async fn describe(ranked: &Ranked, judgement: &Judgement) -> Result<Finding, Error> {
    let (Ranked { incident, beyond, .. }, Judgement { engine, stacks, observed, .. }) =
        (ranked, judgement);
    let (cause, is_thinned) = (&*observed.causes[incident.cause].0, engine.recording.is_thinned);
    let mut case = Case::of(incident, &engine.recording, stacks, &observed.parties);
    let values = placeholders(&case, stacks, judgement.window_ns);
    let mut evidence = Vec::new();
    let common = turns::evidence(&case).into_iter().chain(doubt::evidence(&case, cause));
    for query in cause.evidence(&case).into_iter().chain(common) {
        let Some(sql) = query.sql(&values, is_thinned) else { continue };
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
    let (summary, mut advice) = (summary(cause, &case, &symptoms, beyond), cause.advice(&case));
    advice
        .splice(..0, pace_program(&case).filter(|_| incident.profile.blames == Blames::Aggressor));
    advice.splice(..0, doubt::advice(&case, cause));
    let shown_ns = cause.blocked_ns(&case).unwrap_or(case.in_stretches.blocked_ns);
    let more_ns = shown_ns - case.in_stretches.blocked_ns;
    // What only the evidence shows can be the very time that was joined.
    let twice_ns = more_ns.max(0.0).min(case.joined_ns());
    let measured_ns = incident.blocked_ns() + more_ns - twice_ns;
    let estimated_ns =
        (turns::waited_ns(&case, shown_ns) + total(beyond).blocked_ns).round() as i64;
    let worst = with_beyond(&case.worst, beyond);
    let is_in_doubt = doubt::sentence(&case, cause).is_some();
    let confidence = if is_in_doubt { Confidence::Low } else { cause.confidence(&case) };
    let is_inferred =
        is_thinned && !matches!(incident.profile.class, Class::Fault | Class::Throttle);
    let confidence = if is_inferred { confidence.min(Confidence::Medium) } else { confidence };
    let (runner_up, culprit) = (cause.runner_up(&case), culprit(cause, &case));
    let mut finding = Finding {
        cause: incident.profile.name,
        confidence,
        runner_up: None,
        place: case.place,
        directory: Arc::clone(engine.recording.directory()),
        culprit_pids: case.cast.culprit_pids,
        culprits_parent: case.cast.culprits_parent,
        victim_pids: case.cast.victim_pids,
        scope: case.scope.clone(),
        culprit,
        is_thinned,
        process: case.process.filter(|owner| owner.process().is_some()),
        victim: case.victim.is_known().then_some(case.victim),
        other_victims: case.other_victims,
        episodes: incident.episodes.len(),
        since_ns: worst.since_ns,
        until_ns: worst.until_ns,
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

pub fn culprit(cause: &dyn Cause, case: &Case) -> Culprit {
    let blamed = match case.incident.profile.blames {
        Blames::Scope => None,
        Blames::Nobody => Some(Culprit::Unknown),
        Blames::File => case.file.clone().map(Culprit::File),
        Blames::Aggressor | Blames::HeaviestUser | Blames::VictimsCgroup => {
            case.culprit.clone().map(Culprit::Owner)
        }
    };
    blamed.or(cause.culprit_place(case).map(Culprit::Place)).unwrap_or(Culprit::Scope)
}

/// The total of an episode, with those of the thinned past that go on from it.
pub fn with_beyond(episode: &Harm, beyond: &[Harm]) -> Harm {
    let near = episode.period().widened(STRETCHES_APART_NS);
    total(
        [episode]
            .into_iter()
            .chain(beyond.iter().filter(|it| near.touches(it.since_ns, it.until_ns))),
    )
}

/// The cause's own words, and what is said alike of all causes.
fn summary(cause: &dyn Cause, case: &Case, symptoms: &[&str], beyond: &[Harm]) -> String {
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
    if case.recording.is_thinned {
        sentences.push("This is from the thinned past: the events are gone, and the time blocked is approximate.".into());
    } else if !beyond.is_empty() {
        sentences.push(
            "By the thinned past it outlasted the events, and that part of the time is estimated."
                .into(),
        );
    }
    for_terminal(&sentences.join(" ")).into_owned()
}
