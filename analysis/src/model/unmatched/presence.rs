//! Who is in a segment, and when.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::Path;

use iorec_schema::activity::{Activity, CallCount, FileCall, Pass, Throttle};
use iorec_schema::rows::Context;
use iorec_schema::waits::{CpuWait, Wait, WaitTotal};
use iorec_segment::{ReadError, SegmentFiles};

use crate::model::owner::Owner;
use crate::model::pair::pair_segment;
use crate::model::pair::rows::{IoRow, Outcome};
use crate::model::recording::listing::Listed;
use crate::model::recording::{Directory, Location, WorkUnit};
use crate::model::selection::Selection;
use crate::time::Period;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Task {
    pub owner: Owner,
    pub tid: Option<i64>,
}

pub fn open(location: &Location, listed: &Listed) -> Result<SegmentFiles, ReadError> {
    listed.read(|folder: &Path| SegmentFiles::open(location.source(), folder, &listed.name))
}

pub fn tasks(files: &SegmentFiles) -> Result<BTreeSet<Task>, ReadError> {
    Ok(files.rows::<Context>()?.iter().flat_map(tasks_of).collect())
}

/// The submitter and the owner, as some analyses select by one and some by the other.
fn tasks_of(context: &Context) -> impl Iterator<Item = Task> {
    let cgroup = context.owner_cgroup.as_ref().or(context.cgroup.as_ref());
    let task = |comm: &Option<String>, pid, tid| Task {
        owner: Owner { cgroup: cgroup.cloned(), comm: comm.clone(), pid },
        tid,
    };
    let is_shown = !context.is_of_recorder();
    [
        task(&context.comm, context.pid, context.tid),
        task(&context.owner_comm, context.owner_pid, None),
    ]
    .into_iter()
    .filter(move |_| is_shown)
}

/// The contexts of a segment that a selection matches.
pub struct Presence<'a> {
    files: &'a SegmentFiles,
    is_chosen: Vec<bool>,
}

impl<'a> Presence<'a> {
    /// `None` if there are none.
    pub fn of(
        files: &'a SegmentFiles,
        selection: &Selection,
        directory: &Directory,
    ) -> Result<Option<Self>, ReadError> {
        let matches =
            |context| tasks_of(context).any(|task| selection.selects(&task.owner, directory));
        let contexts = files.rows::<Context>()?;
        let is_chosen: Vec<_> = contexts.iter().map(matches).collect();
        Ok(is_chosen.contains(&true).then_some(Self { files, is_chosen }))
    }

    /// Whether anything of theirs was under way in the period. `unit` is this segment's.
    pub fn touches(&self, unit: &WorkUnit, period: Period) -> Result<bool, ReadError> {
        let mut touches = false;
        self.each_row(&mut |start_ns, end_ns| touches |= period.touches(start_ns, end_ns))?;
        if touches {
            return Ok(true);
        }
        let wall = |ns: i64| ns.saturating_add(self.files.marker.wall_drift_ns);
        let is_under_way = |io: IoRow| {
            let is_open = matches!(io.outcome, Outcome::InFlight | Outcome::InFlightThroughout);
            let end_ns = io.steps.complete_ns.unwrap_or(if is_open { i64::MAX } else { io.ts_ns });
            self.is_chosen.get(io.extent.context as usize) == Some(&true)
                && period.touches(wall(io.ts_ns), wall(end_ns))
        };
        let search =
            pair_segment(unit, |ios: &mut Vec<IoRow>, _| match ios.drain(..).any(is_under_way) {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            });
        Ok(search?.is_break())
    }

    /// From the start of their first row to the end of their last, if they have any.
    pub fn span(&self) -> Result<Option<Period>, ReadError> {
        let mut span = None;
        self.each_row(&mut |start_ns, end_ns| {
            let span = span.get_or_insert(Period { start_ns, end_ns });
            (span.start_ns, span.end_ns) = (span.start_ns.min(start_ns), span.end_ns.max(end_ns));
        })?;
        Ok(span)
    }

    /// Gives each one's start and end, on the wall clock.
    fn each_row(&self, found: &mut dyn FnMut(i64, i64)) -> Result<(), ReadError> {
        let (marker, contexts) = (&self.files.marker, self.is_chosen.len());
        let row = &mut |context: usize, ts_ns: i64, length_ns: i64| {
            if self.is_chosen.get(context) == Some(&true) {
                let start_ns = ts_ns.saturating_add(marker.wall_drift_ns);
                found(start_ns, start_ns.saturating_add(length_ns));
            }
        };
        let mut reader = self.files.events(contexts)?;
        while let Some(reader) = &mut reader
            && let Some(events) = reader.next_group()?
        {
            let named = events.filter_map(|event| Some((event.extent?.context, event.ts_ns)));
            named.for_each(|(context, ts_ns)| row(context as usize, ts_ns, 0));
        }
        self.each_of(row, |call: &FileCall| call.dur_ns.or(call.open_ns))?;
        self.each_of(row, |wait: &Throttle| wait.dur_ns.or(wait.open_ns))?;
        self.each_of(row, |pass: &Pass| pass.dur_ns.or(pass.open_ns))?;
        self.each_of(row, |wait: &Wait| Some(wait.length_ns()))?;
        self.each_of(row, |wait: &CpuWait| Some(wait.dur_ns))?;
        self.each_of(row, |count: &CallCount| Some(count.dur_ns))?;
        self.each_of(row, |total: &WaitTotal| Some(total.dur_ns))
    }

    fn each_of<R: Activity>(
        &self,
        found: &mut dyn FnMut(usize, i64, i64),
        length_ns: fn(&R) -> Option<i64>,
    ) -> Result<(), ReadError> {
        for row in self.files.activity::<R>(self.is_chosen.len())? {
            found(row.context() as usize, row.ts_ns(), length_ns(&row).unwrap_or(0));
        }
        Ok(())
    }
}
