//! Finds whose work a journal was waiting for.

use std::collections::{BTreeMap, BTreeSet};

use iorec_schema::activity::{CallCount, FileCall};
use iorec_schema::rows::Context;
use iorec_segment::ReadError;

use crate::contention::Disk;
use crate::diagnosis::inputs::{SegmentData, Stall};
use crate::diagnosis::scope::Scope;
use crate::diagnosis::thresholds::{
    BYSTANDER_FACTOR, COMMIT_GATHERS_NS, COVERED_ONE_IN, LEAST_CHANGES, LEAST_COMMIT_WORK_BYTES,
};
use crate::model::owner::{Owner, Relation};
use crate::model::periods::Periods;
use crate::model::recording::names::Names;
use crate::model::waits::{Kind, Sleep};

/// The calls that change nothing, or that only ask for a commit.
const NO_CHANGES: [&str; 6] = ["read", "fault", "stat", "readdir", "close", "lock"];

/// Amounts that each last for a time.
#[derive(Default)]
struct Amounts {
    /// In order: a start or an end, and the sum of all up to it.
    edges: [Vec<(i64, i64)>; 2],
    busy: Periods,
}

impl Amounts {
    fn new(all: &[(i64, i64, i64)]) -> Self {
        let edges =
            [|one: &(i64, i64, i64)| (one.0, one.2), |one: &(i64, i64, i64)| (one.1, one.2)];
        let edges = edges.map(|edge| {
            let (mut edges, mut sum) = (Vec::from_iter(all.iter().map(edge)), 0i64);
            edges.sort_unstable();
            for (_, amount) in &mut edges {
                sum = sum.saturating_add(*amount);
                *amount = sum;
            }
            edges
        });
        Self { edges, busy: all.iter().map(|&(start_ns, end_ns, _)| (start_ns, end_ns)).collect() }
    }

    /// The sum of those that overlap the period.
    fn during(&self, (since_ns, until_ns): (i64, i64)) -> f64 {
        let sum = |edges: &[(i64, i64)], ns| {
            edges[..edges.partition_point(|edge| edge.0 < ns)].last().map_or(0, |edge| edge.1)
        };
        (sum(&self.edges[0], until_ns) - sum(&self.edges[1], since_ns)) as f64
    }
}

/// By program, with one of its processes.
type ByOwner = BTreeMap<Owner, (Owner, Amounts)>;

/// What was done to one file system.
#[derive(Default)]
struct Changes {
    data_bytes: ByOwner,
    /// The part of that which jbd2 wrote, as it must before it can commit.
    ordered_bytes: ByOwner,
    /// How long those writes took.
    ordered_ns: ByOwner,
    metadata_bytes: Amounts,
    calls: ByOwner,
}

#[derive(Default)]
pub struct Work {
    by_volume: BTreeMap<String, Changes>,
    pub failure: Option<ReadError>,
}

