//! `waits` and `short_waits`, which differ only in their rows.

use std::ops::ControlFlow;
use std::sync::Arc;

use iorec_schema::subject;
use iorec_schema::table::Row;
use iorec_schema::thinned::Sample;
use iorec_schema::waits::Wait;

use super::activity::deliver_all;
use super::column::columns;
use super::scan::{Deliver, Reading, TableRow};
use crate::error::Error;
use crate::model::recording::WorkUnit;
use crate::model::recording::names::Names;
use crate::model::waits::{Sleep, Sleeps, Task};
use crate::warning::Warning;

pub struct WaitRow<const IS_SHORT: bool> {
    sleeps: Arc<Sleeps>,
    position: usize,
}

impl<const IS_SHORT: bool> WaitRow<IS_SHORT> {
    fn sleep(&self) -> &Sleep {
        self.sleeps.get(self.position)
    }

    fn waker(&self) -> Option<&Task> {
        self.sleep().waker.as_deref()
    }

    fn holder(&self) -> Option<&Task> {
        self.sleeps.holder(self.position)
    }

    fn behind(&self) -> Option<&Sleep> {
        self.sleeps.chain(self.position).nth(1).map(|position| self.sleeps.get(position))
    }

    fn root(&self) -> &Sleep {
        self.sleeps.get(self.sleeps.chain(self.position).last().unwrap_or(self.position))
    }
}

fn kind(sleep: &Sleep) -> Option<&'static str> {
    sleep.place.as_ref().map(|place| place.kind.name())
}

impl<const IS_SHORT: bool> TableRow for WaitRow<IS_SHORT> {
    const TABLE: &'static str = if IS_SHORT { "short_waits" } else { "waits" };
    const MEANING: &'static str = match IS_SHORT {
        true => {
            "A sample of the sleeps that were shorter than --wait-min: one for each 100 ms that a thread \
            spent in them. Sum blocked_ns, and not dur_ns."
        }
        false => {
            "A sleep in the kernel that took at least --wait-min: any uninterruptible one, and any inside a \
            file operation. A period has those that were under way during it."
        }
    };
    const SUBJECTS: &'static [&'static str] = &[subject::WAITS];
    const IS_SAMPLED: bool = true;
    const STORED_IN: Option<&'static str> = Some(Wait::TABLE);

    fn read(
        unit: &WorkUnit,
        reading: &Reading,
        deliver: Deliver<'_, Self>,
    ) -> Result<ControlFlow<()>, Error> {
        let names = Names::read(&unit.segment)?;
        let sleeps = Arc::new(Sleeps::read(unit, &names)?);
        let own = sleeps.own().iter().enumerate().filter(|(_, sleep)| sleep.is_short() == IS_SHORT);
        if !IS_SHORT
            && !unit.segment.is_thinned()
            && own.clone().any(|(_, sleep)| sleep.row.sampled_ns.is_some())
        {
            let warnings = &reading.baselines.recording.environment.warnings;
            warnings.add([Warning::SampledWaits { host: names.host.clone() }]);
        }
        let rows = own.map(|(position, _)| Self { sleeps: Arc::clone(&sleeps), position });
        Ok(deliver_all(rows, &names, deliver))
    }

    fn ts_ns(&self) -> i64 {
        self.sleep().row.ts_ns
    }

    fn last_ns(&self) -> i64 {
        self.ts_ns().saturating_add(self.sleep().row.length_ns())
    }

    fn context(&self) -> u32 {
        self.sleep().row.context as u32
    }

    fn sample(&self) -> Option<&Sample> {
        self.sleep().sample.as_deref()
    }

    columns! { |row, names, context|
        ..start,
        /// How long it was until the thread was woken.
        dur_ns: Integer = row.sleep().row.dur_ns,
        /// For a sleep that had not ended, how long it had lasted when the recording did.
        open_ns: Integer = row.sleep().row.open_ns,
        /// The time that the row stands for: one of those two or, if it is a sample, more.
        blocked_ns: Integer = Some(row.sleep().row.blocked_ns()),
        /// How long the thread then waited for a CPU.
        runqueue_ns: Integer = row.sleep().row.runqueue_ns,
        /// What it waited for, such as journal, file_lock, reclaim or nfs, or else unknown.
        kind: Text = kind(row.sleep()),
        /// The function that best says where it slept.
        site: Text = row.sleep().site(),
        /// Its kernel stack, innermost first, as in a < b < c.
        stack: Text = row.sleep().place.as_ref().map(|place| place.stack.as_str()),
        /// Process that slept.
        pid: Integer = context().row.pid,
        /// Its thread.
        tid: Integer = context().row.tid,
        /// That thread's name.
        comm: Text = context().row.comm.as_deref(),
        /// That thread's cgroup.
        cgroup: Text = context().cgroup(),
        ..workload,
        /// Whether it is a kernel thread.
        is_kernel_thread: Boolean = Some(context().row.by_kernel),
        /// Whether it told the scheduler that it waits for I/O.
        is_io_wait: Boolean = Some(row.sleep().row.has(Wait::FOR_IO)),
        /// Whether any signal could end it, as with FUSE and flock.
        is_interruptible: Boolean = Some(row.sleep().row.has(Wait::INTERRUPTIBLE)),
        /// Whether it began before the recorder did, from whose start it is then timed.
        began_earlier: Boolean = Some(row.sleep().row.has(Wait::EARLIER)),
        /// Process that woke it. NULL if an interrupt did.
        waker_pid: Integer = row.waker().and_then(|task| task.owner.pid),
        /// Its thread's name.
        waker_comm: Text = row.waker().and_then(|task| task.owner.comm.as_deref()),
        /// Its cgroup.
        waker_cgroup: Text = row.waker().and_then(|task| task.owner.cgroup.as_deref()),
        /// The kernel stack of that process or interrupt.
        waker_stack: Text = row.sleep().place.as_ref().and_then(|place| place.waker_stack.as_deref()),
        /// For a lock, the process that held it, as against those that were ahead in the queue for it.
        holder_pid: Integer = row.holder().and_then(|task| task.owner.pid),
        /// Its thread's name.
        holder_comm: Text = row.holder().and_then(|task| task.owner.comm.as_deref()),
        /// Its cgroup.
        holder_cgroup: Text = row.holder().and_then(|task| task.owner.cgroup.as_deref()),
        /// The wait_id of the sleep, long or short, in which the task that it waited for spent most of that time.
        behind_id: Integer = row.behind().map(|sleep| names.id_base + sleep.row.id),
        /// The kind of the last sleep along behind_id, which is this one if that is NULL.
        root_kind: Text = kind(row.root()),
        /// That sleep's site.
        root_site: Text = row.root().site(),
        /// The name of its thread.
        root_comm: Text = row.root().task.owner.comm.as_deref(),
        /// The row in vfs of the call that it is part of.
        vfs_id: Integer = row.sleep().call.as_ref().map(|call| call.id),
        /// That call's operation.
        op: Text = row.sleep().call.as_ref().map(|call| call.op.as_str()),
        /// Its file.
        file: Text = row.sleep().call.as_ref().and_then(|call| call.file.as_deref()),
        /// Its disk, or the number of a file system that has none.
        device: Text = row.sleep().call.as_ref().and_then(|call| call.device.as_deref()),
        /// Identifies the sleep within this recording.
        wait_id: Integer = Some(names.id_base + row.sleep().row.id),
        ..process,
    }
}
