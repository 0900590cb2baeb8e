//! Each I/O that a throttle of the block layer held.

use iorec_schema::activity::{Throttle, throttle_kind};
use iorec_schema::operation::{self, flag};
use rustc_hash::FxHashMap;

use super::segment::SegmentData;
use crate::contention::{IntervalUnion, Io, Role};
use crate::diagnosis::harm::Harm;
use crate::diagnosis::scope::Scope;
use crate::diagnosis::thresholds::IO_MAX_SLICE_NS;
use crate::model::owner::Owner;
use crate::model::recording::names::{NamedContext, Names};

pub struct Hold<'a, 'names> {
    /// One of [`throttle_kind`].
    pub kind: &'names str,
    pub role: Role,
    throttle: &'a Throttle,
    io: Option<&'a Io>,
    context: &'names NamedContext,
    names: &'names Names,
    counted: &'a mut Counted<'names>,
}

/// The time that harms have taken so far.
#[derive(Default)]
struct Counted<'names> {
    by_thread: FxHashMap<Option<i64>, IntervalUnion>,
    /// By cgroup, the last release whose wait was not measured.
    released_ns: FxHashMap<Option<&'names str>, i64>,
}

impl Hold<'_, '_> {
    pub fn scope(&self) -> Scope {
        Scope::of(self.names, self.context)
    }

    /// Whether its I/O is a write without the flags that mark a direct one. A mirror drops them.
    pub fn is_of_plain_write(&self) -> bool {
        const DIRECT: i64 = flag::SYNC | flag::IDLE;
        let row = self.io.map(|io| &self.names.context(io.context).row);
        row.is_some_and(|row| row.op == operation::WRITE && row.flags & DIRECT != DIRECT)
    }

    /// The hold as a harm. Its thread's time is then counted, so a hold is taken only once.
    pub fn take(&mut self) -> Harm {
        let (throttle, context) = (self.throttle, self.context);
        let mut since_ns = throttle.ts_ns + self.names.wall_drift_ns;
        let measured_ns = throttle.dur_ns.or(throttle.open_ns);
        // Where only releases show, the limit was binding since the last one.
        let length_ns = measured_ns.unwrap_or_else(|| {
            let last_ns = self.counted.released_ns.insert(context.cgroup(), since_ns);
            let length_ns = (since_ns - last_ns.unwrap_or(since_ns)).min(IO_MAX_SLICE_NS);
            since_ns -= length_ns;
            length_ns
        });
        let thread = self.counted.by_thread.entry(context.row.tid).or_default();
        let blocked_ns =
            if self.role.is_awaited() { thread.add(since_ns, since_ns + length_ns) } else { 0 };
        let victim = Owner::of(context);
        Harm {
            process: Some(victim.clone()),
            blocked_ns: blocked_ns as f64,
            total_ns: (length_ns + self.io.map_or(0, Io::latency_ns)) as f64,
            is_estimate: measured_ns.is_none(),
            ..Harm::of_wait(victim, since_ns, length_ns)
        }
    }
}

/// Visits them in order of time.
pub fn each_hold(segment: &SegmentData, mut visit: impl FnMut(&mut Hold)) {
    let names = &segment.traffic.names;
    let context_of = |throttle: &Throttle| names.context(throttle.context as u32);
    let holds = segment.throttles.iter();
    let holds = holds.filter(|throttle| context_of(throttle).row.op != throttle_kind::DIRTY);
    let id_of = |throttle: &Throttle| throttle.io_row.map(|row| names.id_base + row);

    let mut ios: FxHashMap<i64, Option<(Role, &Io)>> =
        holds.clone().filter_map(id_of).map(|id| (id, None)).collect();
    if !ios.is_empty() {
        for disk in &segment.traffic.disks {
            for io in &disk.ios {
                if let Some(found) = ios.get_mut(&io.id) {
                    *found = Some((disk.party_of(io).role, io));
                }
            }
        }
    }

    let counted = &mut Counted::default();
    for throttle in holds {
        let context = context_of(throttle);
        let (role, io) = match id_of(throttle).and_then(|id| ios[&id]) {
            Some((role, io)) => (role, Some(io)),
            None if context.row.content.as_deref() == Some("direct") => (Role::Data, None),
            None => (Role::Background, None),
        };
        visit(&mut Hold { kind: &context.row.op, role, throttle, io, context, names, counted });
    }
}
