use std::cmp::Reverse;
use std::ops::ControlFlow;
use std::sync::Arc;

use iorec_schema::subject;

use super::activity::deliver_all;
use super::column::columns;
use super::scan::{Deliver, Reading, TableRow};
use crate::contention::{Bill, Party, Relation, Role, Stage, Traffic, each_bill};
use crate::error::Error;
use crate::recording::Unit;

/// A victim's smaller shares are added up, or a thousand cgroups would make a million rows a window.
const MAX_AGGRESSORS: usize = 32;

#[derive(Clone)]
enum Source {
    Party(Arc<Party>, Relation),
    Others,
    Nobody,
}

pub struct BlameRow {
    ts_ns: i64,
    dur_ns: i64,
    /// Any of the disk's.
    context: u32,
    victim: Arc<Party>,
    source: Source,
    stage: Stage,
    wait_ns: i64,
    blocked_ns: i64,
}

impl BlameRow {
    fn aggressor(&self) -> Option<&Party> {
        match &self.source {
            Source::Party(party, _) => Some(party),
            Source::Others | Source::Nobody => None,
        }
    }
}

/// Whole nanoseconds that add up to the wait.
fn shares(bill: &Bill, stage: Stage, parties: &[Arc<Party>]) -> Vec<(Source, i64)> {
    let (wait, victim) = (&bill.waits[stage as usize], &parties[bill.victim].owner);
    let all = wait.shares_ns.iter().map(|ns| ns.round() as i64).enumerate();
    let mut largest: Vec<_> = all.filter(|&(_, ns)| ns > 0).collect();
    largest.sort_by_key(|&(party, ns)| (party != bill.victim, Reverse(ns)));
    let (mut shares, mut others_ns) = (Vec::new(), 0);
    for (party, ns) in largest {
        let party = &parties[party];
        let is_listed = shares.len() < MAX_AGGRESSORS && party.owner.is_known();
        match is_listed {
            true => {
                shares.push((Source::Party(Arc::clone(party), party.owner.relation_to(victim)), ns))
            }
            false => others_ns += ns,
        }
    }
    shares.push((Source::Others, others_ns));
    let rest_ns = wait.total_ns - shares.iter().map(|(_, ns)| ns).sum::<i64>();
    let is_rounding = rest_ns < wait.shares_ns.len() as i64;
    match shares.iter_mut().max_by_key(|(_, ns)| *ns) {
        Some((_, ns)) if is_rounding && *ns > 0 => *ns += rest_ns,
        _ => shares.push((Source::Nobody, rest_ns)),
    }
    shares.retain(|&(_, ns)| ns > 0);
    shares
}

impl TableRow for BlameRow {
    const TABLE: &'static str = "blame";
    const MEANING: &'static str = "The share of one owner's waiting at a disk that is charged to another. A wait is \
        an I/O's time before the driver, and its time in the driver beyond what is usual.";
    const IS_CARRIED: bool = true;
    const SUBJECTS: &'static [&'static str] = &[subject::BLOCK, subject::OWNERS];

    fn read(
        unit: &Unit,
        reading: &Reading,
        deliver: Deliver<'_, Self>,
    ) -> Result<ControlFlow<()>, Error> {
        let (norms, Traffic { names, disks }) = (reading.norms.get()?, Traffic::read(unit, true)?);
        let mut flow = ControlFlow::Continue(());
        for disk in &disks {
            let Some(context) = disk.visits.first().map(|visit| visit.context) else { continue };
            let parties: Vec<_> = disk.parties.all.iter().cloned().map(Arc::new).collect();
            each_bill(disk, norms, reading.period, |window| {
                let ts_ns = window.start_ns - names.wall_drift_ns;
                let dur_ns = norms.window_ns - window.start_ns.rem_euclid(norms.window_ns);
                let stages = window
                    .bills
                    .iter()
                    .flat_map(|bill| [(bill, Stage::Queue), (bill, Stage::Device)]);
                let rows = stages.flat_map(|(bill, stage)| {
                    let blocked = bill.blocked_ns as f64 / bill.latency_ns.max(1) as f64;
                    let victim = &parties[bill.victim];
                    shares(bill, stage, &parties).into_iter().map(move |(source, wait_ns)| Self {
                        ts_ns,
                        dur_ns,
                        context,
                        victim: Arc::clone(victim),
                        source,
                        stage,
                        wait_ns,
                        blocked_ns: (wait_ns as f64 * blocked).round() as i64,
                    })
                });
                if flow.is_continue() {
                    flow = deliver_all(rows, &names, deliver);
                }
            });
        }
        Ok(flow)
    }

    fn ts_ns(&self) -> i64 {
        self.ts_ns
    }

    fn context(&self) -> u32 {
        self.context
    }

    columns! { |row, names, context|
        ..start,
        /// Length of the window in which the victim's I/Os were queued: 250 ms, or more in a long period.
        dur_ns: Integer = Some(row.dur_ns),
        /// Kernel name of the disk.
        device: Text = Some(context().device.as_str()),
        /// The disk's device-mapper name, such as vg0-root.
        mapper_name: Text = context().mapper_name.as_deref(),
        /// Cgroup of the I/Os' owner or, for a commit, of a sync that waited for it.
        victim: Text = row.victim.owner.cgroup.as_deref(),
        /// Its process.
        victim_pid: Integer = row.victim.owner.pid,
        /// That process's name.
        victim_comm: Text = row.victim.owner.comm.as_deref(),
        /// neighbour, itself (the same process), others (no known owner, or beyond the 32 largest
        /// shares) or nobody (nothing was in the way, or the disk was slow).
        source: Text = Some(match row.source {
            Source::Party(_, Relation::Itself) => "itself",
            Source::Party(..) => "neighbour",
            Source::Others => "others",
            Source::Nobody => "nobody",
        }),
        /// Cgroup that owned the requests in the way. NULL for others and nobody.
        aggressor: Text = row.aggressor().and_then(|party| party.owner.cgroup.as_deref()),
        /// Its process.
        aggressor_pid: Integer = row.aggressor().and_then(|party| party.owner.pid),
        /// That process's name.
        aggressor_comm: Text = row.aggressor().and_then(|party| party.owner.comm.as_deref()),
        /// Whether a flusher wrote those requests for it.
        is_writeback: Boolean = row.aggressor().map(|party| party.role == Role::Writeback),
        /// queue (before the driver) or device.
        stage: Text = Some(if row.stage == Stage::Queue { "queue" } else { "device" }),
        /// The share, summed over the I/Os.
        wait_ns: Integer = Some(row.wait_ns),
        /// What it cost the victim's threads. I/Os that a thread awaits at once count once, and
        /// background writeback not at all.
        blocked_ns: Integer = Some(row.blocked_ns),
    }
}
