//! A whole segment.

use iorec_schema::activity::Throttle;
use iorec_segment::ReadError;

use crate::contention::{Baselines, Traffic};
use crate::diagnosis::thresholds::EVICTION_FELT_NS;
use crate::model::readings::Readings;
use crate::model::recording::WorkUnit;
use crate::model::recording::stack::Stacks;
use crate::model::sampled::Sampled;
use crate::model::waits::Sleeps;
use crate::time::Period;

pub struct SegmentData<'a> {
    /// For tables that only one cause reads.
    pub unit: &'a WorkUnit,
    /// All of the segment's I/Os, also outside the period.
    pub traffic: &'a Traffic,
    /// Those that began in the period, in order, without the recorder's own.
    pub throttles: Vec<Sampled<Throttle>>,
    pub readings: Readings,
    pub sleeps: Sleeps,
    pub baselines: &'a Baselines,
    pub stacks: &'a Stacks,
    pub period: Period,
}

impl<'a> SegmentData<'a> {
    pub fn is_thinned(&self) -> bool {
        self.unit.segment.is_thinned()
    }

    pub fn read(
        unit: &'a WorkUnit,
        traffic: &'a Traffic,
        baselines: &'a Baselines,
        stacks: &'a Stacks,
        period: Period,
    ) -> Result<Self, ReadError> {
        let names = &traffic.names;
        let mut throttles = unit.sampled::<Throttle>(names)?;
        throttles.retain(|throttle| {
            !names.context(throttle.context as u32).is_of_recorder()
                && period.contains(throttle.ts_ns + names.wall_drift_ns)
        });
        throttles.sort_by_key(|throttle| throttle.ts_ns);
        let readings = Readings::around(unit, unit.segment.oldest_open_ns() - EVICTION_FELT_NS)?;
        let sleeps = Sleeps::read(unit, names)?;
        Ok(Self { unit, traffic, throttles, readings, sleeps, baselines, stacks, period })
    }
}
