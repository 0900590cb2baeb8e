//! `wait_totals` and `cpu_waits`.

use iorec_schema::activity::Activity;
use iorec_schema::rows::Context;
use iorec_schema::subject;
use iorec_schema::waits::{CpuWait, WaitTotal};

use super::activity::{Stored, stored};
use super::column::columns;
use super::scan::TableRow;
use crate::model::recording::names::Names;

impl TableRow for Stored<WaitTotal> {
    const TABLE: &'static str = "wait_totals";
    const MEANING: &'static str = "The exact sums of a cgroup's sleeps in the kernel, however short, that ended in about a second.";
    const SUBJECTS: &'static [&'static str] = &[subject::WAITS];

    stored!();

    columns! { |row, names, context|
        ..start,
        /// Length of the period.
        dur_ns: Integer = Some(row.0.dur_ns),
        /// The sleepers' cgroup. NULL for those beyond what a period has room for.
        cgroup: Text = context().cgroup(),
        ..workload,
        /// memory if the kernel counted them as stalled for that, or else io if they told the scheduler
        /// that they wait for I/O, or else other.
        reason: Text = Some(context().row.op.as_str()),
        /// Sleeps that were shorter than --wait-min.
        short_count: Integer = Some(row.0.short_count),
        /// Their time.
        short_ns: Integer = Some(row.0.short_ns),
        /// The other sleeps, whether or not they have a row in waits.
        long_count: Integer = Some(row.0.long_count),
        /// Their time.
        long_ns: Integer = Some(row.0.long_ns),
        /// The time spent waiting for a CPU at the end of any of them, or within 2 ms of that.
        runqueue_ns: Integer = Some(row.0.runqueue_ns),
    }
}

fn rival<'a>(row: &CpuWait, names: &'a Names) -> Option<&'a Context> {
    names.contexts.get(row.rival? as usize).map(|context| &context.row)
}

impl TableRow for Stored<CpuWait> {
    const TABLE: &'static str = "cpu_waits";
    const MEANING: &'static str = "A process's wait for a CPU at the end of a sleep in the kernel, or within 2 ms \
        of that. Those shorter than --wait-min are sampled, as in short_waits.";
    const IS_SAMPLED: bool = true;
    const SUBJECTS: &'static [&'static str] = &[subject::WAITS];

    stored!();

    columns! { |row, names, context|
        ..start,
        /// How long it took.
        dur_ns: Integer = Some(row.0.dur_ns),
        /// The time that the row stands for: that or, if it is a sample, more.
        blocked_ns: Integer = Some(row.sample().map_or(row.0.blocked_ns(), |all| all.total_ns)),
        /// The length of the sleep before it.
        sleep_ns: Integer = Some(row.0.sleep_ns),
        /// Process that waited.
        pid: Integer = context().row.pid,
        /// Its thread.
        tid: Integer = context().row.tid,
        /// That thread's name.
        comm: Text = context().row.comm.as_deref(),
        /// That thread's cgroup.
        cgroup: Text = context().cgroup(),
        ..workload,
        /// The process that had the CPU last. NULL if it was idle, as when a quota held the thread.
        rival_pid: Integer = rival(&row.0, names).and_then(|task| task.pid),
        /// Its thread's name.
        rival_comm: Text = rival(&row.0, names).and_then(|task| task.comm.as_deref()),
        /// Its cgroup.
        rival_cgroup: Text = rival(&row.0, names).and_then(|task| task.cgroup.as_deref()),
        ..process,
    }
}
