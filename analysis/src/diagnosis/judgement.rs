//! The one judgement that `diagnose`, `report`, `neighbours` and `explain` all give.

use super::cause::Listed;
use super::focus::{self, Focus};
use super::incident::Incident;
use super::pass::{Observed, Pass};
use super::ranking::{self, Ranked};
use super::{jobs, merge, rivals};
use crate::contention::Baselines;
use crate::engine::Engine;
use crate::error::Error;
use crate::model::filter::{Filter, Level};
use crate::model::recording::Recording;
use crate::model::recording::stack::Stacks;
use crate::model::selection::Selection;
use crate::time::Period;

pub struct Judgement {
    /// Over the period and the time around it.
    pub engine: Engine,
    pub stacks: Stacks,
    pub window_ns: i64,
    pub has_measured_io: bool,
    /// Without its harms.
    pub observed: Observed,
    /// The most important first.
    pub ranked: Vec<Ranked>,
}

/// What is asked of a recording.
pub struct Question<'a> {
    pub causes: &'a [Listed],
    pub selection: &'a Selection,
    pub filter: Filter,
    pub period: Period,
    pub focus: Focus,
}

impl<'a> Question<'a> {
    pub fn new(
        causes: &'a [Listed],
        asked: &Engine,
        selection: &'a Selection,
        focus: Focus,
    ) -> Result<Self, Error> {
        let (filter, period) = (asked.filter(selection, Level::Above)?, asked.recording.period);
        Ok(Self { causes, selection, filter, period, focus })
    }

    /// From the events. `reaches_ns` are how far around the period to look, each only if the one
    /// before found nothing.
    pub fn judge(&self, asked: &Engine, reaches_ns: &[i64]) -> Result<Judgement, Error> {
        let around = |reach_ns| {
            Ok::<_, Error>(focus::surroundings(asked, reach_ns)?.unwrap_or_else(|| asked.clone()))
        };
        let over =
            |engine: Engine| self.judge_over(&engine, &engine.recording, engine.baselines.get()?);
        let mut judgement = over(around(reaches_ns[0])?)?;
        for &reach_ns in &reaches_ns[1..] {
            if judgement.ranked.is_empty() {
                let wider = around(reach_ns)?;
                if wider.recording.units.len() > judgement.engine.recording.units.len() {
                    judgement = over(wider)?;
                }
            }
        }
        Ok(judgement)
    }

    /// `recording` is the engine's, or a part of that.
    pub fn judge_over(
        &self,
        engine: &Engine,
        recording: &Recording,
        baselines: &Baselines,
    ) -> Result<Judgement, Error> {
        let Self { causes, selection, ref filter, period, focus } = *self;
        let (stacks, window_ns) = (Stacks::of(recording), baselines.window_ns);
        let directory = engine.recording.directory();
        let pass = Pass {
            causes,
            recording,
            baselines,
            stacks: &stacks,
            selection,
            directory,
            asked: period,
        };
        let mut observed = pass.run()?;

        // The filters come last, so that they change neither what explains what nor the order.
        jobs::join(&mut observed);
        let incidents = merge::incidents(&mut observed, &stacks, window_ns);
        let narrow =
            |one: &mut Incident| one.narrow_to(selection, directory) && focus.narrow(one, period);
        let incidents = rivals::join(incidents, &stacks).into_iter();
        let incidents = incidents.filter_map(|one| one.narrowed(&narrow)).collect();
        let mut ranked = ranking::rank(incidents, &observed.parties);
        ranked.retain(|one| one.incident.is_within(selection, filter));
        ranked.iter_mut().for_each(|one| one.incident.set_bulk_victims_aside(&observed.parties));
        let (engine, has_measured_io) = (engine.clone(), !baselines.has_measured_nothing());
        Ok(Judgement { engine, stacks, window_ns, has_measured_io, observed, ranked })
    }
}
