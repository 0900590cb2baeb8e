//! Judges the events and the thinned past apart, and leaves each incident to one of them.

use super::harm::{Harm, total};
use super::incident::Incident;
use super::judgement::{Judgement, Question};
use super::ranking::Ranked;
use super::thresholds::{
    LEAST_LOST_NS, LEAST_SHARE_BEYOND_EVENTS, STRETCHES_APART_NS, THINNED_REACH_NS,
};
use crate::contention::Baselines;
use crate::engine::Engine;
use crate::error::Error;
use crate::model::periods::Periods;

/// That of the events, if there are any, and then one for each host's thinned past.
pub fn judge(
    question: &Question,
    asked: &Engine,
    reaches_ns: &[i64],
) -> Result<Vec<Judgement>, Error> {
    let recording = &asked.recording;
    let detailed =
        recording.has_events().then(|| question.judge(&asked.events_only()?, reaches_ns));
    let (mut detailed, mut thinned) = (detailed.transpose()?, Vec::new());
    if !recording.filled.is_empty() {
        let engine =
            asked.over_part(recording.read_pieces(recording.period.widened(THINNED_REACH_NS))?)?;
        for host in recording.filled.spans.keys().filter(|host| question.selection.has_host(host)) {
            let past = engine.recording.of_host(host);
            let mut judgement = question.judge_over(&engine, &past, &Baselines::learn(&past)?)?;
            let with_events = recording.with_events(host);
            let found = detailed.as_mut().map_or(&mut [][..], |it| &mut it.ranked);
            judgement.ranked.retain_mut(|one| keep_beyond(one, &with_events, found));
            judgement.ranked.sort_by_key(Ranked::order);
            thinned.push(judgement);
        }
    }
    detailed.iter_mut().for_each(|judgement| judgement.ranked.sort_by_key(Ranked::order));
    Ok(detailed.into_iter().chain(thinned).collect())
}

/// Each incident as the position of its judgement and its own in that, the most important first.
pub fn in_order(judgements: &[Judgement]) -> Vec<(usize, usize)> {
    let each = judgements.iter().enumerate();
    let mut all =
        Vec::from_iter(each.flat_map(|(at, it)| (0..it.ranked.len()).map(move |own| (at, own))));
    all.sort_by_key(|&(at, own)| judgements[at].ranked[own].order());
    all
}

/// Keeps the episodes that the events do not tell of, and says whether there are any. One that goes on
/// from a `detailed` incident is added to that.
fn keep_beyond(thinned: &mut Ranked, with_events: &Periods, detailed: &mut [Ranked]) -> bool {
    let (whole_ns, episodes) =
        (thinned.incident.blocked_ns().max(1.0), std::mem::take(&mut thinned.incident.episodes));
    let (incident, felt_ns) = (&mut thinned.incident, thinned.felt_ns);
    for harms in episodes {
        let share_beyond = |harm: &Harm| {
            let length_ns = harm.length_ns().max(1);
            1.0 - with_events.within(harm.since_ns, harm.since_ns + length_ns) as f64
                / length_ns as f64
        };
        let beyond = |figure: fn(&Harm) -> f64| {
            harms.iter().map(|it| figure(it) * share_beyond(it)).sum::<f64>()
        };
        let (whole, blocked_ns) = (total(&harms), beyond(|harm| harm.blocked_ns));
        let is_notable = match incident.profile.class.is_judged_by_time() {
            true => {
                beyond(|harm| harm.total_ns)
                    >= LEAST_LOST_NS.max(LEAST_SHARE_BEYOND_EVENTS * whole.total_ns)
            }
            false => beyond(|harm| harm.count) >= LEAST_SHARE_BEYOND_EVENTS * whole.count,
        };
        let same = detailed.iter_mut().find(|one| is_same(&one.incident, incident, &whole));
        if is_notable && same.is_none() {
            incident.episodes.push(harms);
            continue;
        }
        let span = whole.period();
        incident.consequences.retain(|harm| !span.touches(harm.since_ns, harm.until_ns));
        if let Some(same) = same.filter(|_| is_notable) {
            same.felt_ns += felt_ns * blocked_ns / whole_ns;
            same.beyond.push(Harm { blocked_ns, ..whole });
        }
    }
    thinned.felt_ns *= incident.blocked_ns() / whole_ns;
    !incident.episodes.is_empty()
}

fn is_same(detailed: &Incident, thinned: &Incident, episode: &Harm) -> bool {
    let [own, other] = [detailed, thinned].map(|one| {
        (one.profile.name, &one.suspect.scope, one.suspect.culprit.as_ref().map(|it| it.group()))
    });
    let near = episode.period().widened(STRETCHES_APART_NS);
    own == other && detailed.own_harms().any(|harm| near.touches(harm.since_ns, harm.until_ns))
}
