//! The pass over the segments that collects every harm.

use std::collections::BTreeMap;

use iorec_segment::ReadError;

use super::cause::{Cause, Listed};
use super::harm::{Harm, Harms, Suspect};
use super::inputs::{
    SegmentData, UncontendedLatency, each_call, each_disk_waits, each_hold, shares_matter,
};
use crate::contention::{Baselines, Traffic};
use crate::model::recording::stack::Stacks;
use crate::model::recording::{DiskName, Recording, WorkUnit};
use crate::model::selection::Selection;

/// By disk and cgroup, the waits of the chosen victims, as `blame` counts them.
pub type Waited = BTreeMap<(DiskName, Option<String>), i64>;

/// What the pass found, with `H` for the harms of a cause.
pub struct Observed<H = BTreeMap<Suspect, Vec<Harm>>> {
    /// In the order of the list.
    pub causes: Vec<(Box<dyn Cause>, H)>,
    pub uncontended: UncontendedLatency,
    pub waited_ns: Waited,
}

pub struct Pass<'a> {
    pub causes: &'a [Listed],
    pub recording: &'a Recording,
    pub baselines: &'a Baselines,
    pub stacks: &'a Stacks,
    pub selection: &'a Selection,
}

impl Pass<'_> {
    pub fn run(&self) -> Result<Observed, ReadError> {
        let mut all: Observed = self.nothing(BTreeMap::new);
        let fold = |next: Observed<Harms>| {
            let causes = self.causes.iter().zip(&mut all.causes).zip(next.causes);
            for ((listed, (cause, all_harms)), (next_cause, harms)) in causes {
                (listed.merge)(&mut **cause, next_cause);
                for (suspect, harms) in harms.finish(|victim| self.selection.selects(victim)) {
                    all_harms.entry(suspect).or_default().extend(harms);
                }
            }
            all.uncontended.merge(next.uncontended);
            for (key, ns) in next.waited_ns {
                *all.waited_ns.entry(key).or_default() += ns;
            }
        };
        self.recording.each_unit(&self.recording.units, |unit| self.read(unit), fold)?;
        Ok(all)
    }

    fn nothing<H>(&self, no_harms: impl Fn() -> H) -> Observed<H> {
        Observed {
            causes: self.causes.iter().map(|listed| ((listed.new)(), no_harms())).collect(),
            uncontended: UncontendedLatency::default(),
            waited_ns: Waited::new(),
        }
    }

    fn read(&self, unit: &WorkUnit) -> Result<Observed<Harms>, ReadError> {
        let (baselines, period) = (self.baselines, self.recording.period);
        let mut observed = self.nothing(|| Harms::new(baselines.window_ns));
        let Observed { causes, uncontended, waited_ns } = &mut observed;
        let traffic = Traffic::read(unit, true)?;

        for disk in traffic.disks.iter().filter(|disk| !disk.ios.is_empty()) {
            let mut by_party_ns = vec![0; disk.parties.all.len()];
            each_disk_waits(disk, baselines, period, shares_matter, uncontended, |at_disk| {
                offer(causes, |cause, harms| cause.claim_disk_waits(at_disk, harms));
                by_party_ns[at_disk.waits.victim] += at_disk.waits.by_stage_ns.iter().sum::<i64>();
            });
            for (party, ns) in disk.parties.all.iter().zip(by_party_ns) {
                if self.selection.selects(&party.owner) {
                    let key = (disk.name.clone(), party.owner.cgroup.clone());
                    *waited_ns.entry(key).or_default() += ns;
                }
            }
        }

        let segment = SegmentData::read(unit, &traffic, baselines, period)?;
        each_hold(&segment, |hold| offer(causes, |cause, harms| cause.claim_hold(hold, harms)));
        causes.iter_mut().try_for_each(|(cause, harms)| cause.detect(&segment, harms))?;
        // The calls need the memory.
        drop(segment);

        each_call(unit, &traffic, baselines, self.stacks, period, |call| {
            offer(causes, |cause, harms| cause.claim_call(call, harms));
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