impl Work {
    /// `sleep` is the stall's first for the journal. Unless it `is_long`, only data that the commit itself
    /// wrote is proof enough.
    pub fn holding_up(
        &mut self,
        stall: &Stall,
        sleep: &Sleep,
        volume: &str,
        is_long: bool,
    ) -> Option<Owner> {
        let (victim, period) = (&stall.sleep.task.owner, sleep.period());
        let is_other =
            |owner: &&Owner| owner.is_known() && !victim.is_part_of(&owner.at(Relation::Name));
        // A commit cannot begin until each task that has joined it is done.
        let joined = stall.chain().filter(|one| one.site() == Some("jbd2_journal_wait_updates"));
        let last =
            joined.filter_map(|one| one.waker.as_ref()).find(|waker| !waker.is_kernel_thread);
        if let Some(owner) = last.map(|waker| &waker.owner).filter(is_other) {
            return Some(owner.clone());
        }
        if !self.by_volume.contains_key(volume) {
            let changes = Changes::read(stall.segment, volume).unwrap_or_else(|error| {
                self.failure = Some(error);
                Changes::default()
            });
            self.by_volume.insert(volume.to_owned(), changes);
        }
        let Changes { data_bytes, ordered_bytes, ordered_ns, metadata_bytes, calls } =
            &self.by_volume[volume];
        let known = (period.0.max(stall.segment.unit.segment.period().start_ns), period.1);
        let is_in_the_way = |amounts: &Amounts| {
            amounts.busy.within(known.0, known.1) * COVERED_ONE_IN >= known.1 - known.0
        };
        // In the thinned past one write seems to fill its window, and one sleep stands for many.
        let took_long_enough = |owner: &Owner| {
            let (_, times) = &ordered_ns[&owner.at(Relation::Name)];
            !stall.segment.is_thinned()
                || times.during(period) * COVERED_ONE_IN as f64 >= stall.harm().lost_ns
        };
        let ordered = heaviest(ordered_bytes, victim, period)
            .filter(|(owner, amounts, _)| is_in_the_way(amounts) && took_long_enough(owner));
        if ordered.is_some() || !is_long {
            return ordered.map(|(owner, ..)| owner).filter(is_other).cloned();
        }
        let waits_for_data =
            stall.chain().any(|one| one.task.is_kernel_thread && one.kind() == Kind::Writeback);
        let writer = heaviest(data_bytes, victim, period).filter(|&(_, amounts, bytes)| {
            bytes >= metadata_bytes.during(period)
                && (waits_for_data || (is_in_the_way(amounts) && bytes >= LEAST_COMMIT_WORK_BYTES))
        });
        let changer = || {
            let found = heaviest(calls, victim, (period.0 - COMMIT_GATHERS_NS, period.1));
            found.filter(|&(.., count)| {
                count >= LEAST_CHANGES && metadata_bytes.during(period) >= LEAST_COMMIT_WORK_BYTES
            })
        };
        writer.or_else(changer).map(|(owner, ..)| owner).filter(is_other).cloned()
    }
}

/// The owner with most in the period, if that is far more than the victim has.
fn heaviest<'a>(
    all: &'a ByOwner,
    victim: &Owner,
    period: (i64, i64),
) -> Option<(&'a Owner, &'a Amounts, f64)> {
    let sums = all.values().map(|(process, amounts)| (process, amounts, amounts.during(period)));
    let own = sums.clone().filter(|(owner, ..)| victim.is_part_of(&owner.at(Relation::Name)));
    let own = own.map(|(.., sum)| sum).sum::<f64>();
    sums.max_by(|one, other| one.2.total_cmp(&other.2))
        .filter(|&(.., sum)| sum > BYSTANDER_FACTOR * own)
}

