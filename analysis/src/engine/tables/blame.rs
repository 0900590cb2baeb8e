use std::ops::ControlFlow;
use std::sync::Arc;

use iorec_schema::subject;

use super::column::{BATCH_ROWS, columns};
use super::scan::{Deliver, Reading, TableRow};
use crate::contention::{Blocked, Disk, Party, Role, Source, Stage, Traffic, each_charges};
use crate::error::Error;
use crate::model::owner::Relation;
use crate::model::recording::names::Names;
use crate::model::recording::{Recording, WorkUnit};

/// One victim's waiting at one stage in one window.
#[derive(Clone)]
struct Wait {
    ts_ns: i64,
    dur_ns: i64,
    /// Any of the disk's.
    context: u32,
    parties: Arc<[Party]>,
    victim: usize,
    stage: Stage,
    blocked: Blocked,
}

pub struct BlameRow {
    wait: Arc<Wait>,
    source: Source,
    wait_ns: i64,
}

impl BlameRow {
    fn victim(&self) -> &Party {
        &self.wait.parties[self.wait.victim]
    }

    fn aggressor(&self) -> Option<&Party> {
        match self.source {
            Source::Party(party) => Some(&self.wait.parties[party]),
            Source::Others | Source::Nobody => None,
        }
    }

    fn is_own(&self) -> bool {
        let relation = |party: &Party| party.owner.relation_to(&self.victim().owner);
        self.aggressor().map(relation) == Some(Relation::Itself)
    }

    fn read_disk(
        mut disk: Disk,
        names: &Names,
        reading: &Reading,
        deliver: Deliver<'_, Self>,
    ) -> Result<ControlFlow<()>, Error> {
        let (baselines, flow) = (reading.baselines.get()?, ControlFlow::Continue(()));
        let Some(context) = disk.any_context() else { return Ok(flow) };
        let (parties, stage) = (disk.parties.all.as_slice().into(), Stage::Queue);
        let any = Wait {
            ts_ns: 0,
            dur_ns: 0,
            context,
            parties,
            victim: 0,
            stage,
            blocked: Blocked::default(),
        };
        let samples = (0..any.parties.len()).map(|victim| Self {
            wait: Arc::new(Wait { victim, ..any.clone() }),
            source: Source::Nobody,
            wait_ns: 0,
        });
        let samples = Vec::from_iter(samples);
        let passes =
            reading.prefilter.passes(samples.len(), |name| Self::column(name, &samples, names));
        disk.ios.retain(|io| passes[io.party as usize]);
        if disk.ios.is_empty() {
            return Ok(flow);
        }
        let mut rows = Vec::new();
        let flow = each_charges(&disk, baselines, reading.period, |charges| {
            let wait = Arc::new(Wait {
                ts_ns: charges.start_ns - names.wall_drift_ns,
                dur_ns: baselines.window_ns - charges.start_ns.rem_euclid(baselines.window_ns),
                victim: charges.victim,
                stage: charges.stage,
                blocked: charges.blocked,
                ..any.clone()
            });
            let row = |&(source, wait_ns)| Self { wait: Arc::clone(&wait), source, wait_ns };
            rows.extend(charges.shares_ns.iter().map(row));
            if rows.len() >= BATCH_ROWS { deliver(&mut rows, names) } else { flow }
        });
        Ok(if flow.is_continue() { deliver(&mut rows, names) } else { flow })
    }
}

/// For an analysis that works out the same without the table.
pub fn warn_as_blame_does(recording: &Recording) {
    recording.environment.warnings.add(recording.not_recorded(BlameRow::TABLE, BlameRow::SUBJECTS));
}

impl TableRow for BlameRow {
    const TABLE: &'static str = "blame";
    const MEANING: &'static str = "The share of one owner's waiting at a disk that is charged to another. A wait is \
        an I/O's time before the driver, and its time in the driver beyond what is usual.";
    const IS_CARRIED: bool = true;
    const HOLDS_SEGMENT: bool = true;
    const SUBJECTS: &'static [&'static str] = &[subject::BLOCK, subject::OWNERS];
    const PREFILTERED_BY: &'static [&'static str] =
        &["host", "device", "victim", "victim_pid", "victim_comm"];

    fn read(
        unit: &WorkUnit,
        reading: &Reading,
        deliver: Deliver<'_, Self>,
    ) -> Result<ControlFlow<()>, Error> {
        // The baselines take a pass of their own, which needs the memory.
        let Traffic { names, disks } = reading.baselines.get()?.traffic_of(unit)?;
        for disk in disks {
            if Self::read_disk(disk, &names, reading, deliver)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn ts_ns(&self) -> i64 {
        self.wait.ts_ns
    }

    fn context(&self) -> u32 {
        self.wait.context
    }

    columns! { |row, names, context|
        ..start,
        /// Length of the window in which the victim's I/Os were queued: 250 ms, or more in a long period.
        dur_ns: Integer = Some(row.wait.dur_ns),
        /// Kernel name of the disk.
        device: Text = Some(context().device.as_str()),
        /// The disk's device-mapper name, such as vg0-root.
        mapper_name: Text = context().mapper_name.as_deref(),
        /// Cgroup of the I/Os' owner or, for a commit, of a sync that waited for it.
        victim: Text = row.victim().owner.cgroup.as_deref(),
        /// Its process.
        victim_pid: Integer = row.victim().owner.pid,
        /// That process's name.
        victim_comm: Text = row.victim().owner.comm.as_deref(),
        /// neighbour, itself (the same process), others (no known owner, or beyond the 32 largest
        /// shares) or nobody (nothing was in the way, or the disk was slow).
        source: Text = Some(match row.source {
            Source::Party(_) if row.is_own() => "itself",
            Source::Party(_) => "neighbour",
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
        stage: Text = Some(if row.wait.stage == Stage::Queue { "queue" } else { "device" }),
        /// The share, summed over the I/Os.
        wait_ns: Integer = Some(row.wait_ns),
        /// What it cost the victim's threads. I/Os that a thread awaits at once count once, and
        /// background writeback not at all.
        blocked_ns: Integer = Some(row.wait.blocked.of(row.wait_ns)),
    }
}
