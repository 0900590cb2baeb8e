//! Who freed the blocks that the kernel discards on its own.

use std::collections::BTreeMap;

use iorec_schema::activity::{CallCount, FileCall};
use iorec_segment::ReadError;

use crate::diagnosis::thresholds::{DISCARDS_FOLLOW_NS, MAIN_DELETER_SHARE};
use crate::model::owner::Owner;
use crate::model::recording::names::{NamedContext, Names};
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

#[derive(Default)]
pub struct Deleters {
    /// Those that took long enough to have a row, which names the process.
    calls: Vec<Deletion>,
    /// All of them, by cgroup.
    counts: Vec<Deletion>,
}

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
        let deletion = |context: i64, ts_ns: i64, ns: i64| {
            let context: &NamedContext = names.context(context as u32);
            let frees = FREEING_CALLS.contains(&context.row.op.as_str());
            (frees && !context.is_of_recorder()).then(|| Deletion {
                ts_ns: ts_ns + names.wall_drift_ns,
                ns,
                owner: Owner::of(context),
                disks: beneath(&context.device, &segment.devices)
                    .into_iter()
                    .map(Into::into)
                    .collect(),
            })
        };
        for call in segment.files.activity::<FileCall>(names.contexts.len())? {
            let ns = call.dur_ns.or(call.open_ns).unwrap_or(0);
            self.calls.extend(deletion(call.context, call.ts_ns, ns));
        }
        for row in segment.files.activity::<CallCount>(names.contexts.len())? {
            self.counts.extend(deletion(
                row.context,
                row.ts_ns,
                row.count.saturating_mul(row.le_ns),
            ));
        }
        Ok(())
    }

    /// Whoever did most of the freeing on the disk shortly before that time, if anyone did.
    pub fn main_one(&self, disk: &str, until_ns: i64) -> Option<Owner> {
        let is_near = |one: &&Deletion| {
            (until_ns - DISCARDS_FOLLOW_NS..=until_ns).contains(&one.ts_ns)
                && one.disks.iter().any(|name| name == disk)
        };
        let group = main_one(self.counts.iter().filter(is_near), Owner::clone);
        let calls = self.calls.iter().filter(is_near);
        let calls =
            calls.filter(|one| group.as_ref().is_none_or(|it| it.cgroup == one.owner.cgroup));
        // Each file may have been removed by a process of its own.
        let process = main_one(calls.clone(), Owner::clone).or(main_one(calls, Owner::group));
        process.or(group).filter(Owner::is_known)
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
