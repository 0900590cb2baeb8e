//! The one pass after the diagnosis: who waited for whom, with the charts' sums on the way.

use std::collections::BTreeSet;

use super::charged::{Charged, Question};
use super::tally::{Plan, Tally};
use super::victims::Victim;
use crate::contention::{KeptIos, Traffic};
use crate::engine::Engine;
use crate::engine::tables::warn_as_blame_does;
use crate::error::Error;
use crate::model::recording::WorkUnit;
use crate::model::recording::names::Names;

/// There are no victims if their shares take a query, which can spill them.
pub fn read(
    engine: &Engine,
    question: &Question,
    plan: Option<&Plan>,
) -> Result<(Option<Vec<Victim>>, Option<Tally>), Error> {
    let (recording, baselines) = (&*engine.recording, engine.baselines.get()?);
    if recording.is_thinned {
        return Ok((None, None));
    }
    warn_as_blame_does(recording);
    let hosts = BTreeSet::from_iter(question.disks.shown.iter().map(|disk| &*disk.name.host));
    let units = recording.units.iter().filter(|unit| hosts.contains(unit.segment.host()));
    let read = |unit: &WorkUnit| {
        let (names, kept) = (Names::read(&unit.segment)?, KeptIos::ForCgroups(&question.cgroups));
        let mut counter = plan.map(|plan| plan.counter(unit, &names));
        let mut counting = counter.as_mut().and_then(|counter| counter.as_mut().ok());
        let mut disks = Traffic::disks_beside(
            (unit, &names),
            kept,
            recording.period,
            #[inline(always)]
            |io| {
                if let Some(counter) = &mut counting {
                    counter.add(io);
                }
            },
        )?;
        baselines.add_burst_writers(&mut disks);
        let shared =
            disks.into_iter().filter_map(|it| question.share_out(it, baselines, recording));
        Ok((Vec::from_iter(shared), counter.map(|counter| Ok(counter?.finish()))))
    };
    let (mut charged, mut tally) = (Some(Charged::default()), plan.map(|plan| Ok(plan.nothing())));
    recording.each_unit(&Vec::from_iter(units.cloned()), read, |(disks, next)| {
        charged.take_if(|all| {
            disks.into_iter().for_each(|disk| all.add(disk));
            all.bytes_held() > recording.environment.memory_bytes / 2
        });
        if let (Some(plan), Some(all), Some(next)) = (plan, &mut tally, next) {
            plan.fold(all, next);
        }
    })?;
    Ok((charged.map(|all| all.into_victims(question.disks)), tally.transpose()?))
}
