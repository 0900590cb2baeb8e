//! Who waited for whom, with the judgement's verdict on each pair.

use std::collections::BTreeSet;

use iorec_schema::lack;

use super::causes;
use super::focus::Focus;
use super::judgement::{Judgement, Question};
use super::profile::Blames;
use super::ranking::Ranked;
use super::thresholds::REACHES_NS;
use crate::analyses::bearing;
use crate::analyses::neighbours::{self, Blamed, Neighbours, Options, PartyKind};
use crate::engine::Engine;
use crate::error::Error;
use crate::model::owner::Relation;
use crate::model::selection::Selection;
use crate::time::Period;

pub struct Verdicts {
    pub found: Neighbours,
    /// From when they count, if the waits that are blamed all began before the period.
    pub earlier_start_ns: Option<i64>,
}

pub async fn judge_neighbours(
    engine: &Engine,
    selection: &Selection,
    by: Option<PartyKind>,
    limit: u32,
) -> Result<Verdicts, Error> {
    engine.recording.require(lack::TIMES, "who waited for whom")?;
    // Nobody waits for some operations, such as writeback.
    engine.recording.require(lack::EXTENTS, "who waited for whom")?;
    engine.recording.warn_of_lacks(bearing::ON_BLAME);
    let Judgement { ranked, .. } =
        Question::new(causes::ALL, engine, selection, Focus::Within)?.judge(engine, &REACHES_NS)?;
    let (blamed, since_ns) = blamed(&ranked);
    let options = Options { by, limit, blamed };
    let found = neighbours::find(engine, selection, &options).await?;

    // A finding has the waits that were under way in the period, and `blame` only those that began in it.
    let period = engine.recording.period;
    if since_ns < period.start_ns
        && !found.has_culprit()?
        && let Some(wider) = engine.recording.widened(Period { start_ns: since_ns, ..period })?
    {
        let found = neighbours::find(&Engine::over_copy(wider)?, selection, &options).await?;
        if found.has_culprit()? {
            return Ok(Verdicts { found, earlier_start_ns: Some(since_ns) });
        }
    }
    Ok(Verdicts { found, earlier_start_ns: None })
}

/// Each victim with each process that a finding blames for its waits, and when the first wait began.
fn blamed(ranked: &[Ranked]) -> (BTreeSet<Blamed>, i64) {
    let (mut all, mut since_ns) = (BTreeSet::new(), i64::MAX);
    for Ranked { incident, .. } in ranked {
        let culprit = incident.suspect.culprit.as_ref();
        let Some(culprit) = culprit.filter(|_| incident.profile.blames == Blames::Aggressor) else {
            continue;
        };
        since_ns = incident.harms().map(|harm| harm.since_ns).fold(since_ns, i64::min);
        // A harm names only the heaviest of the culprit's processes in its window.
        let level = if culprit.pid.is_some() { Relation::Process } else { Relation::Name };
        let pairs = incident.harms().filter_map(|it| Some((&it.victim, it.process.as_ref()?)));
        for (victim, process) in BTreeSet::from_iter(pairs) {
            let disks =
                incident.suspect.scope.device().into_iter().chain(&incident.symptom_devices);
            all.extend(disks.map(|disk| Blamed {
                disk: disk.clone(),
                victim: victim.clone(),
                culprit: process.at(level),
            }));
        }
    }
    (all, since_ns)
}
