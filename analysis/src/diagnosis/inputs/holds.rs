//! Each I/O that a throttle of the block layer held.

use iorec_schema::activity::{Throttle, throttle_kind};
use iorec_schema::operation::{self, flag};
use iorec_schema::thinned::Sample;
use rustc_hash::FxHashMap;

use super::segment::SegmentData;
use crate::contention::{IntervalUnion, Role};
use crate::diagnosis::harm::Harm;
use crate::diagnosis::scope::Scope;
use crate::diagnosis::thresholds::IO_MAX_SLICE_NS;
use crate::model::owner::Owner;
use crate::model::recording::names::{NamedContext, Names};
use crate::model::sampled::{Sampled, span};

pub struct Hold<'a, 'names> {
    /// One of [`throttle_kind`].
    pub kind: &'names str,
    pub role: Role,
    throttle: &'a Sampled<Throttle>,
    io: Option<HeldIo>,
    context: &'names NamedContext,
    names: &'names Names,
    counted: &'a mut Counted<'names>,
}

#[derive(Clone, Copy)]
struct HeldIo {
    role: Role,
    context: u32,
    latency_ns: i64,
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
        if let Some(sample) = &throttle.sample {
            return self.standing_for(sample, since_ns, measured_ns.is_none());
        }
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
            total_ns: (length_ns + self.io.map_or(0, |io| io.latency_ns)) as f64,
            is_estimate: measured_ns.is_none(),
            ..Harm::of_wait(victim, since_ns, length_ns)
        }
    }

    /// For all the holds that its row stands for, which may have overlapped.
    fn standing_for(&self, sample: &Sample, since_ns: i64, is_estimate: bool) -> Harm {
        let held_ns = if is_estimate { sample.count * IO_MAX_SLICE_NS } else { sample.total_ns };
        let (victim, span) = (Owner::of(self.context), span(sample, since_ns));
        let lost_ns = held_ns.min(span.length_ns()) as f64;
        let excess_ns = if is_estimate { lost_ns } else { held_ns as f64 };
        Harm {
            process: Some(victim.clone()),
            blocked_ns: if self.role.is_awaited() { lost_ns } else { 0.0 },
            lost_ns,
            count: sample.count as f64,
            total_ns: excess_ns + (sample.count * self.io.map_or(0, |io| io.latency_ns)) as f64,
            excess_ns,
            is_estimate,
            is_spread: true,
            ..Harm::of_wait(victim, span.start_ns, span.length_ns())
        }
    }
}

/// Visits them in order of time.
pub fn each_hold(segment: &SegmentData, mut visit: impl FnMut(&mut Hold)) {
    let names = &segment.traffic.names;
    let context_of = |throttle: &Throttle| names.context(throttle.context as u32);
    let holds = segment.throttles.iter();
    let holds = holds.filter(|throttle| context_of(throttle).row.op != throttle_kind::DIRTY);
    let id_of = |throttle: &Sampled<Throttle>| throttle.io_row.map(|row| names.id_base + row);

    let mut ios: FxHashMap<i64, Option<HeldIo>> =
        holds.clone().filter_map(id_of).map(|id| (id, None)).collect();
    if !ios.is_empty() {
        for disk in &segment.traffic.disks {
            for io in &disk.ios {
                if let Some(found) = ios.get_mut(&io.id) {
                    let (role, context) = (disk.party_of(io).role, io.context);
                    *found = Some(HeldIo { role, context, latency_ns: io.latency_ns() });
                }
            }
        }
    }

    let (counted, typical) = (&mut Counted::default(), typical_ios(segment));
    for throttle in holds {
        let context = context_of(throttle);
        let io = id_of(throttle).and_then(|id| ios[&id]);
        let io = io.or_else(|| Some(typical.get(&sort_of(context))?.1));
        let role = match io {
            Some(io) => io.role,
            None if context.row.content.as_deref() == Some("direct") => Role::Data,
            None => Role::Background,
        };
        visit(&mut Hold { kind: &context.row.op, role, throttle, io, context, names, counted });
    }
}

/// A disk, a cgroup, what the I/O carries, and whether the kernel sent it.
type Sort<'a> = (&'a str, Option<&'a str>, Option<&'a str>, bool);

fn sort_of(context: &NamedContext) -> Sort<'_> {
    (&context.device, context.cgroup(), context.row.content.as_deref(), context.row.by_kernel)
}

/// In the thinned past, the commonest I/O of each sort stands in for the one that was held.
fn typical_ios<'a>(segment: &SegmentData<'a>) -> FxHashMap<Sort<'a>, (i64, HeldIo)> {
    let mut typical = FxHashMap::<_, (i64, HeldIo)>::default();
    for disk in segment.traffic.disks.iter().filter(|_| !segment.throttles.is_empty()) {
        for sum in disk.sums.iter().filter(|sum| sum.total.count > 0) {
            let (count, context) = (sum.total.count, sum.total.context as u32);
            let role = disk.parties.all[sum.waiter as usize].role;
            let io = HeldIo { role, context, latency_ns: sum.total.total_ns / count };
            let known =
                typical.entry(sort_of(segment.traffic.names.context(context))).or_insert((0, io));
            if count > known.0 {
                *known = (count, io);
            }
        }
    }
    typical
}
