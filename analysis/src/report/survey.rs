//! Who sent how much and, if there is no finding, the usual latency.

use std::sync::Arc;

use iorec_schema::lack;
use serde_json::Value;

use super::disks::Disks;
use super::health;
use super::owners::Owners;
use super::source::Source;
use crate::contention::{KeptIos, Traffic};
use crate::engine::tables::{InMemory, IoSum, Shape};
use crate::engine::{Answer, Engine};
use crate::error::Error;
use crate::model::recording::WorkUnit;
use crate::model::recording::names::Names;

/// Its columns, with room for long names.
const BYTES_PER_SUM: u64 = 512;

/// Takes the pass that learns what is usual, and adds up `io_sums` on the way. `None` if that pass is not
/// to be had, or they are too many.
pub fn sum_while_learning(engine: &Engine) -> Result<Option<InMemory>, Error> {
    let recording = &engine.recording;
    if !Arc::ptr_eq(recording, &engine.baselines.recording)
        || recording.is_thinned
        || recording.require(lack::TIMES, "a diagnosis").is_err()
    {
        return Ok(None);
    }
    let shape = Shape::<IoSum>::new(engine.zone());
    let read = |unit: &WorkUnit| {
        let names = Names::read(&unit.segment)?;
        let mut sums = IoSum::none_of_each(&names);
        let disks = Traffic::disks_beside(
            (unit, &names),
            KeptIos::None,
            recording.period,
            #[inline(always)]
            |io| sums[io.extent.context as usize].add(io),
        )?;
        sums.retain(IoSum::has_any);
        Ok((disks, shape.piece(&sums, &names)))
    };
    let (mut table, most) =
        (Some(shape.table()), recording.environment.memory_bytes / 4 / BYTES_PER_SUM);
    // Without them, the scan gives the same answer or error.
    let is_learnt_now = engine.baselines.learn_beside(read, |piece| {
        table.take_if(|it| piece.and_then(|piece| it.add(piece)).is_err() || it.rows as u64 > most);
    })?;
    Ok(table.filter(|_| is_learnt_now))
}

pub async fn read(
    source: &Source<'_>,
    owners: &Owners,
    sums: Option<InMemory>,
    wants_usual: bool,
) -> Result<(Answer, Value), Error> {
    let (engine, has_timeline) = (source.engine, source.timeline.is_some());
    let senders = |from_sums| Disks::query(source, owners, from_sums);
    let usual_sql = health::usual_sql(&engine.recording, &source.filter.every_layer());
    let senders = match sums {
        _ if has_timeline => engine.answer(&senders(false)).await?,
        Some(sums) => engine.answer_in_memory(sums, &senders(true)).await?,
        None if wants_usual => {
            let (senders, usual) = engine.answer_both(&senders(false), &usual_sql).await?;
            return Ok((senders, health::usual(&usual, &usual_sql)?));
        }
        None => engine.answer_from_sums(&senders(true)).await?,
    };
    if !wants_usual {
        return Ok((senders, Value::Null));
    }
    Ok((senders, health::usual(&engine.answer(&usual_sql).await?, &usual_sql)?))
}
