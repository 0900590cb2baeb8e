//! Harm done by the kernel's throttles: io.max, QoS and dirty pages.

use std::collections::BTreeMap;

use iorec_schema::activity::{Throttle, throttle_kind};
use rustc_hash::FxHashMap;

use super::harm::{Cause, Harm};
use super::observe::Observer;
use crate::contention::{Frontier, Owner, Relation, Role, Traffic, Visit};

/// io.max lets I/O through in slices of up to this long.
const SLICE_NS: i64 = 100_000_000;

impl Observer<'_> {
    pub(super) fn throttles(&mut self, traffic: &Traffic, mut throttles: Vec<Throttle>) {
        let names = &traffic.names;
        throttles.retain(|wait| {
            let (since_ns, context) =
                (wait.ts_ns + names.wall_drift_ns, names.context(wait.context as u32));
            !context.is_of_recorder() && self.period.contains(since_ns)
        });
        throttles.sort_by_key(|wait| wait.ts_ns);
        let is_dirty =
            |wait: &&Throttle| names.context(wait.context as u32).row.op == throttle_kind::DIRTY;
        let (stalls, holds): (Vec<_>, Vec<_>) = throttles.iter().partition(is_dirty);
        self.held(traffic, &holds);
        self.stalled(traffic, &stalls);
    }

    fn held(&mut self, traffic: &Traffic, holds: &[&Throttle]) {
        let names = &traffic.names;
        let ids = holds.iter().filter_map(|wait| wait.io_row);
        let mut ios: FxHashMap<i64, Option<(Role, &Visit)>> =
            ids.map(|row| (names.id_base + row, None)).collect();
        for disk in traffic.disks.iter().filter(|_| !holds.is_empty()) {
            for io in &disk.visits {
                let role = disk.parties.all[io.party as usize].role;
                ios.entry(io.id).and_modify(|found| *found = Some((role, io)));
            }
        }
        let (mut threads, mut released) =
            (FxHashMap::<_, Frontier>::default(), FxHashMap::default());
        for wait in holds {
            let context = names.context(wait.context as u32);
            let io = wait.io_row.and_then(|row| ios[&(names.id_base + row)]);
            let is_direct = context.row.content.as_deref() == Some("direct");
            let role =
                io.map_or(if is_direct { Role::Data } else { Role::Background }, |(role, _)| role);
            let cause = match context.row.op.as_str() {
                throttle_kind::IO_MAX => Cause::CgroupLimit,
                // wbt holds only buffered writes, and that is the writer's own queueing.
                throttle_kind::QOS if role == Role::Data => Cause::HeldByQos,
                _ => continue,
            };
            let (victim, mut since_ns) = (Owner::of(context), wait.ts_ns + names.wall_drift_ns);
            let measured_ns = wait.dur_ns.or(wait.open_ns);
            // Where only releases show, the limit was binding since the last one.
            let length_ns = measured_ns.unwrap_or_else(|| {
                let last_ns = released.insert(context.cgroup(), since_ns).unwrap_or(since_ns);
                let length_ns = (since_ns - last_ns).min(SLICE_NS);
                since_ns -= length_ns;
                length_ns
            });
            let is_awaited = role.is_awaited();
            let thread = threads.entry(context.row.tid).or_default();
            let blocked_ns =
                if is_awaited { thread.advance(since_ns, since_ns + length_ns) } else { 0 };
            let culprit = (cause == Cause::CgroupLimit).then(|| victim.at(Relation::Cgroup));
            let harm = Harm {
                process: Some(victim.clone()),
                blocked_ns: blocked_ns as f64,
                total_ns: (length_ns + io.map_or(0, |(_, io)| io.latency_ns())) as f64,
                is_estimate: measured_ns.is_none(),
                ..Harm::of_wait(victim, since_ns, length_ns)
            };
            self.found.harms.add(cause, &Self::disk_of(names, context), culprit, harm);
        }
    }

    fn stalled(&mut self, traffic: &Traffic, stalls: &[&Throttle]) {
        let names = &traffic.names;
        let context = |stall: &Throttle| names.context(stall.context as u32);
        let length_ns =
            |stall: &Throttle| stall.dur_ns.or(stall.open_ns).or(stall.planned_ns).unwrap_or(0);
        let Some(fullest) = stalls.iter().max_by_key(|stall| stall.device_dirty_pages) else {
            return;
        };

        // By disk and owner: the bytes written from the cache, and the time stalled.
        let mut dirtiers = BTreeMap::<&str, BTreeMap<Owner, (u64, i64)>>::new();
        let mut bytes = vec![0u64; names.contexts.len()];
        let ios = traffic.disks.iter().flat_map(|disk| &disk.visits);
        ios.for_each(|io| bytes[io.context as usize] += u64::from(io.bytes));
        for (context, bytes) in names.contexts.iter().zip(bytes) {
            if context.row.op == "write" && context.row.content.as_deref() == Some("cached") {
                let owners = dirtiers.entry(&context.device).or_default();
                owners.entry(Owner::of(context)).or_default().0 += bytes;
            }
        }
        for stall in stalls {
            let owners = dirtiers.entry(&context(stall).device).or_default();
            owners.entry(Owner::of(context(stall))).or_default().1 += length_ns(stall).max(1);
        }

        let mut heaviest = FxHashMap::default();
        for stall in stalls {
            // The limit is shared, so the pages that fill it may be another disk's or cgroup's.
            let is_own = stall.device_dirty_pages.map(|pages| pages * 2) >= stall.dirty_pages;
            let filled = context(if is_own { stall } else { fullest });
            let process = heaviest.entry((&filled.device, is_own)).or_insert_with(|| {
                let owners = dirtiers[filled.device.as_str()].iter();
                let suspects = owners.filter(|(owner, (_, stalled_ns))| {
                    *stalled_ns > 0 || (!is_own && owner.is_known())
                });
                suspects.max_by_key(|&(_, weight)| weight).map(|(owner, _)| owner.clone())
            });
            let since_ns = stall.ts_ns + names.wall_drift_ns;
            let harm = Harm::of_wait(Owner::of(context(stall)), since_ns, length_ns(stall));
            let culprit = process.as_ref().map(Owner::group);
            let harm = Harm { process: process.clone(), ..harm };
            self.found.harms.add(
                Cause::DirtyThrottle,
                &Self::disk_of(names, filled),
                culprit,
                harm,
            );
        }
    }
}
