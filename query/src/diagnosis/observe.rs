//! The pass over the segments that collects every harm.

use std::collections::{BTreeMap, BTreeSet};

use iorec_segment::ReadError;

use super::calls::CacheRange;
use super::harm::{Harm, Harms, Subject};
use crate::contention::{DiskName, Norms, Owner, Traffic};
use crate::link::explain_calls;
use crate::recording::names::{NamedContext, Names};
use crate::recording::stack::Stacks;
use crate::recording::{Recording, Unit, each_unit};
use crate::time::Period;

/// The reads of one cgroup on one disk.
pub type Reader = (DiskName, Option<String>);

/// By disk and cgroup, the waits of the chosen victims, as `blame` counts them.
pub type Waited = BTreeMap<(DiskName, Option<String>), i64>;

/// The harms, and what the same victims met at other times.
pub struct Found<H> {
    pub harms: H,
    /// A group's best mean latency with nobody else in its way.
    pub calm_ns: BTreeMap<(DiskName, Owner), f64>,
    pub waited_ns: Waited,
    pub cache: BTreeMap<Reader, CacheRange>,
    /// Those whose misses were not a file being read from end to end.
    pub scattered: BTreeSet<Reader>,
}

pub type Observed = Found<BTreeMap<Subject, Vec<Harm>>>;

impl<H> Found<H> {
    pub fn new(harms: H) -> Self {
        Self {
            harms,
            calm_ns: BTreeMap::new(),
            waited_ns: Waited::new(),
            cache: BTreeMap::new(),
            scattered: BTreeSet::new(),
        }
    }
}

pub struct Observer<'a> {
    pub norms: &'a Norms,
    pub stacks: &'a Stacks,
    pub period: Period,
    pub found: Found<Harms>,
}

impl Observer<'_> {
    pub fn disk_of(names: &Names, context: &NamedContext) -> DiskName {
        DiskName { host: names.host.clone(), device: context.device.clone() }
    }

    fn read(
        mut self,
        unit: &Unit,
        is_chosen: impl Fn(&Owner) -> bool,
    ) -> Result<Found<Harms>, ReadError> {
        let traffic = Traffic::read(unit, true)?;
        for disk in &traffic.disks {
            let Some(context) = disk.any_context() else { continue };
            let name = Self::disk_of(&traffic.names, traffic.names.context(context));
            for (party, ns) in disk.parties.all.iter().zip(self.at_disk(disk)) {
                if is_chosen(&party.owner) {
                    let key = (name.clone(), party.owner.cgroup.clone());
                    *self.found.waited_ns.entry(key).or_default() += ns;
                }
            }
            self.faults(disk);
        }
        self.throttles(&traffic, unit.activity(&traffic.names)?);
        self.calls(&traffic, explain_calls(unit, &traffic.names)?);
        self.cache(&traffic.names, &unit.activity(&traffic.names)?);
        Ok(self.found)
    }
}

pub fn observe(
    recording: &Recording,
    norms: &Norms,
    stacks: &Stacks,
    is_chosen: impl Fn(&Owner) -> bool + Sync,
) -> Result<Observed, ReadError> {
    let mut all = Observed::new(BTreeMap::new());
    let read = |unit: &Unit| {
        let found = Found::new(Harms::new(norms.window_ns));
        Observer { norms, stacks, period: recording.period, found }.read(unit, &is_chosen)
    };
    each_unit(&recording.units, read, |found| {
        for (subject, harms) in found.harms.finish(&is_chosen) {
            all.harms.entry(subject).or_default().extend(harms);
        }
        for (key, ns) in found.calm_ns {
            all.calm_ns.entry(key).and_modify(|best| *best = best.min(ns)).or_insert(ns);
        }
        for (key, ns) in found.waited_ns {
            *all.waited_ns.entry(key).or_default() += ns;
        }
        for (key, range) in found.cache {
            all.cache.entry(key).and_modify(|known| known.add(range)).or_insert(range);
        }
        all.scattered.extend(found.scattered);
    })?;
    Ok(all)
}
