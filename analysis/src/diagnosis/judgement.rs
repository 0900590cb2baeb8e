//! The one judgement that `diagnose`, `report`, `neighbours` and `explain` all give.

use super::cause::Listed;
use super::focus::{self, Focus};
use super::pass::{Observed, Pass};
use super::ranking::{self, Ranked};
use super::{jobs, merge, rivals};
use crate::engine::Engine;
use crate::error::Error;
use crate::model::filter::Level;
use crate::model::recording::stack::Stacks;
use crate::model::selection::Selection;

pub struct Judgement {
    /// Over the period and the time around it.
    pub engine: Engine,
    pub stacks: Stacks,
    /// Without its harms.
    pub observed: Observed,
    /// The most important first.
    pub ranked: Vec<Ranked>,
}

/// `reaches_ns` are how far around the period to look, each only if the one before found nothing.
pub fn judge(
    causes: &[Listed],
    asked: &Engine,
    selection: &Selection,
    focus: Focus,
    reaches_ns: &[i64],
) -> Result<Judgement, Error> {
    let around = |reach_ns| {
        Ok::<_, Error>(focus::surroundings(asked, reach_ns)?.unwrap_or_else(|| asked.clone()))
    };
    let mut judgement = judge_over(around(reaches_ns[0])?, causes, asked, selection, focus)?;
    for &reach_ns in &reaches_ns[1..] {
        if judgement.ranked.is_empty() {
            let wider = around(reach_ns)?;
            if wider.recording.units.len() > judgement.engine.recording.units.len() {
                judgement = judge_over(wider, causes, asked, selection, focus)?;
            }
        }
    }
    Ok(judgement)
}

fn judge_over(
    engine: Engine,
    causes: &[Listed],
    asked: &Engine,
    selection: &Selection,
    focus: Focus,
) -> Result<Judgement, Error> {
    let (filter, period) = (asked.filter(selection, Level::Above)?, asked.recording.period);
    let (recording, baselines) = (&*engine.recording, engine.baselines.get()?);
    let stacks = Stacks::of(recording);
    let pass = Pass { causes, recording, baselines, stacks: &stacks, selection, asked: period };
    let mut observed = pass.run()?;

    // The filters come last, so that they change neither what explains what nor the order.
    jobs::join(&mut observed);
    let incidents = merge::incidents(&mut observed, &stacks, baselines.window_ns);
    let mut incidents = rivals::join(incidents, &stacks);
    incidents.retain_mut(|one| one.narrow_to(selection) && focus.narrow(one, period));
    let mut ranked = ranking::rank(incidents, &observed.parties);
    ranked.retain(|one| one.incident.is_within(selection, &filter));
    ranked.iter_mut().for_each(|one| one.incident.set_bulk_victims_aside(&observed.parties));
    Ok(Judgement { engine, stacks, observed, ranked })
}
