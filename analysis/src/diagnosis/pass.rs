//! The pass over the segments that collects every harm.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use iorec_segment::ReadError;

use super::cause::{Cause, Listed};
use super::followed::Followed;
use super::harm::{Harm, Harms, Suspect};
use super::inputs::{
    SegmentData, UncontendedLatency, each_call, each_disk_waits, each_hold, shares_matter, stalls,
};
use super::parties::Parties;
use crate::contention::Baselines;
use crate::error::Error;
use crate::model::recording::stack::Stacks;
use crate::model::recording::{Directory, DiskName, Recording, WorkUnit};
use crate::model::selection::Selection;
use crate::time::Period;

/// By disk and cgroup, the waits of the chosen victims, as `blame` counts them.
pub type Waited = BTreeMap<(DiskName, Option<String>), i64>;

/// What the pass found, with `H` for the harms of a cause.
pub struct Observed<H = BTreeMap<Suspect, Vec<Harm>>> {
    /// In the order of the list.
    pub causes: Vec<(Box<dyn Cause>, H)>,
    pub uncontended: UncontendedLatency,
    pub parties: Parties,
    pub waited_ns: Waited,
    pub followed: Followed,
}

pub struct Pass<'a> {
    pub causes: &'a [Listed],
    pub recording: &'a Recording,
    pub baselines: &'a Baselines,
    pub stacks: &'a Stacks,
    pub selection: &'a Selection,
    pub directory: &'a Directory,
    /// The part of the recording's period that was asked about.
    pub asked: Period,
}

impl Pass<'_> {
    pub fn run(&self) -> Result<Observed, Error> {
        let mut all: Observed = self.nothing(BTreeMap::new);
        let (allowed, held) = (self.recording.environment.memory_bytes, AtomicU64::new(0));
        let is_full = || held.load(Relaxed) > allowed;
        let fold = |next: Observed<Harms>| {
            let causes = self.causes.iter().zip(&mut all.causes).zip(next.causes);
            let mut named = BTreeSet::new();
            for ((listed, (cause, all_harms)), (next_cause, harms)) in causes {
                (listed.merge)(&mut **cause, next_cause);
                for (suspect, harms) in
                    harms.finish(|victim| self.selection.selects(victim, self.directory))
                {
                    held.fetch_add(harms.iter().map(Harm::bytes_held).sum(), Relaxed);
                    for owner in harms.iter().flat_map(|it| it.process.iter().chain([&it.victim])) {
                        if !named.contains(owner) {
                            named.insert(owner.clone());
                        }
                    }
                    all_harms.entry(suspect).or_default().extend(harms);
                }
            }
            all.parties.merge(next.parties, &named);
            all.uncontended.merge(next.uncontended);
            for (key, ns) in next.waited_ns {
                *all.waited_ns.entry(key).or_default() += ns;
            }
            all.followed.merge(next.followed);
        };
        let read = |unit: &WorkUnit| match is_full() {
            true => Ok(self.nothing(|| Harms::new(self.baselines.window_ns))),
            false => self.read(unit),
        };
        self.recording.each_unit(&self.recording.units, read, fold)?;
        if is_full() { Err(Error::HarmsBeyondMemory { allowed }) } else { Ok(all) }
    }

    fn nothing<H>(&self, no_harms: impl Fn() -> H) -> Observed<H> {
        Observed {
            causes: self.causes.iter().map(|listed| ((listed.new)(), no_harms())).collect(),
            uncontended: UncontendedLatency::default(),
            parties: Parties::default(),
            waited_ns: Waited::new(),
            followed: Followed::default(),
        }
    }

    fn read(&self, unit: &WorkUnit) -> Result<Observed<Harms>, ReadError> {
        let (baselines, period) = (self.baselines, self.recording.period);
        let mut observed = self.nothing(|| Harms::new(baselines.window_ns));
        let Observed { causes, uncontended, parties, waited_ns, followed } = &mut observed;
        let traffic = baselines.traffic_of(unit)?;
        *parties = Parties::of(&traffic);
        let segment = SegmentData::read(unit, &traffic, baselines, self.stacks, period)?;
        causes.iter_mut().for_each(|(cause, _)| cause.prepare(&segment));

        for disk in traffic.disks.iter().filter(|disk| !disk.is_idle()) {
            followed.count(disk);
            let mut by_party_ns = vec![0; disk.parties.all.len()];
            each_disk_waits(disk, baselines, period, shares_matter, uncontended, |at_disk| {
                offer(causes, |cause, harms| cause.claim_disk_waits(at_disk, harms));
                let waits = at_disk.waits;
                if self.asked.touches(waits.since_ns, waits.until_ns) {
                    by_party_ns[waits.victim] += waits.by_stage_ns.iter().sum::<i64>();
                }
            });
            for (party, ns) in disk.parties.all.iter().zip(by_party_ns) {
                if self.selection.selects(&party.owner, self.directory) {
                    let key = (disk.name.clone(), party.owner.cgroup.clone());
                    *waited_ns.entry(key).or_default() += ns;
                }
            }
        }

        each_hold(&segment, |hold| offer(causes, |cause, harms| cause.claim_hold(hold, harms)));
        for stall in stalls(&segment) {
            offer(causes, |cause, harms| cause.claim_stall(&stall, harms));
        }
        causes.iter_mut().try_for_each(|(cause, harms)| cause.detect(&segment, harms))?;
        // The calls need the memory.
        drop(segment);

        each_call(unit, &traffic, baselines, self.stacks, period, |call| {
            causes.iter_mut().for_each(|(cause, harms)| cause.observe_call(call, harms));
            if !call.context.waits_for_everyone() {
                offer(causes, |cause, harms| cause.claim_call(call, harms));
            }
        })?;
        Ok(observed)
    }
}

/// Goes down the list until a cause claims what is offered.
pub fn offer(
    causes: &mut [(Box<dyn Cause>, Harms)],
    mut claims: impl FnMut(&mut dyn Cause, &mut Harms) -> bool,
) {
    for (cause, harms) in causes {
        if claims(&mut **cause, harms) {
            break;
        }
    }
}