impl Changes {
    fn read(segment: &SegmentData, volume: &str) -> Result<Self, ReadError> {
        let names = &segment.traffic.names;
        let [mut data, mut ordered, mut ordered_ns, mut calls] =
            [const { BTreeMap::<u32, Vec<(i64, i64, i64)>>::new() }; 4];
        let (mut metadata, external) = (Vec::new(), external_journal(names, volume));
        // Of what the thinned past has for a long time, one commit meets only so much.
        let met = |since_ns: i64, until_ns: i64, amount: i64| {
            let part =
                COMMIT_GATHERS_NS as f64 / (until_ns - since_ns).max(COMMIT_GATHERS_NS) as f64;
            (
                since_ns,
                until_ns,
                if segment.is_thinned() { (amount as f64 * part) as i64 } else { amount },
            )
        };
        for io in segment.traffic.disks.iter().flat_map(Disk::amounts) {
            let (context, amount) =
                (names.context(io.context), met(io.since_ns, io.until_ns, io.bytes));
            match context.row.content.as_deref() {
                _ if context.row.op != "write" => {}
                Some("journal") if Some(context.volume()) == external => metadata.push(amount),
                _ if context.volume() != volume => {}
                Some("cached") => {
                    data.entry(io.context).or_default().push(amount);
                    if is_written_by_commit(&context.row) {
                        ordered.entry(io.context).or_default().push(amount);
                        let time = (io.since_ns, io.until_ns, io.total_ns);
                        ordered_ns.entry(io.context).or_default().push(time);
                    }
                }
                Some("journal" | "metadata") => metadata.push(amount),
                _ => {}
            }
        }
        let slow = segment.unit.sampled::<FileCall>(names)?.into_iter();
        let slow = slow.map(|call| {
            // With data=journal, each page that is written is a change too.
            let is_write = names.context(call.context as u32).row.op == "write";
            let is_cached = call.flags & FileCall::DIRECT == 0;
            let pages = call.result.filter(|_| is_cached).unwrap_or(0).max(0) / 4096;
            let changes = if is_write { pages } else { 1 };
            match &call.sample {
                Some(all) => {
                    (call.context, call.ts_ns - all.lead_ns, all.span_ns, all.count * changes)
                }
                None => (call.context, call.ts_ns, call.dur_ns.unwrap_or(0), changes),
            }
        });
        // Of the calls that are too quick for a row, opens are the best sign. They are counted by cgroup.
        let counted = segment.unit.activity::<CallCount>(names)?.into_iter();
        let counted = counted.filter(|count| names.context(count.context as u32).row.op == "open");
        let counted = counted.map(|count| (count.context, count.ts_ns, count.dur_ns, count.count));
        for (context, ts_ns, dur_ns, count) in slow.chain(counted) {
            let (named, since_ns) = (names.context(context as u32), ts_ns + names.wall_drift_ns);
            let op = named.row.op.as_str();
            if named.volume() == volume && !NO_CHANGES.contains(&op) && !op.contains("sync") {
                calls.entry(context as u32).or_default().push(met(
                    since_ns,
                    since_ns + dur_ns,
                    count,
                ));
            }
        }
        let by_owner = |by_context: BTreeMap<u32, Vec<_>>| {
            let mut all = BTreeMap::<Owner, (Owner, Vec<_>)>::new();
            for (context, amounts) in by_context {
                let owner = Owner::of(names.context(context));
                all.entry(owner.at(Relation::Name))
                    .or_insert((owner, Vec::new()))
                    .1
                    .extend(amounts);
            }
            all.into_iter()
                .map(|(name, (process, all))| (name, (process, Amounts::new(&all))))
                .collect()
        };
        Ok(Self {
            data_bytes: by_owner(data),
            ordered_bytes: by_owner(ordered),
            ordered_ns: by_owner(ordered_ns),
            metadata_bytes: Amounts::new(&metadata),
            calls: by_owner(calls),
        })
    }
}

/// By elimination, as a bundle keeps the name of no other kernel thread.
fn is_written_by_commit(context: &Context) -> bool {
    context.by_kernel && context.comm.as_ref().is_some_and(|comm| !comm.starts_with("kworker"))
}

/// If the volume has no journal of its own, the one device that has nothing but a journal.
fn external_journal<'a>(names: &'a Names, volume: &str) -> Option<&'a str> {
    let volumes = |is_journal: bool| {
        let all = names.contexts.iter().filter(|context| !context.is_from_above);
        let alike = all.filter(|one| {
            one.row.content.as_ref().is_some_and(|it| (it == "journal") == is_journal)
        });
        BTreeSet::from_iter(alike.map(|context| context.volume()))
    };
    let (with_journal, with_more) = (volumes(true), volumes(false));
    match Vec::from_iter(with_journal.difference(&with_more))[..] {
        [&only] if !with_journal.contains(volume) => Some(only),
        _ => None,
    }
}

/// The stall's disk and volume: those of a call along its chain, or those that jbd2's thread is named for.
pub fn file_system(stall: &Stall) -> Option<(Scope, String)> {
    let of_call =
        |sleep: &Sleep| Some((stall.scope_of(sleep)?, sleep.call.as_ref()?.volume.clone()?));
    let of_thread = |sleep: &Sleep| {
        let name = sleep.waker.as_ref()?.owner.comm.as_deref()?.strip_prefix("jbd2/")?;
        let device = stall
            .segment
            .stacks
            .device(&stall.disk(name.rsplit_once('-').map_or(name, |(device, _)| device)))?;
        Some((
            Scope::Disk(stall.disk(device.parent.as_ref().unwrap_or(&device.device))),
            device.device.clone(),
        ))
    };
    stall.chain().find_map(of_call).or_else(|| stall.chain().find_map(of_thread))
}
