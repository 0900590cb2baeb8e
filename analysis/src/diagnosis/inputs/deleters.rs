//! Who freed the blocks that the kernel discards on its own.

use std::collections::BTreeMap;

use iorec_schema::activity::FileCall;
use iorec_segment::ReadError;

use crate::diagnosis::thresholds::{DISCARDS_FOLLOW_NS, MAIN_DELETER_SHARE};
use crate::model::owner::Owner;
use crate::model::recording::names::Names;
use crate::model::recording::stack::beneath;
use crate::model::recording::{Segment, WorkUnit};

/// The file operations that free or discard blocks.
pub const FREEING_CALLS: [&str; 4] = ["unlink", "truncate", "trim", "discard"];

struct Deletion {
    ts_ns: i64,
    /// The time in the calls stands for the blocks that they freed.
    ns: i64,
    owner: Owner,
    disks: Vec<String>,
}

/// Of the calls, only those that took long enough to have a row.
#[derive(Default)]
pub struct Deleters(Vec<Deletion>);

impl Deleters {
    /// Those of the segment, and of the time before it that discards can lag.
    pub fn read(unit: &WorkUnit) -> Result<Self, ReadError> {
        let since_ns = unit.segment.period().start_ns - DISCARDS_FOLLOW_NS;
        let earlier = unit.earlier().take_while(|segment| segment.period().end_ns > since_ns);
        let mut all = Self::default();
        [&*unit.segment].into_iter().chain(earlier).try_for_each(|segment| all.add(segment))?;
        Ok(all)
    }

    fn add(&mut self, segment: &Segment) -> Result<(), ReadError> {
        let names = Names::read(segment)?;
        for call in segment.sampled::<FileCall>(names.contexts.len())? {
            let context = names.context(call.context as u32);
            if FREEING_CALLS.contains(&context.row.op.as_str()) && !context.is_of_recorder() {
                let disks = beneath(&context.device, &segment.devices).into_iter();
                let all_ns = call.sample.as_ref().map(|sample| sample.total_ns);
                self.0.push(Deletion {
                    ts_ns: call.ts_ns + names.wall_drift_ns,
                    ns: all_ns.or(call.dur_ns).or(call.open_ns).unwrap_or(0),
                    owner: Owner::of(context),
                    disks: disks.map(Into::into).collect(),
                });
            }
        }
        Ok(())
    }

    /// Whoever did most of the freeing on the disk shortly before that time, if anyone did.
    pub fn main_one(&self, disk: &str, until_ns: i64) -> Option<Owner> {
        let near = self.0.iter().filter(|one| {
            (until_ns - DISCARDS_FOLLOW_NS..=until_ns).contains(&one.ts_ns)
                && one.disks.iter().any(|name| name == disk)
        });
        // Each file may have been removed by a process of its own.
        main_one(near.clone(), Owner::clone).or_else(|| main_one(near, Owner::group))
    }
}

fn main_one<'a>(
    deletions: impl Iterator<Item = &'a Deletion>,
    key: fn(&Owner) -> Owner,
) -> Option<Owner> {
    let mut sums = BTreeMap::<Owner, f64>::new();
    deletions.for_each(|one| *sums.entry(key(&one.owner)).or_default() += one.ns as f64);
    let all_ns: f64 = sums.values().sum();
    sums.into_iter().find(|&(_, ns)| ns >= MAIN_DELETER_SHARE * all_ns).map(|(owner, _)| owner)
}
